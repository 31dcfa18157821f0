"""Text and tables for the terminal, in which everything stays plain text."""

import textwrap
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.text import Text

from farm.text import log_safe, printable

_NO_LIMIT = 10_000  # a log file has no width to fold to


def plain(text: object, style: str = "") -> Text:
    if text is None:
        return Text("-", style)
    return Text(log_safe(str(text)), style)


def print_wrapped(
    console: Console, text: str, style: str = "", label: str = "", label_style: str = "dim"
) -> None:
    """On a terminal, later lines hang under the first; a log keeps lines whole for grep."""
    width = max(console.width - len(label), 20) if console.is_terminal else _NO_LIMIT
    lines = [
        line
        for paragraph in printable(text).split("\n")
        for line in textwrap.wrap(paragraph, width, break_long_words=False, break_on_hyphens=False)
    ]
    for at, line in enumerate(lines):
        lead = Text(" " * len(label)) if at else plain(label, label_style)
        console.print(Text.assemble(lead, plain(line, style)), soft_wrap=True)


def print_table(
    console: Console,
    headings: Sequence[str],
    rows: Iterable[Sequence[object]],
    right_aligned: Sequence[str] = (),
) -> None:
    from rich.table import Table

    table = Table(box=None, pad_edge=False)
    for heading in headings:
        justify_right = heading in right_aligned
        table.add_column(
            plain(heading), justify="right" if justify_right else "left", overflow="fold"
        )
    for row in rows:
        table.add_row(*(cell if isinstance(cell, Text) else plain(cell) for cell in row))
    options = console.options.update_width(console.width if console.is_terminal else _NO_LIMIT)
    for segments in console.render_lines(table, options, pad=False):
        line = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
        line.rstrip()
        console.print(line, soft_wrap=True)
