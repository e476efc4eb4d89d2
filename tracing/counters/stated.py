"""What a file states of one request or interval, and what follows from that.

A reader fills in a `Stated` with the figures that it finds, and leaves the rest None. `derive` is
the only place that works out others from them, and it lets no impossible reading through.
"""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from tracing.counters.readings import Reading

Group = tuple[str, ...]  # the server, model and rank, as far as the file names them

# Remarks become notes, with the number of readings that had them in place of {readings}.
ESTIMATED_STEPS = "In {readings}, the steps are estimated from rounded ratios."
STEPS_FROM_TOKENS = (
    "In {readings}, the steps are taken as the tokens after the first, less the accepted drafts. "
    "That also counts a last step that drafted nothing. It counts too few if drafts were "
    "accepted past an answer's end, so with short answers the length may be too high."
)
_LENGTH_DISAGREES = (
    "In {readings}, the counts disagree with the stated acceptance length, which is used."
)
_RATE_DISAGREES = (
    "In {readings}, the stated acceptance rate disagrees with the stated counts, which are used."
)
_TOKENS_DISAGREE = (
    "In {readings}, too few tokens were generated for the accepted drafts, so the tokens are "
    "not used."
)
_SLOTS_DISAGREE = (
    "In {readings}, the figures by slot are cut short or disagree with the rest, and are not used."
)
_SURPLUS = (
    "In {readings}, the engine counts accepted drafts past the end of the answer. The acceptance "
    "length counts only the tokens that were emitted."
)
_FEW_TOKENS = 20  # that an interval may count before or after their drafts
_FLOAT_ERROR = 1e-9


class Rounded(NamedTuple):
    """A figure as it was printed, and how far from the true one that may be."""

    value: float
    error: float

    @classmethod
    def parse(cls, text: str, scale: float = 1) -> "Rounded":
        decimals = len(text.partition(".")[2])
        return cls(float(text) * scale, 0.5 * 10**-decimals * scale + _FLOAT_ERROR)

    def fits(self, figure: float) -> bool:
        return abs(figure - self.value) <= self.error


@dataclass
class Stated:
    """The figures that a file gives for one request or interval. The others are None."""

    engine: str
    group: Group = ()
    time: float | None = None
    steps: float | None = None  # that drafted
    tries: float | None = None  # the steps that asked for drafts, whether or not they got any
    drafted: float | None = None
    verified: float | None = None
    accepted: float | None = None
    tokens: float | None = None  # emitted by all steps, so without an answer's first token
    tokens_are_exact: bool = True  # if not, they may be rounded, or hold first tokens
    length: Rounded | None = None  # 1 + accepted / steps
    rate: Rounded | None = None
    survival: list[Rounded] | None = None  # by slot, as shares of `steps`
    survived: list[float] | None = None  # by slot, as counts
    weight: float = 1  # of the ratios, where there are no counts
    every_step_drafts: bool = False
    own_length_has_first_token: bool = False
    may_be_cut: bool = False  # the file ends here, perhaps before the line on the drafts
    remarks: list[str] = field(default_factory=list)

    @property
    def drafted_nothing(self) -> bool:
        return self.drafted == 0 and not self.accepted


@dataclass
class Derived:
    """The readings that follow from what is stated. Each is None if it does not follow."""

    over_all_steps: Reading | None = None
    over_drafting_steps: Reading | None = None
    of_ratios: Reading | None = None  # if there is a length, but no count of steps
    of_drafts: Reading | None = None  # if there are only drafts and accepted drafts
    remarks: list[str] = field(default_factory=list)
    fault: str | None = None  # why nothing follows


def derive(stated: Stated) -> Derived:
    """Work out all the readings that some figures allow, or why they allow none."""
    derived = Derived(remarks=list(stated.remarks))
    _fill(derived, stated)
    readings = (
        derived.over_all_steps,
        derived.over_drafting_steps,
        derived.of_ratios,
        derived.of_drafts,
    )
    if not any(readings):
        return Derived(fault=derived.fault or "the figures are incomplete")
    for reading in filter(None, readings):
        if impossibility := reading.impossibility():
            return Derived(fault=impossibility)
    return derived


def _fill(derived: Derived, stated: Stated) -> None:
    if stated.drafted_nothing:
        if stated.tokens:
            derived.over_all_steps = _reading(stated, stated.tokens, survived=[])
        return
    length = _length(stated)
    if length and length.value < 1:
        derived.fault = "a step gives less than one token"
        return
    if stated.accepted is not None and not _counts_are_damaged(stated, derived.remarks):
        _fill_from_counts(derived, stated, stated.accepted)
    if derived.over_all_steps or derived.over_drafting_steps:
        return
    if length:
        derived.of_ratios = _reading_of_ratios(stated, length, derived.remarks)
    elif stated.accepted is not None and stated.drafted:
        derived.of_drafts = _reading(stated, steps=0)


def _length(stated: Stated) -> Rounded | None:
    """The stated acceptance length, or else the one that the stated survival adds up to."""
    return stated.length or _length_by_slots(stated)


def _length_by_slots(stated: Stated) -> Rounded | None:
    if not stated.survival:
        return None
    error = len(stated.survival) * min(share.error for share in stated.survival)
    return Rounded(1 + sum(share.value for share in stated.survival), error)


def _counts_are_damaged(stated: Stated, remarks: list[str]) -> bool:
    """Whether the counts contradict both stated ratios, as when a number is cut short."""
    accepted = stated.accepted or 0
    if not (stated.rate and stated.drafted) or stated.rate.fits(accepted / stated.drafted):
        return False
    if stated.length and stated.steps and not stated.length.fits(1 + accepted / stated.steps):
        remarks.append(_LENGTH_DISAGREES)
        return True
    remarks.append(_RATE_DISAGREES)
    return False


def _fill_from_counts(derived: Derived, stated: Stated, accepted: float) -> None:
    steps = _drafting_steps(stated, accepted, derived.remarks)
    if steps:
        survived = _survived(stated, steps, accepted, derived.remarks)
        derived.over_drafting_steps = _reading(stated, steps, survived)
        derived.over_all_steps = _widened(derived.over_drafting_steps, stated, derived.remarks)
    elif stated.tokens and stated.tokens > accepted and stated.tokens_are_exact:
        derived.remarks.append(STEPS_FROM_TOKENS)
        derived.over_all_steps = _reading(stated, stated.tokens - accepted)
    _count_every_try(derived, stated, accepted)


def _count_every_try(derived: Derived, stated: Stated, accepted: float) -> None:
    """Take the steps that asked for drafts as all the steps, unless the tokens gave more.

    The tokens give too few when drafts were accepted past the answer's end.
    """
    reading = derived.over_all_steps
    if not (reading and stated.tries and stated.tokens):
        return
    if not reading.steps <= stated.tries <= stated.tokens:
        return
    surplus = stated.tries + accepted - stated.tokens
    if surplus < 0:
        return
    derived.over_all_steps = reading.model_copy(update={"steps": stated.tries, "surplus": surplus})
    outdated = (STEPS_FROM_TOKENS, _SURPLUS)
    derived.remarks = [remark for remark in derived.remarks if remark not in outdated]
    if surplus:
        derived.remarks.append(_SURPLUS)


def _drafting_steps(stated: Stated, accepted: float, remarks: list[str]) -> float | None:
    """The steps that drafted: the first count that fits the stated length, or else an estimate."""
    length = _length(stated)
    if length is None:
        return stated.steps
    counts = [stated.steps]
    if stated.survival and stated.drafted and not stated.drafted % len(stated.survival):
        counts.append(stated.drafted / len(stated.survival))  # if every block was whole
    if stated.steps and not length.fits(1 + accepted / stated.steps):
        remarks.append(_LENGTH_DISAGREES)
    for count in counts:
        if count and length.fits(1 + accepted / count):
            return count
    return _estimated_steps(stated, accepted, length, remarks)


def _estimated_steps(
    stated: Stated, accepted: float, length: Rounded, remarks: list[str]
) -> float | None:
    """The steps that give the stated length; None if nothing was accepted, since any number do."""
    if not accepted:
        return None
    if stated.tokens and stated.tokens_are_exact and stated.tokens > accepted:
        steps_of_tokens = stated.tokens - accepted
        if length.fits(1 + accepted / steps_of_tokens):
            return steps_of_tokens
    finest = length
    by_slots = _length_by_slots(stated)
    if by_slots and by_slots.error < length.error and length.fits(by_slots.value):
        finest = by_slots
    if finest.value <= 1:
        return None
    estimate = accepted / (finest.value - 1)
    steps = round(estimate)
    if not (steps and length.fits(1 + accepted / steps)):
        remarks.append(_LENGTH_DISAGREES)
        return estimate
    if length.fits(1 + accepted / (steps + 1)) or length.fits(1 + accepted / max(steps - 1, 0.5)):
        remarks.append(ESTIMATED_STEPS)
    return steps


def _survived(
    stated: Stated, steps: float, accepted: float, remarks: list[str]
) -> list[float] | None:
    """By slot, the steps that accepted its draft; None unless they add up to `accepted`."""
    survived = stated.survived
    error = _FLOAT_ERROR
    if not survived and (by_slots := _length_by_slots(stated)):
        survived = [share.value * steps for share in stated.survival or ()]
        error = steps * (by_slots.error + (stated.length.error if stated.length else 0))
    if not survived:
        return None
    falls = all(before >= after for before, after in pairwise([steps, *survived, 0]))
    if falls and abs(sum(survived) - accepted) <= error:
        return survived
    remarks.append(_SLOTS_DISAGREE)
    return None


def _widened(drafting: Reading, stated: Stated, remarks: list[str]) -> Reading | None:
    """A reading of the drafting steps, made one of all steps; None without its tokens."""
    if stated.tokens is None:
        return drafting if stated.every_step_drafts else None
    # Each step emits one token beside its accepted drafts.
    other_steps = stated.tokens - drafting.accepted - drafting.steps
    if other_steps > 1 and not stated.every_step_drafts:
        return drafting.model_copy(update={"steps": stated.tokens - drafting.accepted})
    if other_steps >= 0:  # an answer's last token leaves no room for a draft
        return drafting
    if not stated.tokens_are_exact:
        if -other_steps < max(stated.tokens, _FEW_TOKENS):
            return drafting
    elif stated.steps != drafting.steps:  # an estimate cannot show a surplus
        return drafting
    elif stated.tokens >= drafting.steps:
        remarks.append(_SURPLUS)
        return drafting.model_copy(update={"surplus": -other_steps})
    remarks.append(_TOKENS_DISAGREE)
    return None


def _reading_of_ratios(stated: Stated, length: Rounded, remarks: list[str]) -> Reading:
    accepted = (length.value - 1) * stated.weight
    rate = stated.rate.value if stated.rate else None
    if rate is not None and rate > 1:
        remarks.append("In {readings}, the stated acceptance rate is over 100%, and is not used.")
        rate = None
    survived = None
    if stated.survival:
        survived = _survived(stated, stated.weight, accepted, remarks)
    return Reading(
        steps=stated.weight, accepted=accepted, rate=rate, survived=survived, time=stated.time
    )


def _reading(stated: Stated, steps: float, survived: list[float] | None = None) -> Reading:
    return Reading(
        steps=steps,
        accepted=stated.accepted or 0,
        drafted=stated.drafted,
        survived=survived,
        time=stated.time,
    )
