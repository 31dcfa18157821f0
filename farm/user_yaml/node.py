"""A value that a user typed, which knows its place and so can word its own mistakes."""

import difflib
import math
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from farm.errors import InputError

_FLAGS = dict.fromkeys(("true", "yes", "on"), True) | dict.fromkeys(("false", "no", "off"), False)


@dataclass(frozen=True)
class Node:
    """A value and its place. The value of a key has the line of that key."""

    value: "str | list[Node] | dict[str, Node] | None"
    source: str = ""  # empty for a value from the command line
    line: int = 0
    key: str = ""  # the nearest one above the value
    null_word: str = ""  # `null` or `~`, when that is how nothing was written
    runs_on: bool = False  # text of several lines, and neither quotes nor `>` say that it is one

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
        if self.value is None:
            raise self.error("expected one value, but found nothing.", "Give one, or drop the key.")
        if not isinstance(self.value, str):
            remedy = "Put text that holds `: `, or starts with [, { or #, in single quotes."
            raise self.error(f"expected one value, but found {self._kind()}.", remedy)
        return self.value

    def pattern(self) -> str:
        """The text of a regular expression."""
        if "\b" in self.text():
            raise self.error("double quotes turn \\b into a backspace.", "Use single quotes.")
        return self.text()

    def integer(self) -> int:
        if not re.fullmatch(r"[-+]?[0-9](_?[0-9]){0,19}", self.text().strip()):
            raise self.error(f"{self.text()!r} is not a whole number.", "Write digits only.")
        return int(self.text())

    def number(self) -> float:
        try:
            number = float(self.text())
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            raise self.error(f"{self.text()!r} is not a number.", "Write only a number, as 1.5.")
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

    def short_items(self) -> "list[Node]":
        """`items` that fit on a line each, so that several lines are a list without its dashes."""
        if self.runs_on:
            raise self.error("these lines would be read as one value.", "Start each with `- `.")
        return self.items()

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
        return "a list" if isinstance(self.value, list) else "`key: value`"


def suggestion(word: str, choices: Collection[str]) -> str:
    """The remedy for a word that is not among the choices."""
    nearest = difflib.get_close_matches(word[:100].lower(), list(choices), n=1)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(choices)}."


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
