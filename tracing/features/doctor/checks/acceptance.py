"""Checks on how acceptance is spread over the text and the slots."""

from collections.abc import Iterator, Sequence

import pandas as pd

from dflash2.advice import Advice, Use
from tracing.features.doctor.finding import ENOUGH, Evidence, Finding, steps_in
from tracing.format.trace import Run
from tracing.mentions import (
    EXACT_WHATIF,
)
from tracing.stats import hindsight as whatif
from tracing.stats.breakdown import reached_slots
from tracing.stats.intervals import z_score
from tracing.stats.speed_caveat import speed_caveat

_CLEAR = 3.0  # standard errors


def far_lower(low: pd.Series, high: pd.Series, share: float) -> bool:
    """Whether one mean is below `share` of the other, and by more than chance."""
    if min(len(low), len(high)) < ENOUGH or low.mean() >= share * high.mean():
        return False
    error = (low.var() / len(low) + high.var() / len(high)) ** 0.5
    return bool(high.mean() - low.mean() > _CLEAR * error)


def _accepting(*groups: tuple[str, pd.Series]) -> tuple[tuple[str, float], ...]:
    return tuple((f"{name}: steps that accept a draft", (x > 0).mean()) for name, x in groups)


def selector(evidence: Evidence) -> Iterator[Finding]:
    steps = whatif.with_and_without_selector(evidence.traces)
    if steps.empty:
        return
    text = (
        f"On the same text, in hindsight, a step gives {steps.on.mean():.2f} tokens with the "
        f"selector and {steps.off.mean():.2f} without."
    )
    if len(steps) >= ENOUGH and z_score(steps.on - steps.off) < -_CLEAR:
        advice: str = Advice(
            "The selector's tensors may not belong to this backbone, or its two codebooks may be "
            "swapped. Fetch the drafter again, and meanwhile use ",
            Use("selector", False),
            ".",
        )
        worse = whatif.hindsight_lengths(evidence.traces).loc[steps.index[steps.on < steps.off]]
        yield Finding("selector-harms", "warning", text, advice, where=steps_in(worse))
    else:
        advice = "A metric that reads the unary argmax sees only the second figure."
        yield Finding("selector-gain", "note", text, advice)


def window_of(run: Run) -> int | None:
    """The checkpoint's sliding window, whether or not it was in force."""
    settings = run.drafter_settings | run.checkpoint_settings
    window = settings.get("sliding_window")
    slides = "sliding_attention" in str(settings.get("layer_types"))
    return window if slides and isinstance(window, int) else None


def collapse(evidence: Evidence) -> Iterator[Finding]:
    steps = evidence.steps
    windows = [window for run in evidence.runs if (window := window_of(run))]
    for cut in [*windows[:1], *(512 << doubling for doubling in range(12))]:
        before, after = steps.accepted[steps.position < cut], steps.accepted[steps.position >= cut]
        if far_lower(after, before, 0.3):
            place = f"{cut:,}, the drafter's window" if cut in windows else f"{cut:,}"
            yield Finding(
                "position-collapse",
                "warning",
                f"A step accepts {before.mean():.2f} drafts before position {place}, and "
                f"{after.mean():.2f} from there on.",
                "Check that sliding layers really slide (use_sliding_window, layer_types), and "
                "that the drafter was trained on contexts this long.",
                _accepting(("Before", before), ("From there on", after)),
                steps_in(steps[steps.position >= cut]),
            )
            return


def thinking_mode(evidence: Evidence) -> Iterator[Finding]:
    steps = evidence.steps
    inside, outside = steps.accepted[steps.thinking], steps.accepted[~steps.thinking]
    switched = [one for one in evidence.headers if "enable_thinking" in one.template_args]
    advice = Advice(
        "A drafter does best in the mode it was trained in. Run the prompt with ",
        Use("reasoning"),
        " on and off, and compare.",
    )
    if far_lower(inside, outside, 0.5) or far_lower(outside, inside, 0.5):
        text = (
            f"A step accepts {inside.mean():.2f} drafts inside a think block and "
            f"{outside.mean():.2f} outside."
        )
        bars = _accepting(("Inside", inside), ("Outside", outside))
        weak = steps[steps.thinking == (inside.mean() < outside.mean())]
        yield Finding("thinking-mode", "warning", text, advice, bars, steps_in(weak))
    elif len(steps) and (len(inside) or switched):
        ending = (switched or evidence.headers)[0].prompt_end
        text = (
            f"{len(inside)} of {len(steps)} steps are in a think block. The prompt ends {ending!r}."
        )
        yield Finding("thinking-mode", "note", text, advice)


def language(evidence: Evidence) -> Iterator[Finding]:
    reached = reached_slots(evidence.traces)
    foreign, known = reached.kind == "other script", reached.kind.notna()
    other, rest = (reached.accepted[mask].astype(float) for mask in (foreign, known & ~foreign))
    text = f"{other.mean():.0%} of {len(other)} drafts of non-Latin text were accepted"
    advice = (
        "A drafter is weak in a language it never saw. Compare with English prompts, and train "
        "or choose one for this language."
    )
    if far_lower(other, rest, 0.6):
        bars = (("Non-Latin drafts accepted", other.mean()), ("Other drafts accepted", rest.mean()))
        text += f", against {rest.mean():.0%} of the rest."
        yield Finding("language", "warning", text, advice, bars, steps_in(reached[foreign]))
    elif len(other) >= max(ENOUGH, len(rest)):
        yield Finding("language", "note", f"{text}; most of the answer is such text.", advice)


def first_late_slot(survival: Sequence[float]) -> int | None:
    """From which slot drafts hardly ever survive, if the first slot's do."""
    if not (survival and survival[-1] < 0.05 <= survival[0]):
        return None
    return next(slot for slot, rate in enumerate(survival) if rate < 0.05)


def late_slots(evidence: Evidence) -> Iterator[Finding]:
    blocks, survival = whatif.blocks(evidence.traces), evidence.summary.survival
    advice = Advice(
        "Fewer drafts may be faster. ", EXACT_WHATIF, " gives the steps and the speed of each."
    )
    if "speed-up" in blocks and len(blocks):
        best, full = blocks.iloc[int(blocks["speed-up"].argmax())], blocks.iloc[-1]
        if best["speed-up"] > 1.03 * full["speed-up"]:
            text = (
                f"The estimated speed-up is {best['speed-up']:.2f} with {best.drafts:.0f} drafts a "
                f"step, and {full['speed-up']:.2f} with {full.drafts:.0f}."
            )
            caveat = speed_caveat(run.engine for run in evidence.runs)
            yield Finding(
                "late-slots", "note", text, Advice("Try a lower ", Use("block_size"), f". {caveat}")
            )
    elif len(evidence.steps) >= ENOUGH and (first := first_late_slot(survival)) is not None:
        text = f"From slot {first} on, a draft survives in under 5% of steps."
        yield Finding("late-slots", "note", text, advice)


def two_definitions(evidence: Evidence) -> Iterator[Finding]:
    summary = evidence.summary
    pooled, each = summary.acceptance_length, summary.acceptance_length_per_request
    if pooled and each and abs(each / pooled - 1) > 0.02:
        yield Finding(
            "two-definitions",
            "note",
            f"The acceptance length is {pooled:.2f} pooled over steps and {each:.2f} as a mean per "
            "request.",
            "Compare like with like: vLLM logs the pooled figure; the authors publish the other.",
        )


def looping(evidence: Evidence) -> Iterator[Finding]:
    if count := evidence.summary.looping:
        yield Finding(
            "target-loops",
            "note",
            f"The target repeats itself to the end in {count} of {len(evidence.traces)} answers.",
            "Loops flatter any drafter. Judge it on answers that do not loop.",
        )


CHECKS = (selector, collapse, thinking_mode, language, late_slots, two_definitions, looping)
