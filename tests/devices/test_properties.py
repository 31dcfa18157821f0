from hypothesis import given
from hypothesis import strategies as st

from farm.devices.properties import parse_properties


def test_values_may_span_lines_and_hold_brackets():
    text = "[a]: [one\r\ntwo]\r\n[b]: []\r\n[c]: [[x]]\r\n"
    assert parse_properties(text) == {"a": "one\ntwo", "b": "", "c": "[x]"}


@given(st.dictionaries(st.text("abc._", min_size=1), st.text("ab []\n,")))
def test_what_getprop_prints_is_read_back(properties):
    text = "".join(f"[{key}]: [{value}]\n" for key, value in properties.items())
    assert parse_properties(text) == properties
