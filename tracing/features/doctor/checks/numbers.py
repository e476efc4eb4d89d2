"""Checks on the recorded numbers themselves."""

from collections.abc import Iterator

from dflash2.advice import Advice, Use
from tracing.features.doctor.finding import Evidence, Finding, steps_in
from tracing.mentions import (
    CHECK,
    PROBE,
)
from tracing.runs.tables.reduce import NEAR_TIE

_RARELY = 0.3


def non_finite(evidence: Evidence) -> Iterator[Finding]:
    steps = evidence.traces.steps("overflowed", "target_nans")
    if len(broken := steps["trace"][steps.overflowed]):
        drafter = evidence.runs[broken.iloc[0]].drafter
        yield Finding(
            "non-finite",
            "error",
            f"The drafter's scores are NaN or infinite in {len(broken)} of {len(steps)} steps, so "
            f"its candidates there mean nothing. It ran in {drafter and drafter.dtype}.",
            Advice(
                "Drafters overflow in float16: use ",
                Use("dtype", "bfloat16"),
                " or float32. If that does not help, its weights are damaged; fetch them again.",
            ),
            where=steps_in(steps[steps.overflowed]),
        )
    if count := steps.target_nans.sum():
        yield Finding(
            "non-finite",
            "error",
            f"The target's logits are NaN at {count} positions, so the text cannot be trusted.",
            "Run the target in bfloat16 or float32.",
            where=steps_in(steps[steps.target_nans > 0]),
        )


def weak_candidates(evidence: Evidence) -> Iterator[Finding]:
    recall, steps = evidence.first_slot_recall, evidence.trained(evidence.steps)
    if recall is not None and recall < _RARELY:
        seen = f"Even in slot 0 the right token is a candidate in only {recall:.0%} of steps."
    elif recall is None and len(steps) >= 40 and (steps.accepted > 0).mean() < 0.05:
        seen = f"Only {(steps.accepted > 0).sum()} of {len(steps)} steps accepted any draft."
    else:
        return
    advice = (
        "The backbone is not reading this text. Check that the drafter was trained for this "
        "target, context length and language."
    )
    yield Finding(
        "weak-candidates",
        "warning",
        seen,
        Advice(f"{advice} Run ", PROBE, " to try likely fixes."),
        where=steps_in(steps[steps.accepted == 0]),
        after_probe=advice,
    )


def precision(evidence: Evidence) -> Iterator[Finding]:
    recall = evidence.first_slot_recall
    poor = recall < 0.5 if recall is not None else evidence.accepts_little
    for run in (run for run in evidence.runs if run.drafter):
        assert run.drafter is not None
        cache = str(run.engine_args.get("kv_cache_dtype", "auto"))
        low = [f"runs in {run.drafter.dtype}"] * (
            run.drafter.dtype not in (None, "float32", "bfloat16")
        )
        low += [f"is quantised ({run.drafter.quantization})"] * bool(run.drafter.quantization)
        low += [f"has its cache in {cache}"] * (cache not in ("auto", "bfloat16", "float32"))
        if low:
            seen = (
                ""
                if recall is None
                else f" In slot 0 the right token is a candidate in {recall:.0%} of steps."
            )
            yield Finding(
                "low-precision",
                "warning" if poor else "note",
                f"The drafter {' and '.join(low)}.{seen}",
                Advice(
                    "Drafters suffer from low precision far more than targets. Replay with ",
                    Use("drafter_dtype", "bfloat16"),
                    " or float32, and compare.",
                ),
            )


def losslessness(evidence: Evidence) -> Iterator[Finding]:
    steps = evidence.traces.steps("impossible", "near_ties")
    generated = [number for number, header in enumerate(evidence.headers) if header.kind == "run"]
    impossible, ties = steps.impossible[steps["trace"].isin(generated)].sum(), steps.near_ties.sum()
    if impossible:
        yield Finding(
            "not-lossless",
            "error",
            f"{impossible} committed tokens have probability 0 under the target's own figures.",
            Advice(
                "The engine's verify is wrong, or it changes the logits after they were recorded. "
                "Run ",
                CHECK,
                " for the first divergence and its margin.",
            ),
            where=steps_in(steps[(steps.impossible > 0) & steps["trace"].isin(generated)]),
        )
    if ties:
        yield Finding(
            "near-ties",
            "note",
            f"At {ties} output tokens the target's top two logits lie within {NEAR_TIE}.",
            Advice(
                "In 16-bit precision such ties fall either way, so the text may differ from plain "
                "decoding with nothing wrong. ",
                CHECK,
                " tells a tie from a mismatch.",
            ),
            where=steps_in(steps[steps.near_ties > 0]),
        )


def cut_short(evidence: Evidence) -> Iterator[Finding]:
    for header in evidence.headers:
        if header.status == "failed":
            yield Finding(
                "run-failed",
                "error",
                f"A run failed after {header.steps} steps: {header.run.error}",
                "The steps before the failure are sound. Mend the cause and run it again.",
            )


CHECKS = (non_finite, weak_candidates, precision, losslessness, cut_short)
