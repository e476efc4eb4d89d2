"""The gate on a scoreboard, for CI."""

from tracing.features.compare.scoreboard import Scoreboard, letter
from tracing.stats.large_drop import LargeDrop


def large_drops(board: Scoreboard, percent: float) -> list[LargeDrop]:
    """The runs that are over `percent` below the first."""
    drops = []
    base = board.scores[0].acceptance_length
    for run, score in enumerate(board.scores):
        drop = 100 * (1 - score.acceptance_length / base)
        if drop <= percent:
            continue
        if score.clear:
            outcome = "fails"
        elif score.difference_interval:
            outcome = "passes, since that may be chance. Use more prompts"
        else:
            outcome = "passes, since it has no interval. Use more prompts"
        text = (
            f"{letter(run)} is {drop:.1f}% below A, over the {percent:g}% allowed. "
            f"The gate {outcome}."
        )
        drops.append(LargeDrop(score.clear, text))
    return drops
