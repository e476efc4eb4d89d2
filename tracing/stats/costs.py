"""What a step costs, by the width of its verify: measured here, typed in, or from a preset."""

import re
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from dflash2.english import in_a_sentence, quoted
from dflash2.errors import UserError
from tracing.stats.cost_presets import PRESETS, CostPreset, preset_named

EXAMPLE = "1=12,8=14,32=21,draft=2"
_HOW_TO_TYPE = (
    f"{EXAMPLE} says that the target takes 12 ms for 1 token, 14 ms for 8 and 21 ms for 32, and "
    "the drafter 2 ms."
)
_ITEM = re.compile(r"(?P<key>[1-9]\d{0,3}|draft|error)=(?P<number>\d+\.?\d*|\.\d+)(ms|%)?")


@dataclass(frozen=True)
class Costs:
    """The milliseconds that the parts of a step take."""

    verify: dict[int, float]  # ms for a pass of the target, by its tokens: the anchor and drafts
    draft: float | None = None  # ms for the drafter
    error: float = 0.0  # the relative error of a ratio of two of these times
    preset: CostPreset | None = None  # the one that they come from, if any

    @classmethod
    def parse(cls, text: str) -> "Costs":
        """Read costs as people type them, such as `EXAMPLE`, or a preset's name."""
        if preset := preset_named(text):
            return replace(cls.parse(preset.times), preset=preset)
        values = _values_in(text)
        draft = values.pop("draft", None)
        error = values.pop("error", 0) / 100
        if "1" not in values or len(values) < 2 or not all(values.values()):
            raise UserError(
                "The costs need the target's time for 1 token and for some larger number, and "
                f"each must be above 0. {_HOW_TO_TYPE}"
            )
        verify = dict(sorted((int(width), ms) for width, ms in values.items()))
        return cls(verify, draft, error)

    def __str__(self) -> str:
        items = [f"{width}={_four_digits(ms)}" for width, ms in self.verify.items()]
        if self.draft is not None:
            items.append(f"draft={_four_digits(self.draft)}")
        if self.error:
            items.append(f"error={100 * self.error:.1f}%")
        return ",".join(items)

    @property
    def are_assumed(self) -> bool:
        return self.preset is not None and not self.preset.is_measured

    @property
    def phrase(self) -> str:
        """The words for these costs in a sentence, such as "the assumed costs of a 27B model"."""
        if self.preset is None:
            return "these costs"
        return f"the {'assumed' if self.are_assumed else 'measured'} costs of {self.preset.subject}"

    def of_steps(self, most_drafts: int, drafter_passes: float = 1) -> NDArray[np.float64] | None:
        """A step's ms [2, most_drafts + 1], by whether the drafter runs and the drafts verified.

        Widths between those given lie on a straight line. None if a width is past them all.
        """
        if most_drafts + 1 > max(self.verify):
            return None
        widths = np.arange(most_drafts + 1) + 1
        verify = np.interp(widths, list(self.verify), list(self.verify.values()))
        return np.stack([verify, verify + drafter_passes * (self.draft or 0)])


def _four_digits(ms: float) -> str:
    """A time as `Costs.parse` can read it again, so with no exponent."""
    return np.format_float_positional(ms, precision=4, fractional=False, trim="-")


def _values_in(text: str) -> dict[str, float]:
    """The number of each KEY=NUMBER in the text, by its key."""
    values: dict[str, float] = {}
    # Drop the spaces before a unit and around "=", so that those left separate the items.
    tidy = re.sub(r"\s+(?=ms|%)|\s*(=)\s*", r"\1", text.strip().lower())
    for item in re.findall(r"[^,;\s]+", tidy):
        match = _ITEM.fullmatch(item)
        if match is None:
            presets = in_a_sentence((preset.name for preset in PRESETS), "or")
            raise UserError(
                f"The costs cannot have {quoted(item, 20)}. Give times, or one of the presets "
                f"{presets}. {_HOW_TO_TYPE}"
            )
        if match["key"] in values:
            raise UserError(f"The costs give {match['key']}= twice. Keep one.")
        values[match["key"]] = float(match["number"])
    return values
