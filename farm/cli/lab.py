"""`farm lab`: virtual devices."""

import sys
from typing import Annotated

import typer

from farm.cli.output import note
from farm.errors import LabError

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None)


@app.callback()
def _lab() -> None:
    """Work with virtual devices, which need no phone."""


@app.command("exec", context_settings={"allow_interspersed_args": False})
def exec_(
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...", show_default=False)],
    count: Annotated[int, typer.Option(metavar="N", help="How many devices.")] = 4,
) -> None:
    """Run COMMAND with virtual devices, adb and $FARM_PERF_TEST, and no other network."""
    if sys.platform != "linux":
        raise LabError("The lab needs Debian 12 or 13 on x86-64.", "Use a phone or an emulator.")
    from farm.lab.launcher import run_in_lab

    raise typer.Exit(run_in_lab(command, count, note))
