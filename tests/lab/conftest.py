import subprocess

import pytest


@pytest.fixture(scope="session")
def shell(serials):
    """Runs a line on the device of a kind."""

    def run(kind, line):
        command = ["adb", "-s", serials[kind], "shell", line]
        return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)

    return run
