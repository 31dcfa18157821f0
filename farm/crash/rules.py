"""Loads diagnosis rules from YAML, and names the file and line of each mistake."""

import difflib
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import yaml

from farm.crash.patterns import LinePattern
from farm.errors import InputError

CONFIDENCES = ("confirmed", "likely", "possible")
TEXT_FACTS = (
    *("text", "signal", "code", "fault_address", "abi", "process", "fingerprint", "function"),
    *("library", "stack", "other_thread_function", "outcome", "phase", "runner", "ep", "soc"),
    *("gpu", "cpu_features", "ort_version", "stock_runner_clean"),
)
NUMBER_FACTS = ("iterations_done", "gpu_faults", "leak_kb_per_iteration")
_REQUIRED = ("id", "when", "cause", "next_step")
_OPTIONAL = ("confidence", "source", "replaces")
_REMEDY = "See docs/triage.md for the form of a rule."


@dataclass(frozen=True, kw_only=True)
class Case:
    """One way for a rule to match. Every part must hold."""

    patterns: tuple[tuple[str, LinePattern], ...]
    unless: tuple[tuple[str, LinePattern], ...]
    at_least: tuple[tuple[str, float], ...]
    confidence: str


@dataclass(frozen=True, kw_only=True)
class Rule:
    id: str
    cases: tuple[Case, ...]
    cause: str
    next_step: str
    source: str
    replaces: tuple[str, ...]


@dataclass(frozen=True)
class Rules:
    rules: tuple[Rule, ...]

    @cached_property
    def text_patterns(self) -> tuple[str, ...]:
        """A line of a log that matches none of these cannot change a diagnosis."""
        return tuple(dict.fromkeys(pattern.source for pattern in self.patterns_of("text")))

    def patterns_of(self, wanted: str) -> list[LinePattern]:
        parts = [p for r in self.rules for c in r.cases for p in (*c.patterns, *c.unless)]
        return [pattern for fact, pattern in parts if fact == wanted]


def load_rules(extra: Sequence[Path] = ()) -> Rules:
    """The user's rules, then the shipped ones. A later rule with the same id takes its place."""
    own = {rule.id: rule for path in extra for rule in _RuleFile(Path(path)).rules()}
    return Rules((*own.values(), *(rule for rule in _shipped() if rule.id not in own)))


@cache
def _shipped() -> tuple[Rule, ...]:
    # The C loader is far quicker, but deep nesting in a user's file could overflow its stack.
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    return _RuleFile(Path(__file__).with_name("diagnosis_rules.yaml"), loader).rules()


class _RuleFile:
    """Reads YAML's nodes, not its values: they know their line, and `no` stays a word."""

    def __init__(self, path: Path, loader: Any = yaml.SafeLoader) -> None:
        self._path, self._loader = path, loader

    def rules(self) -> tuple[Rule, ...]:
        root = self._root()
        if isinstance(root, yaml.MappingNode):
            fields = self._fields(root, ("rules",), ("version",))
            if "version" in fields and self._text(fields["version"]) != "1":
                raise self._error(fields["version"], "this farm reads rules of version 1.")
            root = fields["rules"]
        rules: dict[str, Rule] = {}
        for node in _items(root):
            rule = self._rule(node)
            if rules.setdefault(rule.id, rule) is not rule:
                raise self._error(node, f"the id {rule.id} is used twice.")
        return tuple(rules.values())

    def _root(self) -> yaml.Node:
        try:
            root: yaml.Node | None = yaml.compose(self._path.read_bytes(), self._loader)
        except OSError as error:
            problem = f"Cannot read {self._path}: {error.strerror}."
            raise InputError(problem, "Give --rules a YAML file.") from error
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            remedy = (
                "Use plain spaces, not tabs or no-break spaces, and put patterns in single quotes."
            )
            raise InputError(f"{self._path}, line {line}: {error.problem}.", remedy) from error
        except (yaml.YAMLError, RecursionError) as error:
            raise InputError(f"{self._path} is not YAML text.", "Save it as UTF-8.") from error
        if root is None:
            raise InputError(f"{self._path} holds no rules.", _REMEDY)
        return root

    def _rule(self, node: yaml.Node) -> Rule:
        fields = self._fields(node, _REQUIRED, _OPTIONAL)
        name = self._text(fields["id"])
        if not re.fullmatch(r"[\w.-]+", name):
            raise self._error(fields["id"], "an id is letters, digits, dots and dashes.")
        confidence = self._confidence(fields, "possible")
        cases = tuple(self._case(case, confidence) for case in _items(fields["when"]))
        if not cases:
            raise self._error(fields["when"], "`when` needs a condition.")
        return Rule(
            id=name,
            cases=cases,
            cause=self._text(fields["cause"]),
            next_step=self._text(fields["next_step"]),
            source=self._text(fields["source"]) if "source" in fields else self._path.name,
            replaces=tuple(map(self._text, _items(fields.get("replaces")))),
        )

    def _case(self, node: yaml.Node, confidence: str) -> Case:
        fields = self._fields(node, (), (*TEXT_FACTS, "at_least", "unless", "confidence"))
        unless = self._fields(fields["unless"], (), TEXT_FACTS) if "unless" in fields else {}
        least = self._fields(fields["at_least"], (), NUMBER_FACTS) if "at_least" in fields else {}
        case = Case(
            patterns=self._patterns(fields),
            unless=self._patterns(unless),
            at_least=tuple((fact, self._number(value)) for fact, value in least.items()),
            confidence=self._confidence(fields, confidence),
        )
        if not case.patterns and not case.at_least:
            raise self._error(node, "this case has no condition, so it would always match.")
        return case

    def _patterns(self, fields: Mapping[str, yaml.Node]) -> tuple[tuple[str, LinePattern], ...]:
        facts = [fact for fact in fields if fact in TEXT_FACTS]
        return tuple((fact, self._pattern(node)) for fact in facts for node in _items(fields[fact]))

    def _pattern(self, node: yaml.Node) -> LinePattern:
        try:
            return LinePattern(self._text(node))
        except ValueError as error:
            raise self._error(node, f"this is not an RE2 regular expression: {error}.") from None

    def _confidence(self, fields: Mapping[str, yaml.Node], default: str) -> str:
        word = self._text(fields["confidence"]).lower() if "confidence" in fields else default
        if word not in CONFIDENCES:
            raise self._error(fields["confidence"], f"confidence is {' or '.join(CONFIDENCES)}.")
        return word

    def _fields(
        self, node: yaml.Node, required: Collection[str], optional: Collection[str]
    ) -> dict[str, yaml.Node]:
        known = [*required, *optional]
        if not isinstance(node, yaml.MappingNode):
            raise self._error(node, f"expected keys with values, such as `{known[0]}:`.")
        fields: dict[str, yaml.Node] = {}
        for key, value in node.value:
            name = self._text(key)
            if name not in known:
                close = difflib.get_close_matches(name, known, 1)
                hint = f"Did you mean `{close[0]}`?" if close else f"Use {', '.join(known)}."
                raise self._error(key, f"unknown key `{name}`. {hint}")
            if name in fields:
                raise self._error(key, f"`{name}` is given twice.")
            fields[name] = value
        for name in required:
            if name not in fields:
                raise self._error(node, f"`{name}` is missing.")
        return fields

    def _text(self, node: yaml.Node) -> str:
        if not isinstance(node, yaml.ScalarNode) or not node.value.strip():
            raise self._error(node, "expected text. Put it in single quotes.")
        return str(node.value).rstrip("\n")

    def _number(self, node: yaml.Node) -> float:
        try:
            return float(self._text(node))
        except ValueError:
            raise self._error(node, "expected a number.") from None

    def _error(self, node: yaml.Node, problem: str) -> InputError:
        return InputError(f"{self._path}, line {node.start_mark.line + 1}: {problem}", _REMEDY)


def _items(node: yaml.Node | None) -> list[yaml.Node]:
    if isinstance(node, yaml.SequenceNode):
        return list(node.value)
    return [] if node is None else [node]
