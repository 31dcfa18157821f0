import pytest
from hypothesis import given
from hypothesis import strategies as st

from farm.errors import InputError
from farm.job.values import arguments, environment, parse_time
from farm.user_yaml import Node, parse_yaml


@given(st.integers(1, 10**6), st.sampled_from([("", 1), ("s", 1), ("m", 60), ("H", 3600)]))
def test_times(number, unit):
    assert parse_time(f"{number}{unit[0]}", "--duration") == number * unit[1]


@pytest.mark.parametrize("text", ["", "0", "-5", "5ms", "nan", "1e3", "1,5h"])
def test_what_is_no_time(text):
    with pytest.raises(InputError, match="90s"):
        parse_time(text, "--duration")


@given(st.text(st.characters(exclude_characters="\0")))
def test_a_value_is_kept_as_it_is(value):
    assert environment(Node(f"A_1={value}")) == {"A_1": value}


@pytest.mark.parametrize("text", ["A", "=1", "1A=1", "A B=1", "$(x)=1", "é=1"])
def test_what_is_no_variable(text):
    with pytest.raises(InputError, match="NAME=VALUE"):
        environment(Node(text))


@pytest.mark.parametrize(
    "text",
    [
        "[-m, {model}, 'a b', 010, null]",
        "-m {model} 'a b' 010 null",
        """'-m {model} "a b" 010 null'""",
    ],
)
def test_arguments_as_a_list_or_a_line(text):
    assert arguments(parse_yaml(text, "f")) == ("-m", "{model}", "a b", "010", "null")
