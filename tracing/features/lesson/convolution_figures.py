"""What the convolution is worth over many prompts."""

from dataclasses import dataclass

from tracing.bundled.convolution import EXAMPLE, Counts
from tracing.bundled.gallery import example
from tracing.stats.change import over_same_prompts
from tracing.stats.intervals import Interval


@dataclass(frozen=True)
class Figures:
    """Tokens a step and repeated tokens, each pooled over the prompts of one set."""

    prompts: int
    length_on: float
    length_off: float
    gain: float  # on less off
    gain_interval: Interval  # 95%, paired by prompt
    repeats_on: float  # the share of slots whose likeliest token is also their left neighbour's
    repeats_off: float
    repeats_in_text: float  # the share of the answers' tokens that are the same as the one before


def figures(counts: Counts) -> Figures:
    change = over_same_prompts(
        before=(counts.tokens, counts.off.steps),
        after=(counts.tokens, counts.on.steps),
        most=example(EXAMPLE).run.slots + 1,
    )
    gain_interval = change.interval
    assert gain_interval is not None  # each set has dozens of prompts
    return Figures(
        prompts=len(counts.tokens),
        length_on=change.after,
        length_off=change.before,
        gain=change.after - change.before,
        gain_interval=gain_interval,
        repeats_on=sum(counts.on.repeats) / sum(counts.on.slots),
        repeats_off=sum(counts.off.repeats) / sum(counts.off.slots),
        repeats_in_text=sum(counts.repeats) / sum(counts.tokens),
    )
