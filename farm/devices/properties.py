"""The output of `getprop`."""

import re

# A value may span lines, so it ends at the bracket that closes a line before the next key.
_PROPERTY = re.compile(r"^\[([^\]\n]+)\]: \[(.*?)\]$(?=\n\[[^\]\n]+\]: \[|\s*\Z)", re.M | re.S)


def parse_properties(text: str) -> dict[str, str]:
    return dict(_PROPERTY.findall(re.sub(r"\r+\n", "\n", text)))


# All that farm looks at. The rest, with its IMEIs, serial numbers and accounts, is dropped unread.
ALLOWED = frozenset(
    {
        *("ro.product.model", "ro.product.manufacturer"),
        *("ro.product.cpu.abi", "ro.product.cpu.abilist", "ro.dalvik.vm.native.bridge"),
        *("ro.build.version.sdk", "ro.build.version.release"),
        *("ro.build.fingerprint", "ro.build.type"),
        *("ro.soc.model", "ro.chipname", "ro.hardware.chipname"),
        *("ro.board.platform", "ro.hardware", "ro.kernel.qemu", "ro.boot.qemu"),
    }
)


def allowed_properties(text: str) -> dict[str, str]:
    """The properties on the allowlist that have a value."""
    values = ((key, value.strip()) for key, value in parse_properties(text).items())
    return {key: value for key, value in values if key in ALLOWED and value not in ("", "unknown")}
