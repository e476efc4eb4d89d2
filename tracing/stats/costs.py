"""What a step costs, by the width of its verify: measured here, or typed in from a server."""

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dflash2.errors import UserError

EXAMPLE = "1=12,8=14,32=21,draft=2"
_ITEM = re.compile(r"(?P<key>[1-9]\d{0,3}|draft|error)=(?P<number>\d+\.?\d*|\.\d+)(ms|%)?")


@dataclass(frozen=True)
class Costs:
    """The milliseconds that the parts of a step take."""

    verify: dict[int, float]  # ms for a pass of the target, by its tokens: the anchor and drafts
    draft: float | None = None  # ms for the drafter
    error: float = 0.0  # the relative error of a ratio of two of these times

    @classmethod
    def parse(cls, text: str) -> "Costs":
        """Read costs as people type them, such as `EXAMPLE`."""
        values = _values_in(text)
        draft = values.pop("draft", None)
        error = values.pop("error", 0) / 100
        if "1" not in values or len(values) < 2 or not all(values.values()):
            raise UserError(
                "The costs need a time above 0 for width 1, which is plain decoding, and for a "
                f"wider verify, as in {EXAMPLE}."
            )
        verify = dict(sorted((int(width), ms) for width, ms in values.items()))
        return cls(verify, draft, error)

    def __str__(self) -> str:
        items = [f"{width}={ms:.4g}" for width, ms in self.verify.items()]
        if self.draft is not None:
            items.append(f"draft={self.draft:.4g}")
        if self.error:
            items.append(f"error={100 * self.error:.1f}%")
        return ",".join(items)

    def of_steps(self, most_drafts: int, drafter_passes: float = 1) -> NDArray[np.float64] | None:
        """A step's ms [2, most_drafts + 1], by whether the drafter runs and the drafts verified.

        Widths between those given lie on a straight line. None if a width is past them all.
        """
        if most_drafts + 1 > max(self.verify):
            return None
        widths = np.arange(most_drafts + 1) + 1
        verify = np.interp(widths, list(self.verify), list(self.verify.values()))
        return np.stack([verify, verify + drafter_passes * (self.draft or 0)])


def _values_in(text: str) -> dict[str, float]:
    """The number of each KEY=NUMBER in the text, by its key."""
    values: dict[str, float] = {}
    # Drop the spaces before a unit and around "=", so that those left separate the items.
    tidy = re.sub(r"\s+(?=ms|%)|\s*(=)\s*", r"\1", text.strip().lower())
    for item in re.findall(r"[^,;\s]+", tidy):
        match = _ITEM.fullmatch(item)
        if match is None or match["key"] in values:
            raise UserError(
                f"The costs cannot have {item[:20]!r}. Give each verify width once with its "
                f"time in ms, and the drafter's, as in {EXAMPLE}."
            )
        values[match["key"]] = float(match["number"])
    return values
