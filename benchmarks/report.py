"""Tables in reStructuredText, and plots of them, ready for the manual."""

from collections.abc import Sequence
from itertools import cycle
from pathlib import Path
from typing import Any


def with_range(values: Any) -> str:
    return f"{values.mean():.2f} ({values.min():.2f}-{values.max():.2f})"


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    cells = [[str(cell) or ".." for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    rule = ["=" * width for width in widths]
    print()
    for row in (rule, cells[0], rule, *cells[1:], rule):
        print("  ".join(map(str.ljust, row, widths)).rstrip())
    print(flush=True)


def plot_table(table: Any, measure: str, file: Path) -> None:
    """A line for each row of a frame, with a mark for each of its columns."""
    from matplotlib.figure import Figure

    figure = Figure((6.5, 1 + 0.22 * len(table)), layout="constrained")
    ax = figure.subplots()
    for name, marker in zip(table, cycle("oxs+d^v")):
        ax.plot(table[name], table.index, marker, label=name)
    ax.set_xlabel(measure)
    ax.invert_yaxis()
    ax.grid(axis="y", color="0.9")
    figure.legend(loc="outside right upper")
    figure.savefig(file, dpi=100)
