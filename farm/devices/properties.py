"""The output of `getprop`."""

import re

# A value may span lines, so it ends at the bracket that closes a line before the next key.
_PROPERTY = re.compile(r"^\[([^\]\n]+)\]: \[(.*?)\]$(?=\n\[[^\]\n]+\]: \[|\s*\Z)", re.M | re.S)


def parse_properties(text: str) -> dict[str, str]:
    return dict(_PROPERTY.findall(re.sub(r"\r+\n", "\n", text)))
