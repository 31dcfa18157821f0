"""The one reader of YAML that users write.

Every scalar stays the text that was typed, so `1.20`, `off` and `0123` survive. The caller says
what each value should be, and a mistake names the file, the line and the key.
"""

import codecs
import difflib
import math
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import yaml

from farm.errors import InputError

MAX_BYTES = 1 << 20
MAX_VALUES = 100_000  # with every alias written out
MAX_DEPTH = 32

_MARKS = (
    ((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-32"),
    ((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "utf-16"),
)
_INDENT = re.compile(r"^[ \t\xa0]+(?=[^\s#])", re.MULTILINE)
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]")
_FLAGS = dict.fromkeys(("true", "yes", "on"), True) | dict.fromkeys(("false", "no", "off"), False)
_NOTHING = ("", "~", "null", "Null", "NULL")


@dataclass(frozen=True)
class Node:
    """A value and its place. The value of a key has the line of that key."""

    value: "str | list[Node] | dict[str, Node] | None"
    source: str = ""  # empty for a value from the command line
    line: int = 0
    key: str = ""  # the nearest one above the value
    null_word: str = ""  # `null` or `~`, when that is how nothing was written

    def error(self, problem: str, remedy: str | None = None) -> InputError:
        key = f"{self.key}: " if self.key else ""
        place = f"{self.source}, line {self.line}: " if self.source else ""
        return InputError(f"{place}{key}{problem}", remedy)

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Give this place to an `InputError` that is raised inside."""
        try:
            yield
        except InputError as error:
            raise self.error(error.problem, error.remedy) from None

    def text(self) -> str:
        if self.null_word:
            return self.null_word
        if not isinstance(self.value, str):
            remedy = "Put text that holds `: `, or starts with [, { or #, in single quotes."
            raise self.error(f"expected one value, but found {self._kind()}.", remedy)
        return self.value

    def integer(self) -> int:
        if not re.fullmatch(r"[-+]?[0-9](_?[0-9]){0,19}", self.text().strip()):
            raise self.error(f"{self.text()!r} is not a whole number.")
        return int(self.text())

    def number(self) -> float:
        try:
            number = float(self.text())
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            raise self.error(f"{self.text()!r} is not a number.")
        return number

    def flag(self) -> bool:
        if (flag := _FLAGS.get(self.text().strip().lower())) is None:
            raise self.error(f"{self.text()!r} is neither true nor false.")
        return flag

    def choice(self, choices: Collection[str]) -> str:
        if self.text() not in choices:
            raise self.error(f"{self.text()!r} is unknown.", suggestion(self.text(), choices))
        return self.text()

    def items(self) -> "list[Node]":
        """The items of a list. One value is a list of one, and nothing is an empty list."""
        if isinstance(self.value, list):
            return [replace(item, key=self.key) for item in self.value]
        return [] if self.value is None else [self]

    def texts(self) -> tuple[str, ...]:
        return tuple(item.text() for item in self.items())

    def mapping(
        self, keys: Collection[str] | None = None, *, required: Collection[str] = ()
    ) -> "dict[str, Node]":
        """The entries. With `keys`, others are refused, and case, `-` and `_` do not matter."""
        if not isinstance(self.value, dict | None):
            raise self.error(
                f"expected lines of `key: value`, but found {self._kind()}.",
                "A colon needs a space after it.",
            )
        entries = dict(self.value or {}) if keys is None else _spelled_as(self.value or {}, keys)
        for key in required:
            if key not in entries:
                raise self.error(f"the key {key!r} is missing.")
        return entries

    def plain(self) -> object:
        """The value as dicts, lists, strings and None."""
        if isinstance(self.value, dict):
            return {key: node.plain() for key, node in self.value.items()}
        if isinstance(self.value, list):
            return [node.plain() for node in self.value]
        return self.value

    def _kind(self) -> str:
        if isinstance(self.value, str):
            return repr(self.value[:60])
        if self.value is None:
            return "nothing"
        return "a list" if isinstance(self.value, list) else "`key: value`"


def suggestion(word: str, choices: Collection[str]) -> str:
    """The remedy for a word that is not among the choices."""
    nearest = difflib.get_close_matches(word[:100].lower(), list(choices), n=1)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(choices)}."


def read_yaml(path: Path) -> Node:
    try:
        with path.open("rb") as file:
            return parse_yaml(file.read(MAX_BYTES + 1), str(path))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def parse_yaml(content: bytes | str, source: str) -> Node:
    """The one document in `content`. `source` names it in messages."""
    if len(content) > MAX_BYTES:
        raise InputError(f"{source} is larger than {MAX_BYTES >> 20} MB, the limit for YAML.")
    text = _decoded(content if isinstance(content, bytes) else content.encode(errors="replace"))
    text = _indented_with_spaces(re.sub(r"\r+\n|\r", "\n", text).rstrip("\x1a"), source)
    # Text from a web page has no-break spaces.
    text = re.sub(r"(?m)^([ -]{0,200}(?:\w[\w-]{0,200}:|-))\xa0", r"\1 ", text)
    if control := _CONTROL.search(text):
        place = Node(None, source, text.count("\n", 0, control.start()) + 1)
        raise place.error(f"found the character {control[0]!a}.", "Save the file as UTF-8 text.")
    try:
        loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
        return _Composer(yaml.parse(text, Loader=loader), source).document()
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, source) from None


def _spelled_as(entries: dict[str, Node], keys: Collection[str]) -> dict[str, Node]:
    spellings = {key.lower().replace("_", "-"): key for key in keys}
    found: dict[str, Node] = {}
    for typed, node in entries.items():
        key = spellings.get(typed.lower().replace("_", "-"))
        if key is None:
            raise node.error("there is no such key here.", suggestion(typed, keys))
        if key in found:
            raise node.error(f"it is already set on line {found[key].line}.", "Keep one of them.")
        found[key] = node
    return found


def _decoded(content: bytes) -> str:
    """Bad bytes become U+FFFD, which is refused in a value and harmless in a comment."""
    for marks, encoding in _MARKS:
        if content.startswith(marks):
            return content.decode(encoding, "replace")
    if content[:2].count(0) == 1:
        return content.decode("utf-16-le" if content[0] else "utf-16-be", "replace")
    return content.decode(errors="replace").lstrip("\ufeff")


def _indented_with_spaces(text: str, source: str) -> str:
    """Tabs can stand for spaces unless both start lines: then their width would be a guess."""
    indents = list(_INDENT.finditer(text))
    tabbed = [found for found in indents if found[0].startswith("\t")]
    if tabbed and len(tabbed) < len(indents):
        place = Node(None, source, text.count("\n", 0, tabbed[0].start()) + 1)
        raise place.error("this line is indented with a tab, others with spaces.", "Use spaces.")
    text = _INDENT.sub(lambda found: re.sub("[\t\xa0]", _spaces, found[0]), text)
    return re.sub(r"(?m)^[ \t\xa0]+(?=#|$)", lambda found: " " * len(found[0]), text)


def _spaces(found: re.Match[str]) -> str:
    return "  " if found[0] == "\t" else " "


def _syntax_error(error: yaml.MarkedYAMLError, source: str) -> InputError:
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    began = error.context_mark.line + 1 if error.context_mark else line
    context = f" ({error.context} from line {began})" if began != line else ""
    remedy = "Check the indentation, and put text that holds `: `, `{` or `*` in single quotes."
    if re.search("escape|hexdecimal|hexadecimal", error.problem or ""):
        remedy = "Put text that holds backslashes in single quotes."
    return Node(None, source, line).error(f"this is not YAML: {error.problem}{context}.", remedy)


class _Composer:
    """Builds nodes from the parser's events. No tag is obeyed, so nothing can be executed."""

    def __init__(self, events: Iterator[yaml.Event], source: str) -> None:
        self._events = events
        self._source = source
        self._anchors: dict[str, tuple[Node, int]] = {}
        self._count = 0

    def document(self) -> Node:
        documents = [
            self._node(next(self._events), 0)
            for event in self._events
            if isinstance(event, yaml.DocumentStartEvent)
        ]
        filled = [node for node in documents if node.value is not None]
        if len(filled) > 1:
            raise filled[1].error("a second document starts here.", "Remove the `---` above it.")
        return filled[0] if filled else Node(None, self._source, 1)

    def _node(self, event: yaml.Event, depth: int) -> Node:
        assert isinstance(event, yaml.NodeEvent)
        node = Node(None, self._source, event.start_mark.line + 1 if event.start_mark else 1)
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event.anchor or "", node)
        if depth > MAX_DEPTH:
            raise node.error(f"values are nested more than {MAX_DEPTH} deep.")
        if (tag := getattr(event, "tag", None)) not in (None, "tag:yaml.org,2002:str"):
            raise node.error(f"the tag {tag!r} is not allowed.", "Quote text that starts with `!`.")
        before = self._count
        self._spend(1, node)
        if isinstance(event, yaml.ScalarEvent):
            if "\ufffd" in event.value:
                raise node.error("this line is not UTF-8.", "Save the file as UTF-8.")
            if event.style or tag or event.value not in _NOTHING:
                node = replace(node, value=event.value)
            else:
                node = replace(node, null_word=event.value)
        elif isinstance(event, yaml.SequenceStartEvent):
            node = replace(node, value=list(self._children(depth)))
        else:
            node = replace(node, value=_entries(list(self._children(depth))))
        if event.anchor:
            self._anchors[event.anchor] = node, self._count - before
        return node

    def _children(self, depth: int) -> Iterator[Node]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield self._node(event, depth + 1)

    def _alias(self, name: str, place: Node) -> Node:
        if name not in self._anchors:
            raise place.error(f"*{name} names no anchor above.", "Quote text that starts with `*`.")
        node, size = self._anchors[name]
        self._spend(size, place)
        return replace(node, line=place.line)

    def _spend(self, values: int, place: Node) -> None:
        self._count += values
        if self._count > MAX_VALUES:
            raise place.error(f"there are more than {MAX_VALUES:,} values, counting aliases.")


def _entries(children: list[Node]) -> dict[str, Node]:
    own: dict[str, Node] = {}
    merged: dict[str, Node] = {}
    for key, value in zip(children[::2], children[1::2], strict=True):
        node = replace(value, line=key.line, key=key.text())
        if node.key == "<<":
            for other in node.items():
                merged = other.mapping() | merged
        elif node.key in own:
            raise node.error(f"it is already set on line {own[node.key].line}.", "Keep one.")
        else:
            own[node.key] = node
    return merged | own
