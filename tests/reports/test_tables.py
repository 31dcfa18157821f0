import io

import pytest
from rich.console import Console

from farm.reports.tables import print_table

HEADINGS = ("device", "state", "model", "android", "abi", "soc", "gpu", "profile")
ROW = ("192.168.1.20:5555", "ready", "Moto G (5S) Plus", 7, "x86", "MSM8953", "Adreno 506", None)


@pytest.mark.parametrize("width", [30, 40, 60, 70, 80, 200])
def test_a_narrow_terminal_splits_no_word(width):
    console = Console(file=io.StringIO(), width=width, force_terminal=True, color_system=None)
    print_table(console, HEADINGS, [ROW])
    text = console.file.getvalue()
    assert {*HEADINGS, *" ".join(map(str, ROW[:-1])).split()} <= set(text.split())
    assert max(map(len, text.splitlines())) <= width
