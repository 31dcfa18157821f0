"""Turns YAML into nodes."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import yaml

from farm.errors import InputError
from farm.user_yaml.decoding import plain_text
from farm.user_yaml.node import Node

MAX_BYTES = 1 << 20
MAX_VALUES = 100_000  # with every alias written out
MAX_DEPTH = 32

_NOTHING = ("", "~", "null", "Null", "NULL")
_IN_CURLY_QUOTES = re.compile("[\u2018-\u201e].*[\u2018-\u201e]")


def read_yaml(path: Path) -> Node:
    try:
        with path.open("rb") as file:
            return parse_yaml(file.read(MAX_BYTES + 1), str(path))
    except OSError as error:
        problem = f"Cannot read {path}: {error.strerror}."
        raise InputError(problem, "Name a YAML file that you can read.") from None


def parse_yaml(content: bytes | str, source: str) -> Node:
    """The one document in `content`. `source` names it in messages."""
    if len(content) > MAX_BYTES:
        raise InputError(f"{source} is larger than {MAX_BYTES >> 20} MB, the limit for YAML.")
    text = plain_text(content, source)
    try:
        loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
        return _Composer(yaml.parse(text, Loader=loader), source).document()
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, source) from None


def _syntax_error(error: yaml.MarkedYAMLError, source: str) -> InputError:
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    began = error.context_mark.line + 1 if error.context_mark else line
    if "expected ':'" in (error.problem or ""):
        place = Node(None, source, began)
        return place.error("this is not `key: value`.", "A key needs a colon and a space after it.")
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
            node = _scalar(event, node)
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


def _scalar(event: yaml.ScalarEvent, place: Node) -> Node:
    text = event.value
    if "\ufffd" in text:
        raise place.error("this line is not UTF-8.", "Save the file as UTF-8.")
    if event.style:
        return replace(place, value=text, runs_on=event.style == "|" and "\n" in text.strip())
    if text in _NOTHING and not event.tag:
        return replace(place, null_word=text)
    if _IN_CURLY_QUOTES.fullmatch(text):
        raise place.error(f"{text[:60]} is in curly quotes.", "Use straight ones: '...'.")
    runs_on = bool(event.end_mark and event.end_mark.line + 1 > place.line)
    return replace(place, value=text.replace("\xa0", " "), runs_on=runs_on)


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
