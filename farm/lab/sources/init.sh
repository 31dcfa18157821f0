# Process 1 of a virtual device. Like Android's init, it restarts adbd and outlives it.
/system/lab/old_crash
while :; do
    LD_LIBRARY_PATH=/system/lab/lib LD_PRELOAD=/system/lab/adbd_shim.so /system/lab/adbd
    sleep 1
done
