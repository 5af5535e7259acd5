"""Printing that leaves users' text as text."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text


def printable(text: str) -> str:
    """Control characters, which could move the cursor or recolour the terminal, as escapes."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def print_table(header: Sequence[str], rows: Iterable[Sequence[str | Text]]) -> None:
    """The first column is never wrapped, nor is any when the output is a file or a pipe."""
    columns = [Column(name, no_wrap=not i, overflow="fold") for i, name in enumerate(header)]
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(printable(cell)) if isinstance(cell, str) else cell for cell in row))
    console = Console()
    if not console.is_terminal:
        console.width = 10_000
    console.print(table)
