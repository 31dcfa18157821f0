"""Tables for the terminal, in which every cell stays plain text."""

from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from farm.text import printable


def plain(text: object, style: str = "") -> Text:
    return Text("-" if text is None else printable(str(text)), style)


def print_table(
    console: Console,
    headings: Sequence[str],
    rows: Iterable[Sequence[object]],
    right_aligned: Sequence[str] = (),
) -> None:
    table = Table(box=None, pad_edge=False)
    for heading in headings:
        justify_right = heading in right_aligned
        table.add_column(heading, justify="right" if justify_right else "left", overflow="fold")
    for row in rows:
        table.add_row(*(cell if isinstance(cell, Text) else plain(cell) for cell in row))
    if console.is_terminal:
        console.print(table)
    else:  # a log file has no width to fold to
        Console(file=console.file, width=1000).print(table)
