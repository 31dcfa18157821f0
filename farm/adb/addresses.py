"""`--server`: the ways to name an adb server."""

import re
from urllib.parse import unquote

from farm.adb.server import DEFAULT_PORT, Server, default_server, join_address, parse_port
from farm.adb.tunnel import Login, Tunnel
from farm.errors import InputError

LOCAL = "local"
# ssh puts these names into ProxyCommand's shell, and takes a leading dash for an option.
_HOST = r"(?P<host>\w[\w.-]*|\[[0-9A-Fa-f:.]+(?:%\w+)?\])"
_USER = re.compile(r"\w[\w.@+-]*(\\\w[\w.-]*)?")
_DIRECT = re.compile(rf"(?:tcp://|tcp:(?=.*:))?{_HOST}(?::(?P<port>[^:/@]*))?")
_SSH = re.compile(rf"(?i:ssh)://(?:(?P<user>.+)@)?{_HOST}(?::(?P<port>[^:/]*))?(?:/(?P<adb>.*))?")
_FORMS = f"Give HOST:PORT, ssh://[USER@]HOST[:SSH_PORT][/ADB_PORT] or `{LOCAL}`."


def parse_server(text: str) -> Server:
    """Nothing is contacted yet. Of all these servers, only `local` is ever started here."""
    text = text.strip()
    if text == LOCAL:
        return default_server()
    if parts := _SSH.fullmatch(text):
        return _over_ssh(parts)
    if parts := _DIRECT.fullmatch(text):
        if parts["host"].isdecimal():
            raise InputError(f"The server {text!r} has no host.", f"Give localhost:{text}.")
        port = DEFAULT_PORT if parts["port"] is None else parse_port(parts["port"])
        return Server(parts["host"].strip("[]"), port)
    raise InputError(f"{text!r} does not name an adb server.", _FORMS)


def _over_ssh(parts: re.Match[str]) -> Server:
    user = unquote(parts["user"]) if parts["user"] else None
    if user and ":" in user:
        raise InputError("An ssh:// server cannot hold a password.", "Use a key file or ssh-agent.")
    if user and not _USER.fullmatch(user):
        raise InputError(f"{user!r} is not a user name for SSH.", _FORMS)
    ssh_port = None if parts["port"] is None else parse_port(parts["port"], "SSH")
    adb_port = parse_port(parts["adb"]) if parts["adb"] else DEFAULT_PORT
    login = Login(parts["host"].strip("[]"), user, ssh_port)
    return Server(login.host, adb_port, tunnel=Tunnel(login, adb_port))


def label_of(server: Server) -> str:
    """A short name that is the same in every run and for every user."""
    if server.tunnel:
        ssh_port = server.tunnel.login.port
        host = join_address(server.host, ssh_port) if ssh_port else server.host
        return host if server.port == DEFAULT_PORT else f"{host}/{server.port}"
    if server == Server(may_start=True):
        return LOCAL
    return join_address(server.host, server.port)
