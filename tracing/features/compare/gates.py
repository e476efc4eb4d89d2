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
            outcome = "passes, since there is too little text to rule out chance. Use more prompts"
        text = (
            f"{letter(run)} gives {drop:.1f}% fewer tokens a step than A, and {percent:g}% is "
            f"allowed. The gate {outcome}."
        )
        drops.append(LargeDrop(score.clear, text))
    return drops
