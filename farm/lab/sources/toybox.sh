#!/system/bin/sh
# `toybox APPLET`, limited to the applets that this release of Android has.
if [ $# = 0 ]; then
    for applet in /system/bin/*; do
        [ "$applet" -ef /system/lab/toybox ] && echo -n "${applet##*/} "
    done
    echo
elif [[ $1 = -* || /system/bin/$1 -ef /system/lab/toybox ]]; then
    exec /system/lab/toybox "$@"
else
    echo "toybox: Unknown command $1" >&2
    exit 127
fi
