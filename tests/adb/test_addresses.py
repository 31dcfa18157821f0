import pytest
from hypothesis import given
from hypothesis import strategies as st

from farm.adb.addresses import label_of, parse_server
from farm.adb.server import Attached, parse_twins
from farm.errors import InputError


@pytest.mark.parametrize(
    ("text", "label", "ssh"),
    [
        ("rack", "rack:5037", None),
        (" tcp:rack:6000", "rack:6000", None),
        ("[::1]:6000", "[::1]:6000", None),
        ("ssh://rack/", "rack", ["--", "rack"]),
        ("ssh://me@corp@rack:2222/6000", "rack:2222/6000", "-l me@corp -p 2222 -- rack"),
        ("ssh://me@[::1]", "::1", "-l me -- ::1"),
    ],
)
def test_ways_to_name_a_server(text, label, ssh):
    server = parse_server(text)
    assert (label_of(server), server.may_start) == (label, False)
    arguments = ssh.split() if isinstance(ssh, str) else ssh
    assert (server.tunnel and server.tunnel.login.arguments) == arguments


@pytest.mark.parametrize(
    "text",
    [
        *("", "5037", "rack:", "rack:0", "rack:many", "me@rack", "http://rack", "ssh://"),
        *(
            "ssh://-V",
            "ssh://-l@rack",
            "ssh://a b",
            "ssh://$(x)",
            "ssh://rack/home",
            "ssh://a%0A@b",
        ),
    ],
)
def test_what_is_no_server(text):
    with pytest.raises(InputError):
        parse_server(text)


def test_a_password_is_refused_without_being_repeated():
    with pytest.raises(InputError, match="password") as refusal:
        parse_server("ssh://me:sesame@rack")
    assert "sesame" not in str(refusal.value)


@given(st.text("ao1-@:/%[] $;'\n", max_size=10))
def test_no_name_becomes_an_option_or_shell_syntax(text):
    try:
        login = parse_server(f"ssh://{text}").tunnel.login
    except InputError:
        return
    for name in (login.host, login.user or "a"):
        assert not name.startswith("-")
        assert not set(name) & set(" $;'\n")


def test_twins_are_told_apart_by_their_usb_ports():
    details = (
        "0123                   device usb:1-2 product:a model:b device:c transport_id:4\n"
        "0123                   unauthorized usb:1-3.1 transport_id:5\n"
        "0123                   no permissions (udev?); see [http://x] usb:2-1 transport_id:6\n"
        "0123                   device product:a model:b device:c transport_id:7\n"
        "01234                  device usb:1-4 transport_id:8\n"
    )
    assert parse_twins("0123", details) == [
        Attached("0123", "device", "usb:1-2"),
        Attached("0123", "unauthorized", "usb:1-3.1"),
        Attached("0123", "no permissions (udev?); see [http://x]", "usb:2-1"),
        Attached("0123", "device", "transport-id:7"),
    ]


@given(st.text("a1 ?(晴", min_size=1), st.integers(1, 999))
def test_any_twins_serial_is_read_back(serial, number):
    details = f"{serial:<22} offline transport_id:{number}\n"
    assert parse_twins(serial, details) == [Attached(serial, "offline", f"transport-id:{number}")]
