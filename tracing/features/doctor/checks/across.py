"""Checks on a set as a whole, and between two of its traces."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations

from dflash2.advice import Advice, Use
from tracing.features.doctor.checks.acceptance import far_lower
from tracing.features.doctor.finding import Evidence, Finding
from tracing.mentions import (
    COMPARE,
)
from tracing.runs.sameness import same_but_for_the_prefix_cache, same_drafts_on_another_engine
from tracing.runs.tables.trace_set import TraceSet
from tracing.stats.comparison import compare_in_order
from tracing.stats.pooling import skipped_notes, unlike

# Two engines round differently; these are the most that rounding has been allowed to explain.
_LOGIT_TOLERANCE, _LOGIT_TOLERANCE_16_BIT = 0.02, 1.0


def other_weights(evidence: Evidence) -> Iterator[Finding]:
    for role in ("drafter", "target"):
        for field, size in (("hash", 12), ("revision", 10)):
            seen: dict[str, dict[str, None]] = defaultdict(dict)
            for model in (getattr(run, role) for run in evidence.runs):
                if model is not None and (value := getattr(model, field)):
                    seen[model.name][value] = None
            for name, values in seen.items():
                if len(values) > 1:
                    yield Finding(
                        "weights-differ",
                        "warning",
                        f"The {role} {name} is not the same in all these traces: its {field} is "
                        f"{' and '.join(value[:size] for value in values)}.",
                        Advice(
                            "Pin it with ",
                            Use("revision"),
                            " or ",
                            Use("drafter_revision"),
                            ", and compare by replay.",
                        ),
                    )


def prefix_cache(evidence: Evidence) -> Iterator[Finding]:
    """A greedy run of one prompt should accept the same drafts, cold or warm."""
    headers, groups = evidence.headers, defaultdict(list)
    for number, header in enumerate(headers):
        if header.kind == "run" and header.steps:
            groups[header.prompt].append(number)
    advice = Advice(
        "Trace the prompt cold and warm, or with ",
        Use("engine_args", {"enable_prefix_caching": False}),
        ".",
    )
    warned = False
    for pair in (pair for group in groups.values() for pair in combinations(group[:8], 2)):
        cold, warm = sorted(pair, key=lambda number: headers[number].run.cached_tokens or 0)
        if not (cached := headers[warm].run.cached_tokens):
            continue
        if not same_but_for_the_prefix_cache(headers[cold], headers[warm]):
            continue
        a, b = (evidence.traces.only([number]).steps("length").length for number in (cold, warm))
        if far_lower(b, a, 0.8):
            warned = True
            text = (
                f"One prompt gives {a.mean():.2f} tokens a step cold, and {b.mean():.2f} with "
                f"{cached} tokens taken from the prefix cache."
            )
            yield Finding("prefix-cache", "warning", text, "Turn prefix caching off in the engine.")
    if not warned and any(run.cached_tokens for run in evidence.runs):
        text = "The engine took part of a prompt from its prefix cache."
        yield Finding("prefix-cache", "note", text, advice)


def engines(evidence: Evidence) -> Iterator[Finding]:
    runs, numbered = evidence.runs, list(enumerate(evidence.headers))
    sources = {header.fingerprint: number for number, header in numbered if header.kind == "run"}
    for replay, header in numbered:
        source = sources.get(header.source or "") if header.kind == "replay" else None
        if source is not None and same_drafts_on_another_engine(runs[source], runs[replay]):
            yield cross_check(evidence.traces.only([source]), evidence.traces.only([replay]))


def between_engines(traces: TraceSet) -> list[Finding]:
    """The findings on each run that has a replay by another engine among these traces."""
    return list(engines(Evidence(traces)))


def cross_check(source: TraceSet, replay: TraceSet) -> Finding:
    """Do an engine's drafts agree with the PyTorch engine's on the same text? One trace a side."""
    run, here = source.headers[0].run, replay.headers[0].run
    text = f"{run.engine} and {here.engine} "
    broken = [int(side.steps("overflowed").overflowed.sum()) for side in (source, replay)]
    if any(broken):
        text += f"have scores that are not finite in {broken[0]} and {broken[1]} steps."
        return _undecided(text, "Settle non-finite first.") if all(broken) else _differs(text)
    result = compare_in_order(source, replay)
    exact = {x.dtype for x in (run, here, run.drafter, here.drafter) if x} <= {"float32", None}
    tolerance = _LOGIT_TOLERANCE if exact else _LOGIT_TOLERANCE_16_BIT
    sampled = run.samples_drafts
    gap, count = result.largest_logit_gap, result.compared_steps
    if not count or (sampled and gap is None):
        why = "the drafts were sampled, and no logits were recorded" if count else "no step drafted"
        advice = "Trace the prompt at temperature 0, and replay that."
        return _undecided(f"Nothing could be compared between {text.strip()}: {why}.", advice)
    diverging = [] if sampled else result.divergences  # a sampled path leaves a greedy one anyway
    real = [p for p in diverging if p.margin_b is None or abs(p.margin_b) > tolerance]
    if first := next(iter(real or diverging), None):
        by = "" if first.margin_b is None else f", by {first.margin_b:g} in score"
        text += (
            f"diverge in step {first.step}, slot {first.slot}: {first.a!r} against {first.b!r}{by}."
        )
    elif sampled:
        text += f"were compared in {count} steps by their unary logits alone, not by their paths."
    else:
        text += f"draft the same path in all {count} steps that were compared."
    text += (
        " No logits were compared."
        if gap is None
        else f" Their unary logits differ by {gap:g} at most."
    )
    # In 16 bits a rare token just outside the top K can win, so a few such steps are allowed.
    if len(real) > (0 if exact else count // 20) or (gap or 0) > tolerance:
        return _differs(text)
    return Finding(
        "engines-agree", "note", text, "In that, the engine drafts as the reference does."
    )


def _differs(text: str) -> Finding:
    advice = "The same weights draft differently there. Report both traces to the engine's makers."
    return Finding("engine-differs", "warning", text, advice)


def _undecided(text: str, advice: str) -> Finding:
    return Finding("cannot-tell", "note", text, advice)


def whole_set(evidence: Evidence) -> Iterator[Finding]:
    for text in skipped_notes(evidence.traces):
        advice = "It was not checked, and counts in no figure. Copy or record it again."
        yield Finding("damaged-trace", "warning", text, advice)
    if text := unlike(evidence.traces):
        advice = Advice(
            "A figure for the whole set describes none of them. Use ", COMPARE, " on two runs."
        )
        yield Finding("unlike-runs", "warning", text, advice)


CHECKS = (whole_set, other_weights, prefix_cache, engines)
