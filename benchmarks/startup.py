"""Small commands beside the imports that they cannot avoid. Run it in a lab."""

import sys

from benchmarks.timing import FARM, Contender, call, race, show

_BASELINE = "import typer, adbutils"


def main() -> None:
    contenders = {
        _BASELINE: Contender(lambda: call(sys.executable, "-c", _BASELINE)),
        "farm --help": Contender(lambda: call(*FARM, "--help")),
        "farm devices": Contender(lambda: call(*FARM, "devices")),
    }
    show("Start-up", race(contenders, 15), _BASELINE)


if __name__ == "__main__":
    main()
