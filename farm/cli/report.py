"""`farm report`"""

from pathlib import Path
from typing import Annotated

import typer

from farm.cli.output import JsonFlag, console, note


def report(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run folder.")],
    symbols: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="PATH",
            help="Symbolize again with these unstripped files or folders. Repeatable.",
        ),
    ] = None,
    ndk: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The NDK to symbolize with.")
    ] = None,
    csv: Annotated[bool, typer.Option("--csv", help="Also write launches.csv.")] = False,
    webhook: Annotated[
        str | None,
        typer.Option(metavar="URL", envvar="FARM_WEBHOOK", help="Post the verdict here."),
    ] = None,
    json: JsonFlag = False,
) -> None:
    """Rebuild a run's reports from its journal. The exit code is the run's."""
    from farm.reports.delivery import Delivery, deliver
    from farm.reports.files import write_reports
    from farm.results.documents import results_fields, to_json
    from farm.results.run_folder import RunFolder

    folder = RunFolder.open(run)
    if symbols:
        from farm.engine.presence import being_present
        from farm.results.late_symbols import add_symbols

        with being_present(folder.read_facts().id):  # the journal takes one writer at a time
            folder = RunFolder.open(run)
            add_symbols(folder, symbols, ndk, note)
    results, delivery = folder.results(), Delivery(csv=csv, webhook=webhook)
    folder.write_results(results)
    write_reports(results, folder, delivery)
    if json:
        print(to_json(results_fields(results), indent=2))
    else:
        from farm.reports.terminal import print_results

        print_results(console(), results, folder.path)
    deliver(results, folder, delivery, note)
    raise typer.Exit(results.exit_code)
