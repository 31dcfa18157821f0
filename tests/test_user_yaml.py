import codecs
from contextlib import suppress

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from farm.errors import InputError
from farm.user_yaml import MAX_BYTES, parse_yaml, read_yaml

TEXT = "# né\nlist:\n  - a: 1.20\n    b: off\nserial: 0123\nempty:\n"
PLAIN = {"list": [{"a": "1.20", "b": "off"}], "serial": "0123", "empty": None}


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode(),
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.encode("utf-16-le"),
        codecs.BOM_UTF16_BE + TEXT.encode("utf-16-be"),
        TEXT.encode("utf-32"),
        TEXT.encode("cp1252"),
        TEXT.replace("\n", "\r\n").encode(),
        TEXT.replace("\n", "\r").encode(),
        TEXT.replace("  ", "\t").encode(),
        TEXT.replace("  -", "\t-").replace("    b", "\t  b").encode(),
        TEXT.replace("  ", "\xa0\xa0").encode(),
        TEXT.replace(": ", ":\t").encode(),
        TEXT.replace(": ", ":\xa0").encode(),
        f"{TEXT}\t\n---\n".encode(),
    ],
)
def test_files_as_people_save_them(content):
    root = parse_yaml(content, "f")
    assert root.plain() == PLAIN
    assert root.mapping()["serial"].line == 5


def test_text_copied_from_a_page():
    root = parse_yaml("```yaml\na: Pixel\xa08\nb: '\u201ckept\u201d\xa0'\n```\n", "f")
    assert root.plain() == {"a": "Pixel 8", "b": "\u201ckept\u201d\xa0"}
    assert root.mapping()["a"].line == 2


def test_anchors_and_merges():
    root = parse_yaml("a: &base {x: 1, y: 2}\nb: {<<: *base, y: 3}", "f")
    assert root.plain()["b"] == {"x": "1", "y": "3"}


def test_the_caller_gives_the_types():
    values = parse_yaml("{Data_Sets: 010, gate: No, one: 1e-3}", "f")
    values = values.mapping(["data-sets", "gate", "one"])
    assert (values["data-sets"].integer(), values["gate"].flag()) == (10, False)
    assert (values["one"].number(), values["one"].texts()) == (0.001, ("1e-3",))


BOMB = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(9))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a: 1\nb: 2\na: 3", "line 3: a: it is already set on line 1"),
        ("a: 1\nb: !!python/object/apply:print []", "line 2: the tag"),
        ("a: 1\n---\nb: 2", "line 3: a second document"),
        ("a:\n  b: 1\n\tc: 2", "line 3: .*tab"),
        ('a: 1\nb: "C:\\models"', "line 2: .*single quotes"),
        ("a: [1,\nb: 2\nc: 3", "from line 1"),
        ("a: 1\nb:2\nc: 3", "line 2: this is not `key: value`"),
        ("a: 1\nb: \u2018done (\\d+)\u2019", "line 2: .* is in curly quotes"),
        ("a: &a [*a]", "names no anchor"),
        ("a: 1\nb: né".encode("cp1252"), "line 2: .*not UTF-8"),
        (b"a: 1\n\x08\x07", "line 2: found the character"),
        pytest.param("[" * 40 + "]" * 40, "nested more than", id="deep"),
        pytest.param(BOMB, "more than 100,000 values", id="aliases"),
        pytest.param("#" * (MAX_BYTES + 1), "larger than 1 MB", id="large"),
    ],
)
def test_what_is_refused(content, message):
    with pytest.raises(InputError, match=message):
        parse_yaml(content, "f")


def test_unknown_and_missing_keys(tmp_path):
    (tmp_path / "f.yaml").write_text("\nnmae: x")
    root = read_yaml(tmp_path / "f.yaml")
    with pytest.raises(InputError, match=r"f\.yaml, line 2: nmae: .*Did you mean 'name'"):
        root.mapping(["name", "gpu"])
    with pytest.raises(InputError, match="'gpu' is missing"):
        root.mapping(required=["gpu"])


WORDS = st.text(st.characters(codec="utf-8", exclude_characters="\ufffd"), max_size=8)
KEYS = WORDS.filter(lambda key: key != "<<")


@settings(max_examples=60)
@given(st.dictionaries(KEYS, WORDS | st.lists(WORDS, max_size=3), max_size=3))
def test_text_survives(document):
    assert parse_yaml(yaml.safe_dump(document), "f").plain() == document


@given(st.binary(max_size=30) | st.text("a:-[]{}&*!?<|'\"\\U#% \t\n", max_size=30))
def test_anything_gives_a_node_or_a_message(content):
    with suppress(InputError):
        assert parse_yaml(content, "f").line >= 1
