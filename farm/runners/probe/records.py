"""The lines that the probe prints: "probe", a kind and fields, between tabs."""

import re

# Not anchored: a library's message may lack its newline and run into a record.
_RECORD = re.compile(r"probe\t([a-z ]+)\t([^\r\n]*)\r?\n?")


def records_in(lines: str) -> list[tuple[str, list[str]]]:
    return [(kind, fields.split("\t")) for kind, fields in _RECORD.findall(lines)]


def without_records(lines: str) -> str:
    return _RECORD.sub("", lines)
