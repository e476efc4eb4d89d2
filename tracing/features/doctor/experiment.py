"""What the probe measured, and what follows from it. The thresholds are the fault bench's."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dflash2.advice import Advice, Use
from dflash2.known_text.anchors import count_steps
from tracing.features.doctor.finding import Finding
from tracing.mentions import ReplayWith
from tracing.stats.intervals import z_score

LONG_CONTEXT = 1024  # tokens
_STRETCH = 16  # anchors. Neighbours draft the same tokens, so only a stretch counts as one case.
_CLEAR_Z = 3.0  # standard errors
_SUGGESTIVE_Z = 2.0
_CLEAR_GAIN = 0.05  # nats a slot
_LEAST_RISE = 1.03  # times the tokens a step
_GREAT_RISE = 1.25
_EARLY_SLOTS = 3
_SOUND_CONTROL = 0.6  # of the early drafts. The weakest demo drafter has 0.67.
_HARD = 0.8  # text is hard if its early drafts are accepted at under this share of the control's
_UNKNOWN_BEST = (
    "The probe does not know what this drafter should reach, so mild damage or a wrong setting "
    "that it did not try can pass. To rule those out, compare with the drafter's published "
    "acceptance length, on the same prompts."
)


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
    own: list[TextScore]  # of the user's texts
    control: list[TextScore]  # of the answers to the control prompts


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
    """Whether a trial does as well on the control prompts as a sound drafter."""
    return early_right(trial.control) >= _SOUND_CONTROL


def gain(before: Trial, after: Trial) -> tuple[float, float]:
    """How much likelier `after` finds the texts: in nats a slot, and in standard errors."""
    stretch_gains = []
    for old, new in zip(_all_scores(before), _all_scores(after), strict=True):
        gains = np.subtract(new.likelihoods, old.likelihoods)
        stretches = np.array_split(gains, math.ceil(len(gains) / _STRETCH))
        stretch_gains += [stretch.mean() for stretch in stretches]
    return float(np.mean(stretch_gains)), z_score(stretch_gains)


def _all_scores(trial: Trial) -> list[TextScore]:
    return trial.own + trial.control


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


def conclusion(experiment: Experiment, part: str = "") -> Finding:
    """The finding that an experiment leads to. `part` says which traces it used, if not all."""
    return replace(_best_explanation(experiment, part), from_probe=True)


def _best_explanation(experiment: Experiment, part: str) -> Finding:
    base = experiment.baseline
    best = experiment.best
    # A change that makes a failing drafter fail a little less is no fix.
    if best and best.changes and works(best):
        if clearly_better(base, best) and _rise(base, best) > _LEAST_RISE:
            return _wrong_setting(base, best)
        if clearly_better(base, best, _SUGGESTIVE_Z):
            hint = _wrong_setting(base, best)
            return replace(
                hint,
                severity="note",
                evidence=f"{hint.evidence} It finds the text likelier, but the gain is not sure.",
                advice="Probe more prompts. " + hint.advice,
                reason="one setting may be wrong. A probe of more prompts would tell.",
            )
    return _no_fix(experiment, part)


def _rise(before: Trial, after: Trial) -> float:
    """The factor by which the tokens a step rose."""
    return _tokens_an_anchor(after) / _tokens_an_anchor(before)


def _tokens_an_anchor(trial: Trial) -> float:
    """The mean over every anchor, which is steadier than over those that a run happens to reach."""
    return float(np.concatenate([score.accepted for score in _all_scores(trial)]).mean() + 1)


def _no_fix(experiment: Experiment, part: str) -> Finding:
    """The finding when no change mends the drafter: it is broken, the text is hard, or neither."""
    base = experiment.baseline
    best = experiment.best
    tried = ", ".join(
        f"{setting} ({values} values)" if values > 1 else setting
        for setting, values in experiment.tried.items()
    )
    on_users_text = early_right(base.own)
    on_control = early_right(base.control)
    figures = (
        f"On the control prompts a step gives {length(base.control):.2f} tokens, and on "
        f"{part or 'your text'} {length(base.own):.2f}."
    )
    bars = (
        ("Early drafts accepted, control", on_control),
        ("Early drafts accepted, yours", on_users_text),
    )
    ruled_out = f"These settings were tried, and none recovers it: {tried}."
    if best and _rise(base, best) > _GREAT_RISE:
        ruled_out += (
            f" It comes nearest with {_words(best)}, at {length(best.control):.2f} on the control "
            "prompts."
        )
    if not works(base):
        return Finding(
            "broken-drafter",
            "warning",
            f"The drafter is weak even on easy text, and the cause was not found. {figures} "
            + ruled_out,
            "Its weights may be damaged, converted wrongly, undertrained or made for another "
            "target. Fetch it again, and check that it names this target. Also check its config "
            "against the one it was trained with, since the probe tries only the usual mistakes.",
            bars=bars,
        )
    if experiment.shortened and length(experiment.shortened) > _GREAT_RISE * length(base.own):
        return Finding(
            "context-length",
            "warning",
            f"The context is too long for this drafter. {figures} Shown only the end of the "
            f"context, it gives {length(experiment.shortened):.2f}.",
            "Shorten the context, or use a drafter trained for this length.",
            bars=(*bars, ("With a short context", early_right(experiment.shortened))),
            reason="the context is too long for this drafter.",
        )
    if on_users_text < _HARD * on_control:
        advice = "Train or choose a drafter for this kind of text, or verify fewer drafts."
        text = f"The drafter works, but not well on this text. {figures} {ruled_out}"
        return Finding("hard-text", "note", text, f"{advice} {_UNKNOWN_BEST}", bars=bars)
    text = f"These settings were tried, and none clearly helps: {tried}. {figures}"
    advice = f"More prompts would show smaller effects of these settings. {_UNKNOWN_BEST}"
    return Finding("probe", "note", text, advice, bars=bars)


def _words(trial: Trial) -> str:
    return " and ".join(change.words for change in trial.changes)


def _wrong_setting(before: Trial, after: Trial) -> Finding:
    """The finding that blames a trial's changes. It has a fix only if no value has rivals."""
    overrides, dtype = combined(after.changes)
    fix: dict[str, Any] = {}
    if overrides:
        fix["overrides"] = overrides
    if dtype:
        fix["drafter_dtype"] = dtype
    effect = (
        f"{_words(after)}, a step gives {length(after.own):.2f} tokens on your text instead of "
        f"{length(before.own):.2f}"
    )
    tied = next((change for change in after.changes if change.rivals), None)
    if tied:
        advice = (
            f"It does as well with {' or '.join(tied.rivals[:2])}, so the probe cannot name the "
            f"true {tied.setting}. Look up what it was trained with, and put that in: "
        )
        reason = f"it recovers with another value for the {tied.setting}, but several do as well."
    else:
        advice = _use(fix) + " To apply it and compare: "
        reason = f"with {effect}."
    return Finding(
        after.changes[0].code,
        "warning",
        f"With {effect}, and {length(after.control):.2f} on the control prompts instead of "
        f"{length(before.control):.2f}.",
        Advice(advice, ReplayWith(fix, is_fix=not tied)),
        bars=(
            ("Early drafts accepted, before", early_right(_all_scores(before))),
            ("Early drafts accepted, after", early_right(_all_scores(after))),
        ),
        fix=None if tied else fix,
        reason=reason,
    )


def combined(changes: Sequence[Change]) -> tuple[dict[str, Any], str | None]:
    """The overrides of all these changes, and the dtype if one of them sets it."""
    overrides = {key: value for change in changes for key, value in change.overrides.items()}
    return overrides, next((change.dtype for change in changes if change.dtype), None)


def _use(fix: dict[str, Any]) -> Advice:
    """The sentence that says which options to set."""
    uses = [Use(option, value) for option, value in fix.items()]
    sentence = Advice("Use ", uses[0])
    for use in uses[1:]:
        sentence += Advice(" and ", use)
    if "overrides" in fix:
        sentence += ", and mend the config"
    return sentence + "."
