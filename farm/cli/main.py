"""The `farm` command. Errors become messages and exit codes here and nowhere else."""

import sys
from typing import Annotated

import typer

from farm import __version__
from farm.cli import cases, demo, devices, lab, run
from farm.cli.output import note
from farm.errors import ExitCode, FarmError

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command(cls=run.WithRunnerArguments)(run.run)
app.command()(devices.devices)
app.command()(cases.cases)
app.command()(demo.demo)
app.add_typer(lab.app, name="lab")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"farm {__version__}")
        raise typer.Exit


@app.callback()
def _farm(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Run ML inference on Android devices and find out why it crashes."""


def main() -> None:
    try:
        app(prog_name="farm")
    except FarmError as error:
        note(f"error: {error.problem}" + (f"\n{error.remedy}" if error.remedy else ""))
        sys.exit(error.exit_code)
    except OSError as error:
        note(f"error: {error}")
        sys.exit(ExitCode.LAB_FAILED)
