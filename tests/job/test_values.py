import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from farm.errors import InputError
from farm.job.values import parse_env, parse_list, parse_time


@settings(derandomize=True)
@given(st.integers(1, 10**6), st.sampled_from([("", 1), ("s", 1), ("m", 60), ("H", 3600)]))
def test_times(number, unit):
    assert parse_time(f"{number}{unit[0]}", "--duration") == number * unit[1]


@pytest.mark.parametrize("text", ["", "0", "-5", "5ms", "nan", "1e3", "1,5h"])
def test_what_is_no_time(text):
    with pytest.raises(InputError, match="90s"):
        parse_time(text, "--duration")


@settings(derandomize=True)
@given(st.text())
def test_a_value_is_kept_as_it_is(value):
    assert parse_env([f"A_1={value}"]) == {"A_1": value}


@pytest.mark.parametrize("text", ["A", "=1", "1A=1", "A B=1", "$(x)=1", "é=1"])
def test_what_is_no_variable(text):
    with pytest.raises(InputError, match="NAME=VALUE"):
        parse_env([text])


def test_lists_may_be_repeated():
    assert parse_list(["cpu, nnapi,", "cpu,webgpu"]) == ("cpu", "nnapi", "webgpu")
