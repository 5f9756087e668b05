"""What ``summary()`` returns: tables as text, and in a notebook as HTML."""

import html
import textwrap
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

# The most columns that are shown. Pixels and words would fill many screens.
_MOST_SHOWN = 200
# The width of a line of text, at which the second cell of a pair is wrapped.
_LINE_WIDTH = 88


@dataclass(frozen=True, repr=False)
class Summary:
    """What ``fit`` decided.

    Attributes
    ----------
    title : str
        The kind of estimator.
    columns : list of dict
        For each column its name, how it was read, its units, its missing values and any
        importance. ``pandas.DataFrame`` takes the list as it is.
    choices : dict
        The value for which each "auto" stood.
    notes : dict
        A sentence on each other decision.
    """

    title: str
    columns: list[dict[str, Any]]
    choices: dict[str, Any]
    notes: dict[str, str]

    def __repr__(self) -> str:
        rows = self._column_rows()
        widths = [max(map(_width, cells)) for cells in zip(*rows, strict=True)]
        lines = [self.title, ""]
        for row in rows:
            gaps = [
                " " * (width - _width(cell))
                for cell, width in zip(row, widths, strict=True)
            ]
            # The name and the reading are text, and the other cells are numbers.
            cells = [
                row[0] + gaps[0],
                row[1] + gaps[1],
                *map(str.__add__, gaps[2:], row[2:]),
            ]
            lines.append("  ".join(cells).rstrip())
        for heading, pairs in self._pairs().items():
            lines += ["", heading]
            indent = max(len(name) for name, _ in pairs) + 4
            for name, value in pairs:
                lines += textwrap.wrap(
                    value,
                    _LINE_WIDTH,
                    initial_indent=f"  {name}".ljust(indent),
                    subsequent_indent=" " * indent,
                )
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        header, *rows = self._column_rows()
        tables = [_html_table(header, rows)]
        tables += [_html_table([name, ""], own) for name, own in self._pairs().items()]
        # These classes keep a notebook from setting a column's dollars as mathematics.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<p><b>{html.escape(self.title)}</b></p>{''.join(tables)}</div>"
        )

    def _column_rows(self) -> list[list[str]]:
        rows = [list(self.columns[0])]
        for column in self.columns[:_MOST_SHOWN]:
            cells = (f"{v:.3f}" if isinstance(v, float) else v for v in column.values())
            rows.append(
                [_printable("" if cell is None else str(cell)) for cell in cells]
            )
        if (n_hidden := len(self.columns) - _MOST_SHOWN) > 0:
            rows.append(
                ["...", f"{n_hidden:,} more in .columns", *[""] * len(rows[0][2:])]
            )
        return rows

    def _pairs(self) -> dict[str, list[tuple[str, str]]]:
        choices = [(name, _printable(_typed(v))) for name, v in self.choices.items()]
        notes = [(name, _printable(text)) for name, text in self.notes.items()]
        sections = {'What "auto" became': choices, "Other decisions": notes}
        return {heading: pairs for heading, pairs in sections.items() if pairs}


def _typed(value: Any) -> str:
    """A value much as a user would type it."""
    if isinstance(value, list):
        return f"[{', '.join(map(_typed, value))}]"
    return f"{value:.3g}" if isinstance(value, float) else repr(value)


def _printable(text: str) -> str:
    """Spell out line breaks and a terminal's control codes."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def _width(text: str) -> int:
    """The cells of a terminal that the text takes."""
    n_wide = sum(unicodedata.east_asian_width(c) in "WF" for c in text)
    return len(text) + n_wide - sum(unicodedata.combining(c) > 0 for c in text)


def _html_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    def line(tag: str, cells: Sequence[str]) -> str:
        sides = ["left", "left", *["right"] * len(cells[2:])]
        styled = (
            f'<{tag} style="text-align: {side}">{html.escape(cell)}</{tag}>'
            for cell, side in zip(cells, sides, strict=True)
        )
        return f"<tr>{''.join(styled)}</tr>"

    body = "".join(line("td", row) for row in rows)
    return (
        f'<table style="margin: 0 0 1em"><thead>{line("th", header)}</thead>'
        f"<tbody>{body}</tbody></table>"
    )
