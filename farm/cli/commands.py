"""The commands of `farm`."""

from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec
from typing import Annotated

import typer

from farm import __version__

# Each is a module here, with a function of the same name or, for a group, an `app`.
COMMANDS = (
    *("run", "init", "devices", "doctor", "clean", "cases", "triage", "report", "compare"),
    *("repro", "bisect", "reduce", "bundle", "replay", "demo", "lab"),
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"farm {__version__}")
        raise typer.Exit


def _farm(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Run ML inference on Android devices and find out why it crashes."""


def build_app(commands: Sequence[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback()(_farm)
    for name in commands:
        if not find_spec(f"farm.cli.{name}"):
            continue
        module = import_module(f"farm.cli.{name}")
        if hasattr(module, "app"):
            app.add_typer(module.app, name=name)
        else:
            app.command(name, cls=getattr(module, "COMMAND_CLASS", None))(getattr(module, name))
    return app
