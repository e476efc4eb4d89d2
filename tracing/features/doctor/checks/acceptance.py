"""Checks on how acceptance is spread over the text and the slots."""

from collections.abc import Iterator, Sequence

import pandas as pd

from dflash2.advice import Advice, Use
from dflash2.english import counted, quoted
from tracing.features.doctor.finding import ENOUGH, Evidence, Finding, steps_in
from tracing.format.trace import Run
from tracing.mentions import EXACT_WHATIF
from tracing.runs.methods import drafts_a_block
from tracing.stats import hindsight
from tracing.stats.drafts import by_kind, placed
from tracing.stats.intervals import z_score
from tracing.stats.speed_caveat import speed_caveat

_CLEAR = 3.0  # standard errors
# Acceptance in one part of the text gets a warning if it is below this share of that in the rest.
_COLLAPSED_SHARE = 0.3
_THINKING_SHARE = 0.5
OTHER_TEXT_SHARE = 0.6  # as in another language
_CUTS = [512 * 2**doubling for doubling in range(12)]  # positions at which to look for a collapse
_HARDLY_SURVIVES = 0.05
_CLEARLY_FASTER = 1.03  # times the speed-up with every draft verified
_LEAST_GAIN = 1.03  # times the tokens a step without the selector
_DEFINITIONS_DIFFER = 0.02  # of the pooled acceptance length


def far_lower(low: pd.Series, high: pd.Series, share: float) -> bool:
    """Whether one mean is below `share` of the other, and by more than chance."""
    if min(len(low), len(high)) < ENOUGH or low.mean() >= share * high.mean():
        return False
    error = (low.var() / len(low) + high.var() / len(high)) ** 0.5
    return bool(high.mean() - low.mean() > _CLEAR * error)


def _accepting(*groups: tuple[str, pd.Series]) -> tuple[tuple[str, float], ...]:
    """A finding's bars, from each group's name and the drafts that its steps accepted."""
    return tuple(
        (f"Steps that accept a draft, {name}", (accepted > 0).mean()) for name, accepted in groups
    )


def selector(evidence: Evidence) -> Iterator[Finding]:
    """Say what the selector gains in hindsight, or warn if it clearly loses."""
    steps = hindsight.with_and_without_selector(evidence.traces)
    if steps.empty:
        return
    text = (
        f"On this text a step gives about {steps.on.mean():.2f} tokens with the selector, and "
        f"{steps.off.mean():.2f} without it. Both are estimates from the recorded candidates."
    )
    if len(steps) >= ENOUGH and z_score(steps.on - steps.off) < -_CLEAR:
        advice: str = Advice(
            "The selector's weights may be from another drafter, or its two codebooks may be "
            "swapped. Fetch the drafter again, and meanwhile use ",
            Use("selector", False),
            ".",
        )
        worse = hindsight.hindsight_lengths(evidence.traces).loc[steps.index[steps.on < steps.off]]
        yield Finding("selector-harms", "warning", text, advice, where=steps_in(worse))
    else:
        advice = "A tool that takes each slot's first candidate measures only the second figure."
        gains = steps.on.mean() > _LEAST_GAIN * steps.off.mean()
        yield Finding("selector-gain", "note", text, advice, quiet=not gains)


def window_of(run: Run) -> int | None:
    """The checkpoint's sliding window, whether or not it was in force."""
    settings = run.drafter_settings | run.checkpoint_settings
    window = settings.get("sliding_window")
    slides = "sliding_attention" in str(settings.get("layer_types"))
    return window if slides and isinstance(window, int) else None


def collapse(evidence: Evidence) -> Iterator[Finding]:
    """Warn of the first position found from which acceptance is far lower than before it."""
    steps = evidence.trained(evidence.steps)
    windows = [window for window in map(window_of, evidence.runs) if window]
    advice = "Check that the drafter was trained on contexts this long."
    if any(map(drafts_a_block, evidence.runs)):
        advice += (
            " Check too that its sliding window is in use: see use_sliding_window and layer_types "
            "in its config."
        )
    for cut in windows[:1] + _CUTS:
        before = steps.accepted[steps.position < cut]
        after = steps.accepted[steps.position >= cut]
        if far_lower(after, before, _COLLAPSED_SHARE):
            place = f"{cut:,} (the drafter's sliding window)" if cut in windows else f"{cut:,}"
            yield Finding(
                "position-collapse",
                "warning",
                f"A step accepts {before.mean():.2f} drafts on average before token {place}, and "
                f"{after.mean():.2f} from there on.",
                advice,
                _accepting((f"before token {cut:,}", before), ("from there on", after)),
                steps_in(steps[steps.position >= cut]),
            )
            return


def thinking_mode(evidence: Evidence) -> Iterator[Finding]:
    """Warn if acceptance differs greatly in and out of think blocks, or else note the mode."""
    steps = evidence.trained(evidence.steps)
    inside = steps.accepted[steps.thinking]
    outside = steps.accepted[~steps.thinking]
    switched = [header for header in evidence.headers if "enable_thinking" in header.template_args]
    advice = Advice(
        "A drafter does best in the mode it was trained in. Run the prompt with ",
        Use("reasoning"),
        " on and off, and compare.",
    )
    if far_lower(inside, outside, _THINKING_SHARE) or far_lower(outside, inside, _THINKING_SHARE):
        text = (
            f"A step accepts {inside.mean():.2f} drafts on average inside a think block, and "
            f"{outside.mean():.2f} outside."
        )
        bars = _accepting(("while thinking", inside), ("otherwise", outside))
        weak = steps[steps.thinking == (inside.mean() < outside.mean())]
        yield Finding("thinking-mode", "warning", text, advice, bars, steps_in(weak))
    elif len(steps) and (len(inside) or switched):
        header = (switched or evidence.headers)[0]
        text = (
            f"The target was inside a think block in {len(inside):,} of "
            f"{counted(len(steps), 'step')}."
        )
        if not header.redaction:
            text += f" The prompt ends with {quoted(header.prompt_end)}."
        yield Finding("thinking-mode", "note", text, advice)


def language(evidence: Evidence) -> Iterator[Finding]:
    """Warn if non-Latin text is accepted far less than the rest, or note that most text is so."""
    reached = evidence.trained(by_kind(evidence.traces))
    if len(evidence.headers) > 1:
        reached = evidence.without_loops(reached)  # or one loop would speak for the whole set
    is_non_latin = reached.kind == "other script"
    non_latin = reached.accepted[is_non_latin].astype(float)
    rest = reached.accepted[~is_non_latin].astype(float)
    text = (
        f"In text of non-Latin scripts, {non_latin.mean():.0%} of {len(non_latin):,} drafts were "
        "accepted"
    )
    advice = (
        "A drafter is weak in a language that it was not trained on. Compare with English prompts, "
        "and train or choose a drafter for this language."
    )
    if far_lower(non_latin, rest, OTHER_TEXT_SHARE):
        bars = (
            ("Drafts accepted, non-Latin text", non_latin.mean()),
            ("Drafts accepted, other text", rest.mean()),
        )
        text += f", against {rest.mean():.0%} in other text."
        where = steps_in(placed(reached[is_non_latin]))
        yield Finding("language", "warning", text, advice, bars, where)
    elif len(non_latin) >= max(ENOUGH, len(rest)):
        yield Finding("language", "note", f"{text}.", advice)


def first_late_slot(survival: Sequence[float]) -> int | None:
    """The slot from which drafts hardly ever survive, provided that the first slot's do."""
    if not (survival and survival[-1] < _HARDLY_SURVIVES <= survival[0]):
        return None
    return next(slot for slot, rate in enumerate(survival) if rate < _HARDLY_SURVIVES)


def late_slots(evidence: Evidence) -> Iterator[Finding]:
    """Note if verifying fewer drafts may be faster: by the calibrated speeds, or else by survival.

    Both cut the recorded drafts short. They say nothing of a smaller block, which drafts otherwise.
    """
    by_drafts = hindsight.blocks(evidence.traces)
    if "speed-up" in by_drafts and len(by_drafts):
        best = by_drafts.iloc[int(by_drafts["speed-up"].argmax())]
        full = by_drafts.iloc[-1]
        if best["speed-up"] > _CLEARLY_FASTER * full["speed-up"]:
            text = (
                f"The estimated speed is {best['speed-up']:.2f}× that with no drafter if a step "
                f"verifies only {counted(int(best.drafts), 'draft')}, and {full['speed-up']:.2f}× "
                f"if it verifies all {full.drafts:.0f}."
            )
            caveat = speed_caveat(run.engine for run in evidence.runs)
            advice = Advice("Try ", Use("verify", int(best.drafts)), f". {caveat}")
            yield Finding("late-slots", "note", text, advice)
        return
    first = first_late_slot(evidence.summary.survival)
    if len(evidence.steps) >= ENOUGH and first is not None:
        text = f"The drafts from slot {first} on are accepted in under 5% of the steps."
        advice = Advice("Those drafts take time to verify, and add few tokens.")
        if evidence.can_draft_again:
            advice += Advice(" To find the fastest number of drafts, use ", EXACT_WHATIF, ".")
        yield Finding("late-slots", "note", text, advice)


def two_definitions(evidence: Evidence) -> Iterator[Finding]:
    """Note if the acceptance length depends on how it is averaged."""
    summary = evidence.summary
    pooled = summary.acceptance_length
    per_request = summary.acceptance_length_per_request
    if pooled and per_request and abs(per_request / pooled - 1) > _DEFINITIONS_DIFFER:
        yield Finding(
            "two-definitions",
            "note",
            f"A step gives {pooled:.2f} tokens if all steps are pooled, and {per_request:.2f} as a "
            "mean per request.",
            "Compare like with like: vLLM logs the first figure, and DFlash2's authors publish the "
            "second.",
            quiet=True,
        )


def looping(evidence: Evidence) -> Iterator[Finding]:
    """Note the answers that end by repeating themselves."""
    if count := evidence.summary.looping:
        answers = len(evidence.traces)
        where = "this answer" if answers == 1 else f"{count:,} of the {answers:,} answers"
        yield Finding(
            "target-loops",
            "note",
            f"The target loops in {where}.",
            "A loop is easy to guess, so it makes any drafter look good. Judge drafting on "
            "answers that do not loop.",
            quiet=evidence.steps.empty,
        )


CHECKS = (selector, collapse, thinking_mode, language, late_slots, two_definitions, looping)
