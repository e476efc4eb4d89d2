"""Fitting a table into a terminal, so that no word or number is cut in two."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich.cells import cell_len

_GAP = 3  # characters between two columns
_LONGEST_WORD = 24  # a longer one, such as a path, may be cut


@dataclass(frozen=True)
class Column:
    """One column of a table, as it is printed."""

    heading: str
    cells: Sequence[str]
    is_text: bool

    @property
    def full_width(self) -> int:
        """The width at which nothing wraps."""
        lines = [line for text in (self.heading, *self.cells) for line in text.splitlines()]
        return max([1, *map(cell_len, lines)])

    @property
    def least_width(self) -> int:
        """The width at which its texts wrap only between words."""
        words = [word for text in (self.heading, *self.cells) for word in text.split()]
        return min(max([1, *map(cell_len, words)]), _LONGEST_WORD)


def parts_that_fit(columns: Sequence[Column], room: int) -> list[list[Column]]:
    """Share the columns out among as few tables as fit. Each starts with the first column."""
    first, *others = columns
    parts = [[first]]
    for column in others:
        last_part = parts[-1]
        needed = _table_width([each.least_width for each in (*last_part, column)])
        has_only_the_first = len(last_part) == 1  # a new part would then be no narrower
        if needed > room and not has_only_the_first:
            parts.append([first])
        parts[-1].append(column)
    return parts


def widths_that_fit(columns: Sequence[Column], room: int) -> list[int]:
    """Return each column's width. The widest give way first, but never below their least width."""
    widths = [min(column.full_width, room) for column in columns]
    least_widths = [column.least_width for column in columns]
    while _table_width(widths) > room:
        can_shrink = [index for index, least in enumerate(least_widths) if widths[index] > least]
        if not can_shrink:
            break
        widest = max(can_shrink, key=widths.__getitem__)
        widths[widest] -= 1
    return widths


def _table_width(widths: Sequence[int]) -> int:
    return sum(widths) + _GAP * (len(widths) - 1)
