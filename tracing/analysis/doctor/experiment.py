"""What the probe measured, and what follows from it. The thresholds are the fault bench's."""

import json
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tracing.analysis.doctor.finding import Finding
from tracing.analysis.intervals import z_score

LONG_CONTEXT = 1024
_STRETCH = 16  # anchors. Neighbours draft the same tokens, so only a stretch counts as one case.
_CLEAR_Z, _CLEAR_GAIN, _LEAST_RISE = 3.0, 0.05, 1.03  # standard errors, nats a slot, and a ratio
_SUGGESTIVE_Z = 2.0
_SOUND_CONTROL = 0.7  # of first drafts that are right
_HARD, _GREAT_RISE = 0.8, 1.25


@dataclass(frozen=True)
class Change:
    code: str
    setting: str  # in a list of those that were tried
    words: str
    overrides: dict[str, Any]
    dtype: str | None = None


@dataclass(frozen=True)
class Score:
    """Of one text, at anchors in a row."""

    likelihoods: list[float]
    accepted: list[int]

    @property
    def steps(self) -> int:
        row = count = 0
        while row < len(self.accepted):
            row, count = row + self.accepted[row] + 1, count + 1
        return count


@dataclass(frozen=True)
class Trial:
    change: Change
    own: list[Score]
    control: list[Score]


@dataclass(frozen=True)
class Experiment:
    baseline: Trial
    finalists: list[Trial]
    tried: list[str]
    shortened: list[Score] | None  # of a long text, with the drafter shown only its end


def length(scores: Sequence[Score]) -> float:
    return sum(len(one.accepted) for one in scores) / sum(one.steps for one in scores)


def first_right(scores: Sequence[Score]) -> float:
    return float(np.mean([count > 0 for one in scores for count in one.accepted]))


def gain(before: Trial, after: Trial) -> tuple[float, float]:
    """In nats a slot, and in standard errors."""
    pairs = zip(before.own + before.control, after.own + after.control, strict=True)
    gaps = [np.subtract(b.likelihoods, a.likelihoods) for a, b in pairs]
    stretches = [x.mean() for gap in gaps for x in np.array_split(gap, -(-len(gap) // _STRETCH))]
    return float(np.mean(stretches)), z_score(stretches)


def conclusions(experiment: Experiment, part: str = "") -> Iterator[Finding]:
    """`part` says which traces were used, if not all."""
    base = experiment.baseline
    best = max(experiment.finalists, key=lambda one: gain(base, one)[0], default=None)
    if best and _recovers(base, best):
        yield _fix(base, best)
        return
    if best and _recovers(base, best, _SUGGESTIVE_Z):
        hint = _fix(base, best)
        text = f"{hint.evidence} On so little text that could be chance."
        yield replace(
            hint, severity="note", evidence=text, advice=f"Probe more prompts. {hint.advice}"
        )
        return
    own, control = first_right(base.own), first_right(base.control)
    figures = (
        f"On the control prompts a step gives {length(base.control):.2f} tokens, and on "
        f"{part or 'your text'} {length(base.own):.2f}."
    )
    bars = (("First drafts right, control", control), ("First drafts right, yours", own))
    ruled_out = f"No one change of these recovers it: {', '.join(experiment.tried)}."
    if control < _SOUND_CONTROL:
        yield Finding(
            "broken-drafter",
            "warning",
            f"The drafter fails even on easy text, and the cause was not found. {figures} "
            + ruled_out,
            "Its weights may be damaged, converted wrongly or made for another target, or several "
            "settings may be wrong at once. Fetch it again, and check that it names this target.",
            bars=bars,
        )
    elif experiment.shortened and length(experiment.shortened) > _GREAT_RISE * length(base.own):
        yield Finding(
            "context-length",
            "warning",
            f"The context is too long for this drafter. {figures} Shown only the end of the "
            f"context, it gives {length(experiment.shortened):.2f}.",
            "Shorten the context, or use a drafter trained for this length.",
            bars=(*bars, ("With a short context", first_right(experiment.shortened))),
        )
    elif own < _HARD * control:
        advice = "Train or choose a drafter for this kind of text, or verify fewer drafts."
        text = f"The drafter works, but not well on this text. {figures} {ruled_out}"
        yield Finding("hard-text", "note", text, advice, bars=bars)
    else:
        text = f"None of these clearly helps: {', '.join(experiment.tried)}. {figures}"
        yield Finding("probe", "note", text, "More prompts would show smaller effects.", bars=bars)


def _recovers(before: Trial, after: Trial, least_z: float = _CLEAR_Z) -> bool:
    """A change that makes a failing drafter fail a little less is no fix."""
    nats, z = gain(before, after)
    rise = length(after.own + after.control) / length(before.own + before.control)
    sound = first_right(after.control) >= _SOUND_CONTROL
    return sound and nats > _CLEAR_GAIN and z > least_z and rise > _LEAST_RISE


def _fix(before: Trial, after: Trial) -> Finding:
    change = after.change
    words = [word for item in change.overrides.items() for word in ("--set", _assignment(*item))]
    flags = shlex.join(words or ["--drafter-dtype", str(change.dtype)])
    unsure = "Other unused tokens may do as well, so look up the one that it was trained with. "
    return Finding(
        change.code,
        "warning",
        f"With {change.words}, a step gives {length(after.own):.2f} tokens on your text instead "
        f"of {length(before.own):.2f}, and {length(after.control):.2f} on the control prompts "
        f"instead of {length(before.control):.2f}.",
        unsure
        * (change.code == "mask-token")
        + f"Use {flags}{', and mend the config' * bool(words)}. To apply it and compare: "
        f"`dflash2-lens replay TRACE {flags} --out fixed.json`",
        bars=tuple(
            (f"First drafts right, {name}", first_right(one.own + one.control))
            for name, one in (("before", before), ("after", after))
        ),
        fix={"overrides": change.overrides} if words else {"drafter_dtype": change.dtype},
    )


def _assignment(key: str, value: Any) -> str:
    if isinstance(value, list) and len(value) > 1 and all(isinstance(x, int) for x in value):
        return f"{key}={','.join(map(str, value))}"
    return f"{key}={json.dumps(value, separators=(',', ':'))}"
