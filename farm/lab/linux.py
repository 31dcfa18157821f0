"""The system calls that isolate the lab, for which Python 3.11 has no wrappers. x86-64 only."""

import ctypes
import errno
import fcntl
import os
import signal
import socket
import struct
from pathlib import Path

NEW_MOUNTS, NEW_IPC, NEW_USERS = 0x20000, 0x8000000, 0x10000000
NEW_PIDS, NEW_NETWORK, NEW_HOST_NAME = 0x20000000, 0x40000000, 0x4000000

_READ_ONLY, _NO_SUID_DEV_EXEC, _REMOUNT, _BIND, _RECURSIVE = 1, 2 | 4 | 8, 32, 0x1000, 0x4000
_FOLLOWER, _DETACH = 0x80000, 2
_SYS_SOCKET, _SYS_PIVOT_ROOT = 41, 155
_SET_PARENT_DEATH_SIGNAL, _SET_SECCOMP, _SECCOMP_FILTER = 1, 22, 2
_SET_INTERFACE_FLAGS, _INTERFACE_UP = 0x8914, 1

_libc = ctypes.CDLL(None, use_errno=True)


def _call(function: str, *arguments: int | bytes | str | Path | None) -> None:
    converted = [
        ctypes.c_ulong(each) if isinstance(each, int) else each and os.fsencode(each)
        for each in arguments
    ]
    if getattr(_libc, function)(*converted) < 0:
        number = ctypes.get_errno()
        paths = [str(each) for each in arguments if isinstance(each, Path)]
        raise OSError(number, f"{' '.join([function, *paths])}: {os.strerror(number)}")


def unshare(namespaces: int) -> None:
    _call("unshare", namespaces)
    _call("mount", None, "/", None, _RECURSIVE | _FOLLOWER, None)  # Our mounts stay ours.


def unshare_as(uid: int, gid: int, namespaces: int) -> None:
    """Enter a user namespace too, in which the caller has these ids."""
    outer_uid, outer_gid = os.geteuid(), os.getegid()
    unshare(namespaces | NEW_USERS)
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"{uid} {outer_uid} 1")
    Path("/proc/self/gid_map").write_text(f"{gid} {outer_gid} 1")


def mount(filesystem: str, target: Path, options: str | None = None) -> None:
    flags = _NO_SUID_DEV_EXEC if filesystem == "proc" else 0
    _call("mount", filesystem, target, filesystem, flags, options)


def remount(target: Path, options: str) -> None:
    _call("mount", None, target, None, _REMOUNT, options)


def unmount(target: Path) -> None:
    _call("umount2", target, _DETACH)


def bind(source: Path, target: Path, *, writable: bool = False) -> None:
    _call("mount", source, target, None, _BIND | _RECURSIVE, None)
    if not writable:
        make_read_only(target)


def make_read_only(target: Path) -> None:
    locked = os.statvfs(target).f_flag & _NO_SUID_DEV_EXEC  # A user namespace may not drop these.
    _call("mount", None, target, None, _REMOUNT | _BIND | _READ_ONLY | locked, None)


def switch_root(root: Path) -> None:
    os.chdir(root)
    _call("syscall", _SYS_PIVOT_ROOT, ".", ".")
    _call("umount2", ".", _DETACH)
    os.chdir("/")


def die_with_parent() -> None:
    _call("prctl", _SET_PARENT_DEATH_SIGNAL, signal.SIGKILL, 0, 0, 0)


def raise_loopback() -> None:
    with socket.socket() as control:
        fcntl.ioctl(control, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _INTERFACE_UP))


def refuse_vsock() -> None:
    """Make socket(AF_VSOCK) fail here and in all children: a network namespace does not hold it."""
    load, jump_if_equal, give = 0x20, 0x15, 0x06
    x86_64, fail_with, allow = 0xC000003E, 0x50000, 0x7FFF0000
    program = [
        (load, 0, 0, 4),  # The architecture.
        (jump_if_equal, 0, 5, x86_64),
        (load, 0, 0, 0),  # The system call.
        (jump_if_equal, 0, 3, _SYS_SOCKET),
        (load, 0, 0, 16),  # Its first argument.
        (jump_if_equal, 0, 1, socket.AF_VSOCK),
        (give, 0, 0, fail_with | errno.EAFNOSUPPORT),
        (give, 0, 0, allow),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in program))
    header = struct.pack("HP", len(program), ctypes.addressof(code))
    _call("prctl", _SET_SECCOMP, _SECCOMP_FILTER, header, 0, 0)
