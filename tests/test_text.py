import re

from hypothesis import given
from hypothesis import strategies as st

from farm.text import file_name, printable


def test_control_characters_are_spelled_out():
    assert printable("\x1b[31mred\x1b]0;title\x07\r模") == r"red\x1b]0;title\x07\r模"


def test_plain_names_are_kept_and_others_stay_distinct():
    assert file_name("emulator-5554") == "emulator-5554"
    assert len({file_name(text) for text in ("a:b", "a/b", "a_b")}) == 3
    assert not file_name("con.txt").startswith("con")


@given(st.text() | st.text("./\\"))
def test_any_text_gives_one_safe_path_component(text):
    assert re.fullmatch(r"[A-Za-z0-9-][A-Za-z0-9._-]{0,63}", file_name(text))
