"""One frame line of a tombstone: `#NN pc HEX  MAP (offset X) (FUNCTION+N) (BuildId: HEX)`."""

import re

from farm.crash.records import Frame

_FRAME = re.compile(
    r"\s*#\d+\s+pc\s+(?:0x)?(?P<pc>[0-9a-fA-F]{1,16})(?:\s+sp\s+[0-9a-fA-F]+)?\s+(?P<rest>\S.*)"
)
_BUILD_ID = re.compile(r" \(BuildId: ([0-9a-fA-F]*)(\)?)$")
_FILE_OFFSET = re.compile(r" \(offset (?:0x)?([0-9a-fA-F]+)\)")
_FUNCTION_OFFSET = re.compile(r"\+([0-9]{1,20})$")
_DELETED = " (deleted)"
# Few functions are this long. A larger offset counts from some other, exported, function.
_LONGEST_FUNCTION = 64 * 1024


def address(digits: str) -> str:
    return hex(int(digits, 16))


def library_name(library: str | None) -> str:
    """The file's own name, without its folder or its APK. Names such as `[vdso]` stay whole."""
    if not library or library.startswith(("[", "<")):
        return library or ""
    return re.split(r"[/!]", library.removesuffix(_DELETED))[-1]


def read_frame(line: str) -> Frame | None:
    found = _FRAME.match(line)
    if found is None:
        return None
    rest, build_id, file_offset = found["rest"].rstrip(), None, None
    if marked := _BUILD_ID.search(rest):
        # Without its closing bracket the id was cut short, and would match nothing.
        rest, build_id = rest[: marked.start()], marked[1].lower() if marked[2] else None
    if offset := _FILE_OFFSET.search(rest):
        rest, file_offset = rest[: offset.start()] + rest[offset.end() :], address(offset[1])
    library, function = _split_function(rest.rstrip())
    distance = None
    if plus := _FUNCTION_OFFSET.search(function):
        function, distance = function[: plus.start()], int(plus[1])
    return Frame(
        pc=address(found["pc"]),
        library=library,
        function=function or None,
        build_id=build_id or None,
        function_offset=distance,
        file_offset=file_offset,
        function_unreliable=distance is not None and distance > _LONGEST_FUNCTION,
    )


def _split_function(text: str) -> tuple[str, str]:
    """The map's name, and the text inside the brackets that follow it."""
    if text.endswith(_DELETED):
        return text, ""
    depth = 0
    for at in range(len(text) - 1, 0, -1) if text.endswith(")") else ():
        depth += (text[at] == ")") - (text[at] == "(")
        if depth == 0:
            if text[at - 1] == " ":
                return text[:at].rstrip(), text[at + 1 : -1]
            break
    # Brackets that stay open belong to a function whose line was cut short.
    cut = re.search(r" \((?!deleted\))", text)
    if cut and text.count("(") > text.count(")"):
        return text[: cut.start()].rstrip(), ""
    return text, ""
