"""A script: runs its arguments as a command for as long as its standard input stays open.

The system closes that pipe however the parent ends, so the command cannot outlive `kill -9`.
"""

import os
import signal
import subprocess
import sys
import threading


def _end_with_input(child: subprocess.Popen[bytes]) -> None:
    os.read(0, 1)
    child.kill()


def main() -> None:
    child = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL)
    threading.Thread(target=_end_with_input, args=(child,), daemon=True).start()
    child.wait()
    if sys.platform != "win32" and os.getpgrp() == os.getpid():
        os.killpg(0, signal.SIGKILL)  # takes along what the command started, such as a ProxyCommand


if __name__ == "__main__":
    main()
