"""Tables in reStructuredText, ready for the manual."""

from collections.abc import Sequence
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
