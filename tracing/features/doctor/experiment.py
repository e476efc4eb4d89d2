"""What the probe measured, and what follows from it. The thresholds are the fault bench's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dflash2.advice import Advice, Use
from dflash2.known_text.anchors import count_steps
from tracing.features.doctor.finding import Finding
from tracing.mentions import (
    ReplayWith,
)
from tracing.stats.intervals import z_score

LONG_CONTEXT = 1024
_STRETCH = 16  # anchors. Neighbours draft the same tokens, so only a stretch counts as one case.
_CLEAR_Z, _CLEAR_GAIN, _LEAST_RISE = 3.0, 0.05, 1.03  # standard errors, nats a slot, and a ratio
_SUGGESTIVE_Z = 2.0
_EARLY_SLOTS = 3
_SOUND_CONTROL = 0.6  # of the early drafts. The weakest demo drafter has 0.67.
_HARD, _GREAT_RISE = 0.8, 1.25
_UNKNOWN_BEST = (
    "The probe does not know what this drafter should reach, so mild damage or a wrong setting "
    "that it did not try can pass. To rule those out, compare with the drafter's published "
    "acceptance length, on the same prompts."
)


@dataclass(frozen=True)
class Change:
    code: str
    setting: str  # in a list of those that were tried
    words: str
    overrides: dict[str, Any]
    dtype: str | None = None
    declared: bool = False  # by the checkpoint or the tokenizer, and so likelier than a guess
    rivals: tuple[str, ...] = ()  # other values that do as well


@dataclass(frozen=True)
class TextScore:
    """Of one text, at anchors in a row."""

    likelihoods: list[float]
    accepted: list[int]
    slots: int

    @property
    def steps(self) -> int:
        return count_steps(self.accepted)


@dataclass(frozen=True)
class Trial:
    changes: list[Change]  # of one setting each
    own: list[TextScore]
    control: list[TextScore]


@dataclass(frozen=True)
class Experiment:
    baseline: Trial
    best: Trial | None
    tried: Mapping[str, int]  # how many other values, for each setting
    shortened: list[TextScore] | None  # of a long text, with the drafter shown only its end


def length(scores: Sequence[TextScore]) -> float:
    return sum(len(one.accepted) for one in scores) / sum(one.steps for one in scores)


def early_right(scores: Sequence[TextScore]) -> float:
    """The share of the first few drafts that is accepted, which is alike for all block sizes."""
    shares = [np.minimum(x.accepted, _EARLY_SLOTS) / min(x.slots, _EARLY_SLOTS) for x in scores]
    return float(np.concatenate(shares).mean())


def works(trial: Trial) -> bool:
    """Whether it does as well on the control prompts as a sound drafter."""
    return early_right(trial.control) >= _SOUND_CONTROL


def gain(before: Trial, after: Trial) -> tuple[float, float]:
    """In nats a slot, and in standard errors."""
    pairs = zip(before.own + before.control, after.own + after.control, strict=True)
    gaps = [np.subtract(b.likelihoods, a.likelihoods) for a, b in pairs]
    stretches = [x.mean() for gap in gaps for x in np.array_split(gap, -(-len(gap) // _STRETCH))]
    return float(np.mean(stretches)), z_score(stretches)


def clearly_better(before: Trial, after: Trial, least_z: float = _CLEAR_Z) -> bool:
    nats, z = gain(before, after)
    return nats > _CLEAR_GAIN and z > least_z


def worth_keeping(before: Trial, after: Trial) -> bool:
    """Blaming another setting needs proof. For one that is already blamed, the best value wins."""
    blamed, now = ({change.setting for change in one.changes} for one in (before, after))
    return clearly_better(before, after, 0 if now <= blamed else _CLEAR_Z)


def best_of(before: Trial, trials: Sequence[Trial]) -> Trial:
    """Of trials that differ in their last change. It notes the values that it cannot tell apart."""
    gains = [gain(before, one)[0] for one in trials]
    level = [one for one, own in zip(trials, gains, strict=True) if own > max(gains) - _CLEAR_GAIN]
    best = max(level, key=lambda one: (one.changes[-1].declared, gain(before, one)[0]))
    *earlier, last = best.changes
    others = [one.changes[-1] for one in level if one is not best and not last.declared]
    rivals = tuple(one.words for one in others if one.setting == last.setting)
    return replace(best, changes=[*earlier, replace(last, rivals=rivals)])


def conclusion(experiment: Experiment, part: str = "") -> Finding:
    """`part` says which traces were used, if not all."""
    return replace(_best_explanation(experiment, part), from_probe=True)


def _best_explanation(experiment: Experiment, part: str) -> Finding:
    base, best = experiment.baseline, experiment.best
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
    """Over every anchor, which is steadier than over those that a run happens to reach."""
    then, now = (
        np.concatenate([x.accepted for x in one.own + one.control]).mean() + 1
        for one in (before, after)
    )
    return float(now / then)


def _no_fix(experiment: Experiment, part: str) -> Finding:
    base, best = experiment.baseline, experiment.best
    tried = ", ".join(name + f" ({n} values)" * (n > 1) for name, n in experiment.tried.items())
    own, control = early_right(base.own), early_right(base.control)
    figures = (
        f"On the control prompts a step gives {length(base.control):.2f} tokens, and on "
        f"{part or 'your text'} {length(base.own):.2f}."
    )
    bars = (("Early drafts accepted, control", control), ("Early drafts accepted, yours", own))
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
    if own < _HARD * control:
        advice = "Train or choose a drafter for this kind of text, or verify fewer drafts."
        text = f"The drafter works, but not well on this text. {figures} {ruled_out}"
        return Finding("hard-text", "note", text, f"{advice} {_UNKNOWN_BEST}", bars=bars)
    text = f"These settings were tried, and none clearly helps: {tried}. {figures}"
    advice = f"More prompts would show smaller effects of these settings. {_UNKNOWN_BEST}"
    return Finding("probe", "note", text, advice, bars=bars)


def _words(trial: Trial) -> str:
    return " and ".join(change.words for change in trial.changes)


def _wrong_setting(before: Trial, after: Trial) -> Finding:
    """It is a fix only if the experiment singled out each value."""
    overrides, dtype = combined(after.changes)
    fix = {key: x for key, x in (("overrides", overrides), ("drafter_dtype", dtype)) if x}
    advice: str = _use(fix) + " To apply it and compare: "
    effect = (
        f"{_words(after)}, a step gives {length(after.own):.2f} tokens on your text instead of "
        f"{length(before.own):.2f}"
    )
    if tied := next((change for change in after.changes if change.rivals), None):
        advice = (
            f"It does as well with {' or '.join(tied.rivals[:2])}, so the probe cannot name the "
            f"true {tied.setting}. Look up what it was trained with, and put that in: "
        )
    return Finding(
        after.changes[0].code,
        "warning",
        f"With {effect}, and {length(after.control):.2f} on the control prompts instead of "
        f"{length(before.control):.2f}.",
        Advice(advice, ReplayWith(fix, is_fix=not tied)),
        bars=tuple(
            (f"Early drafts accepted, {name}", early_right(one.own + one.control))
            for name, one in (("before", before), ("after", after))
        ),
        fix=None if tied else fix,
        reason=f"it recovers with another value for the {tied.setting}, but several do as well."
        if tied
        else f"with {effect}.",
    )


def combined(changes: Sequence[Change]) -> tuple[dict[str, Any], str | None]:
    """Their overrides, and the dtype if one sets it."""
    overrides = {key: value for change in changes for key, value in change.overrides.items()}
    return overrides, next((change.dtype for change in changes if change.dtype), None)


def _use(fix: dict[str, Any]) -> Advice:
    """The sentence that says which options to set."""
    first, *others = (Use(option, value) for option, value in fix.items())
    sentence = Advice("Use ", first)
    for other in others:
        sentence += Advice(" and ", other)
    if "overrides" in fix:
        sentence += ", and mend the config"
    return sentence + "."
