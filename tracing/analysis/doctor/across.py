"""Checks on a set as a whole, and between two of its traces."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations

from tracing.analysis.compare import compare, differing_settings
from tracing.analysis.doctor.acceptance import far_lower
from tracing.analysis.doctor.finding import Evidence, Finding
from tracing.analysis.pooling import skipped_notes, unlike
from tracing.format.trace import Run
from tracing.tables.trace_set import TraceSet

# Two engines round differently; these are the most that rounding has been allowed to explain.
_LOGIT_TOLERANCE = {"float32": 0.02}
_LOGIT_TOLERANCE_16_BIT = 1.0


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
                        "Pin it with --revision or --drafter-revision, and compare by replay.",
                    )


def prefix_cache(evidence: Evidence) -> Iterator[Finding]:
    """A greedy run of one prompt should accept the same drafts, cold or warm."""
    headers, groups = evidence.headers, defaultdict(list)
    for number, header in enumerate(headers):
        if header.kind == "run" and header.steps:
            groups[header.prompt].append(number)
    advice = "Trace the prompt cold and warm, or with --engine-arg enable_prefix_caching=false."
    warned = False
    for pair in (pair for group in groups.values() for pair in combinations(group[:8], 2)):
        cold, warm = sorted(pair, key=lambda number: headers[number].run.cached_tokens or 0)
        if not (cached := headers[warm].run.cached_tokens):
            continue
        if differing_settings(headers[cold], headers[warm]).keys() - {"cached_tokens", "seed"}:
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
        if source is not None and _same_drafter_elsewhere(runs[source], runs[replay]):
            yield cross_check(evidence.traces.only([source]), evidence.traces.only([replay]))


def _same_drafter_elsewhere(a: Run, b: Run) -> bool:
    names = [run.drafter and (run.drafter.hash, run.slots) for run in (a, b)]
    same = names[0] == names[1] and not b.checkpoint_settings.keys() - a.checkpoint_settings
    return same and a.engine != b.engine


def cross_check(source: TraceSet, replay: TraceSet) -> Finding:
    """Do an engine's drafts agree with the PyTorch engine's on the same text? One trace a side."""
    result, run = compare(source, replay), source.headers[0].run
    tolerance = _LOGIT_TOLERANCE.get(run.dtype, _LOGIT_TOLERANCE_16_BIT)
    sampled = run.sampling.temperature > 0 and run.draft_sampling == "probabilistic"
    diverging = [] if sampled else result.divergences  # a sampled path leaves a greedy one anyway
    real = [p for p in diverging if p.margin_b is None or abs(p.margin_b) > tolerance]
    gap, text = result.largest_logit_gap, f"{run.engine} and {replay.headers[0].run.engine} "
    if first := next(iter(real or diverging), None):
        by = "" if first.margin_b is None else f", by {first.margin_b:g} in score"
        text += (
            f"diverge in step {first.step}, slot {first.slot}: {first.a!r} against {first.b!r}{by}."
        )
    else:
        text += (
            "were compared by their logits." if sampled else "draft the same path in every step."
        )
    if gap is not None:
        text += f" Their unary logits differ by {gap:g} at most."
    # In 16 bits a rare token just outside the top K can win, so a few such steps are allowed.
    allowed = 0 if run.dtype == "float32" else source.headers[0].steps // 20
    if len(real) > allowed or (gap is not None and not gap <= tolerance):
        advice = (
            "The same weights draft differently there. Report both traces to the engine's makers."
        )
        return Finding("engine-differs", "warning", text, advice)
    return Finding("engines-agree", "note", text, "The engine drafts as the reference loop does.")


def whole_set(evidence: Evidence) -> Iterator[Finding]:
    for text in skipped_notes(evidence.traces):
        advice = "It was not checked, and counts in no figure. Copy or record it again."
        yield Finding("damaged-trace", "warning", text, advice)
    if text := unlike(evidence.traces):
        advice = "A figure for the whole set describes none of them. Use `compare` on two runs."
        yield Finding("unlike-runs", "warning", text, advice)


CHECKS = (whole_set, other_weights, prefix_cache, engines)
