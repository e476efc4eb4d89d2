"""What the probe measured, and how two trials compare. The thresholds are the fault bench's."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dflash2.known_text.anchors import count_steps
from tracing.stats.intervals import z_score

LONG_CONTEXT = 1024  # tokens
SCORED_TOKENS = 160  # at the end of each of the user's answers
_STRETCH = 16  # anchors. Neighbours draft the same tokens, so only a stretch counts as one case.
_CLEAR_Z = 3.0  # standard errors
_CLEAR_GAIN = 0.05  # nats a slot
_EARLY_SLOTS = 3
SOUND_SHARE = 0.6  # of the early drafts. The weakest demo drafter has 0.67.


@dataclass(frozen=True)
class Change:
    """Another value to try for one of the drafter's settings."""

    code: str
    setting: str  # in a list of those that were tried
    words: str  # as in "Trying the mask token 5"
    overrides: dict[str, Any]
    dtype: str | None = None
    declared: bool = False  # by the checkpoint or the tokenizer, and so likelier than a guess
    rivals: tuple[str, ...] = ()  # other values that do as well


@dataclass(frozen=True)
class TextScore:
    """How well the drafter foresaw one text, at each of some anchors in a row."""

    likelihoods: list[float]
    accepted: list[int]
    slots: int

    @property
    def steps(self) -> int:
        return count_steps(self.accepted)


@dataclass(frozen=True)
class Trial:
    """The drafter's scores with some changes to its settings."""

    changes: list[Change]  # of one setting each
    user_answers: list[TextScore]  # without those that loop
    control: list[TextScore]  # of the answers to the control prompts that are worth predicting


@dataclass(frozen=True)
class Experiment:
    """All that a probe measured."""

    baseline: Trial
    best: Trial | None
    tried: Mapping[str, int]  # how many other values, for each setting
    shortened: list[TextScore] | None  # of a long text, with the drafter shown only its end


def length(scores: Sequence[TextScore]) -> float:
    """The acceptance length that runs of these texts would have."""
    return sum(len(score.accepted) for score in scores) / sum(score.steps for score in scores)


def early_right(scores: Sequence[TextScore]) -> float:
    """The share of the first few drafts that is accepted, which is alike for all block sizes."""
    shares = [
        np.minimum(score.accepted, _EARLY_SLOTS) / min(score.slots, _EARLY_SLOTS)
        for score in scores
    ]
    return float(np.concatenate(shares).mean())


def works(trial: Trial) -> bool:
    """Whether a trial does as well on the control prompts as a sound drafter. False with none."""
    return bool(trial.control) and early_right(trial.control) >= SOUND_SHARE


def gain(before: Trial, after: Trial) -> tuple[float, float]:
    """How much likelier `after` finds the texts: in nats a slot, and in standard errors."""
    stretch_gains = []
    for old, new in zip(all_scores(before), all_scores(after), strict=True):
        gains = np.subtract(new.likelihoods, old.likelihoods)
        stretches = np.array_split(gains, math.ceil(len(gains) / _STRETCH))
        stretch_gains += [stretch.mean() for stretch in stretches]
    return float(np.mean(stretch_gains)), z_score(stretch_gains)


def all_scores(trial: Trial) -> list[TextScore]:
    return trial.user_answers + trial.control


def rise(before: Trial, after: Trial) -> float:
    """The factor by which the tokens a step rose."""
    return _tokens_an_anchor(after) / _tokens_an_anchor(before)


def _tokens_an_anchor(trial: Trial) -> float:
    """The mean over every anchor, which is steadier than over those that a run happens to reach."""
    return float(np.concatenate([score.accepted for score in all_scores(trial)]).mean() + 1)


def clearly_better(before: Trial, after: Trial, least_z: float = _CLEAR_Z) -> bool:
    """Whether the gain in likelihood is both large and beyond chance."""
    nats, z = gain(before, after)
    return nats > _CLEAR_GAIN and z > least_z


def worth_keeping(before: Trial, after: Trial) -> bool:
    """Whether the search should go on from `after`.

    Blaming another setting needs proof. For one that is already blamed, the best value wins.
    """
    blamed = {change.setting for change in before.changes}
    blames_another = any(change.setting not in blamed for change in after.changes)
    return clearly_better(before, after, _CLEAR_Z if blames_another else 0)


def best_of(before: Trial, trials: Sequence[Trial]) -> Trial:
    """The best of some trials that differ in their last change.

    Among those that do about as well, a declared value wins. Otherwise the winner's last change
    lists the values that it cannot be told from, as `rivals`.
    """
    gains = [gain(before, trial)[0] for trial in trials]
    tied = [
        trial for trial, nats in zip(trials, gains, strict=True) if nats > max(gains) - _CLEAR_GAIN
    ]
    best = max(tied, key=lambda trial: (trial.changes[-1].declared, gain(before, trial)[0]))
    *earlier, last = best.changes
    rivals: tuple[str, ...] = ()
    if not last.declared:
        runners_up = [trial.changes[-1] for trial in tied if trial is not best]
        rivals = tuple(change.words for change in runners_up if change.setting == last.setting)
    return replace(best, changes=[*earlier, replace(last, rivals=rivals)])


def combined(changes: Sequence[Change]) -> tuple[dict[str, Any], str | None]:
    """The overrides of all these changes, and the dtype if one of them sets it."""
    overrides = {key: value for change in changes for key, value in change.overrides.items()}
    return overrides, next((change.dtype for change in changes if change.dtype), None)
