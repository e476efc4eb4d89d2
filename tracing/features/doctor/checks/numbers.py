"""Checks on the recorded numbers themselves."""

from collections.abc import Iterator

from dflash2.advice import Advice, Use
from dflash2.english import counted, in_a_sentence
from tracing.features.doctor.finding import Evidence, Finding, steps_in
from tracing.format.trace import Run
from tracing.mentions import CHECK, PROBE
from tracing.runs.tables.reduce import NEAR_TIE

# Shares of steps that have the right token among slot 0's candidates.
_WEAK_RECALL = 0.3
_POOR_RECALL = 0.5
# If the recall is unknown, candidates are weak when hardly any of many steps accept a draft.
_MANY_STEPS = 40
_HARDLY_ANY = 0.05
_INT8_ROUNDING = (
    " In 8 bits, bitsandbytes' rounding also depends on which tokens share a pass. So the answer "
    "can differ from the one with no drafter, and a replay or a what-if only comes close to a run."
)


def non_finite(evidence: Evidence) -> Iterator[Finding]:
    """Report NaN or infinite values in the drafter's scores, and NaN in the target's logits."""
    steps = evidence.traces.steps("overflowed", "target_nans")
    broken = steps[steps.overflowed]
    broken = broken.drop(evidence.of_own_methods(broken).index)  # `own_method.py` reports those
    if len(broken):
        drafter = evidence.runs[broken["trace"].iloc[0]].drafter
        ran_in = f" It ran in {drafter.dtype}." if drafter and drafter.dtype else ""
        yield Finding(
            "non-finite",
            "error",
            f"The drafter's scores are NaN or infinite in {len(broken):,} of "
            f"{counted(len(steps), 'step')}, so its candidates there mean nothing.{ran_in}",
            Advice(
                "Drafters overflow in float16: use ",
                Use("dtype", "bfloat16"),
                " or float32. If that does not help, its weights are damaged; fetch them again.",
            ),
            where=steps_in(broken),
        )
    if count := steps.target_nans.sum():
        yield Finding(
            "non-finite",
            "error",
            f"The target's logits are NaN at {counted(count, 'position')}, so the answer cannot be "
            "trusted.",
            "Run the target in bfloat16 or float32.",
            where=steps_in(steps[steps.target_nans > 0]),
        )


def weak_candidates(evidence: Evidence) -> Iterator[Finding]:
    """Warn if the right token is seldom even a candidate."""
    recall = evidence.first_slot_recall
    steps = evidence.trained(evidence.steps)
    if recall is not None and recall < _WEAK_RECALL:
        text = (
            f"Even in the first slot, the right token is among the candidates in only {recall:.0%} "
            "of the steps."
        )
    elif recall is None and len(steps) >= _MANY_STEPS and (steps.accepted > 0).mean() < _HARDLY_ANY:
        text = f"A draft was accepted in {(steps.accepted > 0).sum():,} of {len(steps):,} steps."
    else:
        return
    checks = "Check that the drafter was trained for this target, context length and language."
    advice = checks
    if evidence.can_probe:
        advice = Advice(f"{checks} To look for a wrong setting, use ", PROBE, ".")
    where = steps_in(steps[steps.accepted == 0])
    yield Finding("weak-candidates", "warning", text, advice, where=where, after_probe=checks)


def precision(evidence: Evidence) -> Iterator[Finding]:
    """Report a drafter in low precision, with a warning if it also does poorly."""
    recall = evidence.first_slot_recall
    poor = recall < _POOR_RECALL if recall is not None else evidence.accepts_little
    for run in evidence.runs:
        phrases = _low_precision_phrases(run)
        if not phrases:
            continue
        text = f"The drafter {in_a_sentence(phrases)}."
        if recall is not None:
            text += (
                f" In the first slot, the right token is among the candidates in {recall:.0%} of "
                "the steps."
            )
        advice = Advice(
            "Run the same prompts with ",
            Use("drafter_dtype", "bfloat16"),
            " or float32, and compare. Drafters suffer from low precision far more than targets.",
        )
        yield Finding("low-precision", "warning" if poor else "note", text, advice)


def _low_precision_phrases(run: Run) -> list[str]:
    """Each way in which the run's drafter has low precision, worded to follow "The drafter"."""
    if not (run.drafter and run.has_weights):
        return []
    phrases = []
    if run.drafter.dtype not in (None, "float32", "bfloat16"):
        phrases.append(f"runs in {run.drafter.dtype}")
    if run.drafter.quantization:
        phrases.append(f"is quantised ({run.drafter.quantization})")
    cache = str(run.engine_args.get("kv_cache_dtype", "auto"))
    if cache not in ("auto", "bfloat16", "float32"):
        phrases.append(f"has its cache in {cache}")
    return phrases


def quantized_target(evidence: Evidence) -> Iterator[Finding]:
    """Note a quantised target. That costs some acceptance, but is no fault of the drafter's."""
    for run in evidence.runs:
        if not (run.target.quantization and run.drafts_blocks):
            continue
        assert run.drafter is not None
        text = f"The target is quantised ({run.target.quantization_name})"
        text += ", and so is the drafter." if run.drafter.quantization else "; the drafter is not."
        text += (
            " Fewer drafts may be accepted, if the drafter was trained on the full-precision "
            "target."
        )
        if run.target.quantization_format == "int8":
            text += _INT8_ROUNDING
        advice = (
            "To see how many, trace the same prompts with the full-precision target, and compare."
        )
        yield Finding("quantized-target", "note", text, advice)


def losslessness(evidence: Evidence) -> Iterator[Finding]:
    """Report committed tokens that the target could not have chosen, and note near-ties."""
    steps = evidence.traces.steps("impossible", "near_ties")
    generated = [number for number, header in enumerate(evidence.headers) if header.kind == "run"]
    is_generated = steps["trace"].isin(generated)
    impossible = steps.impossible[is_generated].sum()
    ties = steps.near_ties.sum()
    has_text = not evidence.traces.has_redacted()
    if impossible:
        advice = (
            "The engine verifies drafts wrongly, or it changes the logits after they were recorded."
        )
        if has_text:
            advice += Advice(" To find the first wrong token, use ", CHECK, ".")
        yield Finding(
            "not-lossless",
            "error",
            f"The output has {counted(impossible, 'token')} to which the target itself gave a "
            "probability of 0.",
            advice,
            where=steps_in(steps[(steps.impossible > 0) & is_generated]),
        )
    if ties:
        advice = (
            "In 16-bit precision such a tie can fall either way. So the answer may differ from the "
            "one with no drafter, although nothing is wrong."
        )
        if has_text:
            advice += Advice(" To tell such a tie from a real difference, use ", CHECK, ".")
        yield Finding(
            "near-ties",
            "note",
            f"At {counted(ties, 'token')} of the output, the target's two best choices were nearly "
            f"tied: their logits are within {NEAR_TIE}.",
            advice,
            where=steps_in(steps[steps.near_ties > 0]),
        )


def cut_short(evidence: Evidence) -> Iterator[Finding]:
    """Report each run that failed before its end."""
    for header in evidence.headers:
        if header.status == "failed":
            yield Finding(
                "run-failed",
                "error",
                f"A run failed after {counted(header.steps, 'step')}: {header.run.error}",
                "The steps before the failure can be trusted. Mend the cause, and run it again.",
            )


CHECKS = (non_finite, weak_candidates, precision, quantized_target, losslessness, cut_short)
