"""The finding that a probe's experiment leads to. The thresholds are the fault bench's."""

from dataclasses import dataclass, replace
from typing import Any

from dflash2.advice import Advice, Use, with_values
from dflash2.english import in_a_sentence
from tracing.features.doctor.experiment import (
    SOUND_SHARE,
    Experiment,
    Trial,
    all_scores,
    clearly_better,
    combined,
    early_right,
    length,
    rise,
    works,
)
from tracing.features.doctor.finding import Finding
from tracing.features.doctor.probing.answers import ENOUGH_TOKENS
from tracing.mentions import ReplayWith

_SUGGESTIVE_Z = 2.0  # standard errors
_LEAST_RISE = 1.03  # times the tokens a step
_GREAT_RISE = 1.25
_HARD = 0.8  # one text is hard if its early drafts are accepted at under this share of another's
_COMPARE = "compare with the drafter's published acceptance length, on the same prompts."
_UNKNOWN_BEST = (
    "The probe does not know what this drafter should reach, so it can miss mild damage, or a "
    f"wrong setting that it did not try. To rule those out, {_COMPARE}"
)
_NO_CONTROL = (
    "This target's answers to the probe's easy prompts loop, are blank or are too short, so they "
    "say nothing about a drafter."
)
_CONTROL = "the probe's easy prompts"
_EARLY = "First few drafts accepted"
_NO_ANSWER = "Your answers loop or are blank, so they were left out."


@dataclass(frozen=True)
class Promise:
    """What a replay with the fix gives on the whole of the probed answers, in real steps."""

    answers: str  # in words
    before: float  # tokens a step
    after: float
    remarks: str  # sentences on how to read those figures
    replay: ReplayWith  # the one that shows them


def suspected(experiment: Experiment) -> Trial | None:
    """The trial whose changes the probe will name, if there is one."""
    best = experiment.best
    # A change that makes a failing drafter fail a little less is no fix.
    if not best or not best.changes or _fails(best):
        return None
    if _clearly_helps(experiment.baseline, best):
        return best
    # A lesser gain is a lead only where the control prompts show that the drafter then works.
    if works(best) and clearly_better(experiment.baseline, best, _SUGGESTIVE_Z):
        return best
    return None


def _clearly_helps(before: Trial, after: Trial) -> bool:
    return clearly_better(before, after) and rise(before, after) > _LEAST_RISE


def fix_of(trial: Trial) -> dict[str, Any]:
    """The options that make a trial's changes."""
    overrides, dtype = combined(trial.changes)
    fix: dict[str, Any] = {}
    if overrides:
        fix["overrides"] = overrides
    if dtype:
        fix["drafter_dtype"] = dtype
    return fix


def conclusion(
    experiment: Experiment, scored: str = "your text", promise: Promise | None = None
) -> Finding:
    """The finding that an experiment leads to.

    `scored` says which of the user's text it scored. `promise` is for the `suspected` trial.
    """
    base = experiment.baseline
    if best := suspected(experiment):
        finding = _wrong_setting(base, best, scored, promise)
        if not _clearly_helps(base, best):
            finding = _as_a_hint(finding)
    elif all_scores(base):
        finding = _no_fix(experiment, scored)
    else:
        finding = _nothing_to_score()
    return replace(finding, from_probe=True)


def _fails(trial: Trial) -> bool:
    """Whether the control prompts condemn a trial. With none, nothing does."""
    return bool(trial.control) and not works(trial) and not _only_control_is_hard(trial)


def _only_control_is_hard(trial: Trial) -> bool:
    """Whether a drafter does well on the user's text, and clearly worse on the control prompts.

    Those are arithmetic, which a sound drafter may never have been trained on.
    """
    if sum(len(score.accepted) for score in trial.user_answers) < ENOUGH_TOKENS:
        return False
    on_users_text = early_right(trial.user_answers)
    return on_users_text >= SOUND_SHARE and early_right(trial.control) < _HARD * on_users_text


def _as_a_hint(finding: Finding) -> Finding:
    return replace(
        finding,
        severity="note",
        own_title="The probe suspects a wrong setting",
        evidence=f"{finding.evidence} With that change the drafter gives the right tokens a higher "
        "probability, but the gain is not certain.",
        advice="Probe more prompts. " + finding.advice,
        reason="One setting may be wrong. A probe of more prompts would tell.",
    )


def _nothing_to_score() -> Finding:
    return Finding(
        "no-control",
        "note",
        f"The probe had no text to test the drafter on. {_NO_CONTROL} {_NO_ANSWER}",
        Advice(
            "Record answers that do not loop, with other prompts or with ",
            Use("temperature", 0.8),
            ", and probe those.",
        ),
        reason="The probe cannot tell whether the drafter works, since the target only loops or "
        "says nothing here.",
    )


def _no_fix(experiment: Experiment, scored: str) -> Finding:
    """The finding when no change mends the drafter: it is broken, the text is hard, or neither."""
    base = experiment.baseline
    figures = _figures(base, scored)
    bars = _bars(base)
    if _fails(base):
        return Finding(
            "broken-drafter",
            "warning",
            f"The drafter is weak even on easy arithmetic, and the cause was not found. {figures} "
            + _none_recovers(experiment),
            "Its weights may be damaged, wrongly converted, or made for another target. It may "
            "also be undertrained, or never trained on such text. Fetch it again, and check that "
            "it is meant for this target. Also check its config against the one it was trained "
            "with, since the probe tries only the usual mistakes.",
            bars=bars,
        )
    if experiment.shortened and length(experiment.shortened) > _GREAT_RISE * length(
        base.user_answers
    ):
        return Finding(
            "context-length",
            "warning",
            f"{figures} If the drafter is shown only the end of your context, a step gives "
            f"{length(experiment.shortened):.2f}.",
            "Shorten the context, or use a drafter trained for this length.",
            bars=(*bars, (f"{_EARLY}, with a short context", early_right(experiment.shortened))),
            reason="The context is too long for it.",
            own_title="The context is too long for the drafter",
        )
    none_helps = f"These settings were tried, and none clearly helps: {_tried(experiment)}."
    if not works(base):
        return _cannot_tell(base, f"{figures} {none_helps}")
    if base.user_answers and early_right(base.user_answers) < _HARD * early_right(base.control):
        text = f"{figures} {_none_recovers(experiment)}"
        advice = "Train or choose a drafter for this kind of text, or verify fewer drafts."
        return Finding("hard-text", "note", text, f"{advice} {_UNKNOWN_BEST}", bars=bars)
    advice = (
        f"A probe of more prompts would show smaller effects of these settings. {_UNKNOWN_BEST}"
    )
    return Finding("probe", "note", f"{none_helps} {figures}", advice, bars=bars)


def _cannot_tell(base: Trial, measured: str) -> Finding:
    """The finding when the control prompts can neither clear the drafter nor condemn it."""
    if base.control:
        why = (
            "The drafter does well on your text, and poorly on the probe's own prompts. They are "
            "arithmetic, which it may never have been trained on."
        )
        reason = (
            "The drafter does well on your text, but not on the probe's arithmetic. It may be "
            "trained for other text, or damaged."
        )
    else:
        why = _NO_CONTROL
        reason = (
            "No setting that was tried clearly helps. But the probe cannot tell whether the "
            "drafter is healthy, since this target gives no usable answer to its easy prompts."
        )
    advice = f"To tell whether it is healthy, {_COMPARE}"
    return Finding(
        "no-control", "note", f"{why} {measured}", advice, bars=_bars(base), reason=reason
    )


def _figures(trial: Trial, scored: str) -> str:
    """The sentence that gives a trial's tokens a step, on the texts that it has."""
    if not trial.control:
        return f"A step gives {length(trial.user_answers):.2f} tokens on {scored}."
    on_control = f"A step gives {length(trial.control):.2f} tokens on {_CONTROL}"
    if not trial.user_answers:
        return f"{on_control}. {_NO_ANSWER}"
    return f"{on_control}, and {length(trial.user_answers):.2f} on {scored}."


def _bars(trial: Trial) -> tuple[tuple[str, float], ...]:
    texts = {"on the easy prompts": trial.control, "on your text": trial.user_answers}
    return tuple(
        (f"{_EARLY}, {name}", early_right(scores)) for name, scores in texts.items() if scores
    )


def _tried(experiment: Experiment) -> str:
    return in_a_sentence(
        f"{setting} ({values} values)" if values > 1 else setting
        for setting, values in experiment.tried.items()
    )


def _none_recovers(experiment: Experiment) -> str:
    text = f"These settings were tried, and none mends it: {_tried(experiment)}."
    best = experiment.best
    if best and rise(experiment.baseline, best) > _GREAT_RISE:
        text += (
            f" It does best with {_words(best)}: {length(best.control):.2f} tokens a step on "
            f"{_CONTROL}."
        )
    return text


def _words(trial: Trial) -> str:
    return " and ".join(change.words for change in trial.changes)


def _wrong_setting(before: Trial, after: Trial, scored: str, promise: Promise | None) -> Finding:
    """The finding that blames a trial's changes. It has a fix only if no value has rivals."""
    fix = fix_of(after)
    gains = []
    if promise:
        gains.append(_gain(promise.answers, promise.before, promise.after))
    elif after.user_answers:
        gains.append(_gain(scored, length(before.user_answers), length(after.user_answers)))
    if after.control:
        gains.append(_gain(_CONTROL, length(before.control), length(after.control)))
    sentences = [f"With {_words(after)}, the tokens a step go {', and '.join(gains)}."]
    if promise and promise.remarks:
        sentences.append(promise.remarks)
    if not after.user_answers:
        sentences.append(_NO_ANSWER)
    if not works(after):
        sentences.append("The probe could not confirm that this is the drafter's only fault.")

    tied = next((change for change in after.changes if change.rivals), None)
    if tied:
        advice = (
            f"The drafter does as well with {in_a_sentence(tied.rivals[:2], 'or')}, so the probe "
            f"cannot name the right {tied.setting}. Look up what it was trained with, and use that "
            "value here: "
        )
        reason = (
            f"The drafter recovers with another value for the {tied.setting}, but several values "
            "do equally well."
        )
    else:
        advice = _how_to_mend(after) + " To apply it and compare: "
        reason = f"With {_words(after)}, the tokens a step go {gains[0]}."
    replay = promise.replay if promise else ReplayWith(fix, is_fix=True)
    return Finding(
        after.changes[0].code,
        "warning",
        " ".join(sentences),
        Advice(advice, replace(replay, is_fix=not tied)),
        bars=(
            (f"{_EARLY}, as it is", early_right(all_scores(before))),
            (f"{_EARLY}, with the change", early_right(all_scores(after))),
        ),
        fix=None if tied else fix,
        own_title="The probe found a wrong setting",
        reason=reason,
    )


def _gain(text: str, before: float, after: float) -> str:
    return f"from {before:.2f} to {after:.2f} on {text}"


def _how_to_mend(trial: Trial) -> Advice:
    """The sentence that says which options to set, and whether the config is wrong too."""
    sentence = "Use " + with_values(fix_of(trial))
    # A change of the setting "overrides" only goes back to what the config says.
    if any(change.overrides and change.setting != "overrides" for change in trial.changes):
        sentence += ", and correct the drafter's config.json"
    return sentence + "."
