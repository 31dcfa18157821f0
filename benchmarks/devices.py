"""`farm devices` against the imports that it cannot avoid. Run it inside `farm lab exec`."""

import os
import statistics
import subprocess
import sys
import time

_ROUNDS = 9
_COMMANDS = {
    "import typer, adbutils": ["-c", "import typer, adbutils"],
    "farm devices": ["-m", "farm", "devices"],
    "farm devices --json": ["-m", "farm", "devices", "--json"],
}


def _measure(arguments: list[str]) -> tuple[float, float]:
    """Seconds on the clock and of CPU."""
    before, started = os.times(), time.perf_counter()
    subprocess.run([sys.executable, *arguments], stdout=subprocess.DEVNULL, check=True)
    after = os.times()
    return time.perf_counter() - started, sum(after[2:4]) - sum(before[2:4])


def main() -> None:
    rounds = [[_measure(command) for command in _COMMANDS.values()] for _ in range(_ROUNDS)]
    medians = [
        [statistics.median(values) for values in zip(*samples, strict=True)]
        for samples in zip(*rounds, strict=True)
    ]
    base_wall, base_cpu = medians[0]
    for name, (wall, cpu) in zip(_COMMANDS, medians, strict=True):
        print(f"{name:24} wall {wall / base_wall:.2f}x ({wall:.2f} s)   CPU {cpu / base_cpu:.2f}x")


if __name__ == "__main__":
    main()
