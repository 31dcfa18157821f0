import random
import socket

import pytest

from farm.adb.link import Link
from farm.adb.server import Server, default_server, parse_twins
from farm.adb.sync import TransferError, Upload
from farm.errors import InputError, LinkError
from tests.support import link_to


@pytest.fixture
def link(serials):
    link = link_to(serials["android7"])
    yield link
    link.shell("rm -rf /data/local/tmp/link-test")


@pytest.mark.lab
def test_a_shell_keeps_its_streams_and_status_apart(link):
    result = link.shell("echo out; echo err >&2; exit 7")
    assert (result.stdout, result.stderr, result.status) == (b"out\n", b"err\n", 7)


@pytest.mark.lab
def test_a_script_may_exceed_adbs_limit_on_commands(link):
    assert link.shell(f"x={'模' * 50_000}; print -rn -- $x").text == "模" * 50_000


@pytest.mark.lab
def test_the_deadline_holds_against_a_chatty_command(link):
    with pytest.raises(LinkError, match="did not answer"):
        link.shell("while echo y; do sleep 0.05; done", timeout=0.4)


@pytest.mark.lab
def test_many_files_arrive_whole(link):
    generator = random.Random(0)
    sizes = [0, 1, 65_536, 65_537, 1_500_000, *range(300)]
    files = {
        f"/data/local/tmp/link-test/a, {n}": generator.randbytes(s) for n, s in enumerate(sizes)
    }
    sent = []
    link.push([Upload(content, path) for path, content in files.items()], sent.append)
    assert sum(sent) == sum(sizes)
    assert [stat.size for stat in link.stat(list(files))] == sizes
    assert all(link.read(path) == files[path] for path in list(files)[:6])


@pytest.mark.lab
@pytest.mark.parametrize("size", [1, 20_000_000])
def test_a_refused_push_says_why(link, size):
    with pytest.raises(TransferError, match="Read-only"):
        link.push([Upload(bytes(size), f"/system/{name}") for name in "ab"])


@pytest.mark.lab
def test_absent_things(link):
    assert link.read("/data/local/tmp/absent") is None
    assert link.stat(["/data/local/tmp/absent"]) == [None]
    with pytest.raises(LinkError, match="not found"):
        Link(link.server, "absent").shell("true")


@pytest.mark.lab
def test_a_server_that_refuses_is_not_started():
    with pytest.raises(LinkError, match="Cannot reach"):
        Server(port=5142).attached()
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", 5142))


@pytest.mark.parametrize(
    ("environment", "server"),
    [
        ({}, Server("127.0.0.1", 5037, may_start=True)),
        ({"ANDROID_ADB_SERVER_PORT": ""}, Server("127.0.0.1", 5037, may_start=True)),
        ({"ADB_SERVER_SOCKET": "tcp:6000"}, Server("127.0.0.1", 6000, may_start=True)),
        ({"ADB_SERVER_SOCKET": "tcp:shelf.example:6000"}, Server("shelf.example", 6000)),
        ({"ANDROID_ADB_SERVER_ADDRESS": "shelf.example"}, Server("shelf.example", 5037)),
    ],
)
def test_the_default_server_follows_adbs_variables(environment, server):
    assert default_server(environment) == server


def test_a_port_that_is_no_number():
    with pytest.raises(InputError, match="not a port"):
        default_server({"ANDROID_ADB_SERVER_PORT": "many"})


@pytest.mark.lab
def test_a_device_can_be_reached_by_its_place_alone(link):
    (listed,) = parse_twins(link.serial, link.server.ask("host:devices-l"))
    twin = Link(link.server, "0123456789ABCDEF", listed.place)
    assert twin.shell("getprop ro.build.version.sdk").text == "24\n"
    assert "shell_v2" in twin.features()
