import subprocess

import pytest


@pytest.fixture(scope="session")
def shell(serials):
    """Runs a line on the device of a kind."""

    def run(kind, line):
        command = ["adb", "-s", serials[kind], "shell", line]
        # The log holds whatever bytes earlier tests have written to it.
        return subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace"
        )

    return run
