"""`farm triage`: read crash reports, and say what is likely wrong."""

import json
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from farm.cli.output import JsonFlag, console, note, print_json, tell

_MANY_CRASHES = 50


class Tool(StrEnum):
    AUTO = "auto"
    NDK_STACK = "ndk-stack"
    LLVM = "llvm"


def triage(
    files: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE...", help="Tombstones, logs, bug reports, folders, or - for stdin."
        ),
    ],
    symbols: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="PATH", help="Unstripped files, a build tree, an AAR, APK or zip. Repeatable."
        ),
    ] = None,
    symbolizer: Annotated[
        Tool, typer.Option(metavar="NAME", help="ndk-stack or llvm; auto prefers the first.")
    ] = Tool.AUTO,
    ndk: Annotated[Path | None, typer.Option(metavar="DIR", help="The Android NDK.")] = None,
    rules: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Diagnosis rules of your own, in YAML. Repeatable."),
    ] = None,
    full: Annotated[bool, typer.Option("--full", help="Show every frame and thread.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Symbolize, group and diagnose crash reports. Needs no device."""
    from farm.crash import triage as reading

    if "-" in files and sys.stdin.isatty():
        note("Paste the report, then press Ctrl-D (Ctrl-Z and Enter on Windows).")
    result = reading.triage(
        [sys.stdin.buffer if name == "-" else name for name in dict.fromkeys(files)],
        symbols=symbols or (),
        ndk=ndk,
        symbolizer=symbolizer.value,
        rules=rules or (),
    )
    for line in result.notes:
        tell(line)
    if as_json and len(result.crashes) > _MANY_CRASHES:
        _stream_json({"format": 1, **vars(result)})
    elif as_json:
        print_json(**vars(result))
    else:
        from farm.reports.triage import print_triage

        print_triage(console(), result, full=full)


def _stream_json(document: dict[str, object]) -> None:
    """A record a line: the indented text of thousands of crashes is slow and large to build."""
    encode = json.JSONEncoder(default=vars, check_circular=False).encode
    for at, (key, value) in enumerate(document.items()):
        print(f"{',' if at else '{'}\n  {encode(key)}: ", end="")
        if isinstance(value, tuple) and value:
            for place, record in enumerate(value):
                print(f"{',' if place else '['}\n    {encode(record)}", end="")
            print("\n  ]", end="")
        else:
            print(encode(value), end="")
    print("\n}")
