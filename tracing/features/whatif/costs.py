"""What a step costs, by the width of its verify: measured here, or typed in from a server."""

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dflash2.errors import UserError

EXAMPLE = "1=12,8=14,32=21,draft=2"
_ITEM = re.compile(r"([1-9]\d{0,3}|draft|error)=(\d+\.?\d*|\.\d+)(ms|%)?")


@dataclass(frozen=True)
class Costs:
    verify: dict[int, float]  # ms for a pass of the target, by its tokens: the anchor and drafts
    draft: float | None = None  # ms for the drafter
    error: float = 0.0  # of a ratio of two of these, as a share

    @classmethod
    def parse(cls, text: str) -> "Costs":
        values: dict[str, float] = {}
        tidy = re.sub(r"\s+(?=ms|%)|\s*(=)\s*", r"\1", text.strip().lower())
        for item in filter(None, re.split(r"[,;\s]+", tidy)):
            if not (found := _ITEM.fullmatch(item)) or found[1] in values:
                raise UserError(
                    f"The costs cannot have {item[:20]!r}. Give each verify width once with its "
                    f"time in ms, and the drafter's, as in {EXAMPLE}."
                )
            values[found[1]] = float(found[2])
        draft, error = values.pop("draft", None), values.pop("error", 0) / 100
        if "1" not in values or len(values) < 2 or not all(values.values()):
            raise UserError(
                "The costs need a time above 0 for width 1, which is plain decoding, and for a "
                f"wider verify, as in {EXAMPLE}."
            )
        return cls(dict(sorted((int(key), ms) for key, ms in values.items())), draft, error)

    def __str__(self) -> str:
        items = [f"{width}={ms:.4g}" for width, ms in self.verify.items()]
        items += [] if self.draft is None else [f"draft={self.draft:.4g}"]
        return ",".join(items + [f"error={100 * self.error:.1f}%"] * bool(self.error))

    def of_steps(self, most: int, drafting: float = 1) -> NDArray[np.float64] | None:
        """[2, most + 1] by whether the drafter runs and by the drafts verified.

        Widths between those given lie on a straight line. None if one is past them all.
        """
        if most + 1 > max(self.verify):
            return None
        verify = np.interp(np.arange(most + 1) + 1, list(self.verify), list(self.verify.values()))
        return np.stack([verify, verify + drafting * (self.draft or 0)])
