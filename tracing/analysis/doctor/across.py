"""Checks that need two traces."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations

from tracing.analysis.compare import compare, differing_settings
from tracing.analysis.doctor.finding import Evidence, Finding
from tracing.format.trace import Trace

# Two engines round differently; these are the most that rounding has been allowed to explain.
_LOGIT_TOLERANCE = {"float32": 0.02}
_LOGIT_TOLERANCE_16_BIT = 1.0


def other_weights(evidence: Evidence) -> Iterator[Finding]:
    for role in ("drafter", "target"):
        for field, size in (("hash", 12), ("revision", 10)):
            seen: dict[str, dict[str, None]] = defaultdict(dict)
            for model in (getattr(trace.run, role) for trace in evidence.traces):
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
    groups: dict[tuple[int, ...], list[Trace]] = defaultdict(list)
    for trace in evidence.traces:
        if trace.kind == "run" and trace.steps:
            groups[tuple(trace.prompt.token_ids)].append(trace)
    advice = "Trace the prompt cold and warm, or with --engine-arg enable_prefix_caching=false."
    warned = False
    for cold, warm in (pair for group in groups.values() for pair in combinations(group[:8], 2)):
        if (cold.run.cached_tokens or 0) > (warm.run.cached_tokens or 0):
            cold, warm = warm, cold
        if not warm.run.cached_tokens or differing_settings(cold, warm).keys() - {
            "cached_tokens",
            "seed",
        }:
            continue
        result = compare([cold], [warm])
        a, b = result.acceptance_length_a, result.acceptance_length_b
        if b < 0.8 * a and result.interval and result.interval[1] < 0:
            warned = True
            text = (
                f"One prompt gives {a:.2f} tokens a step cold, and {b:.2f} with "
                f"{warm.run.cached_tokens} tokens taken from the prefix cache."
            )
            yield Finding("prefix-cache", "warning", text, "Turn prefix caching off in the engine.")
    if not warned and any(trace.run.cached_tokens for trace in evidence.traces):
        text = "The engine took part of a prompt from its prefix cache."
        yield Finding("prefix-cache", "note", text, advice)


def engines(evidence: Evidence) -> Iterator[Finding]:
    replays = [trace for trace in evidence.traces if trace.kind == "replay"]
    sources = {t.fingerprint(): t for t in evidence.traces if replays and t.kind == "run"}
    for replay in replays:
        source = sources.get(replay.source or "")
        if source and source.run.engine != replay.run.engine and _same_drafter(source, replay):
            yield cross_check(source, replay)


def _same_drafter(a: Trace, b: Trace) -> bool:
    names = [trace.run.drafter and (trace.run.drafter.hash, trace.run.slots) for trace in (a, b)]
    return names[0] == names[1] and not b.run.checkpoint_settings.keys() - a.run.checkpoint_settings


def cross_check(source: Trace, replay: Trace) -> Finding:
    """Do an engine's drafts agree with the PyTorch engine's on the same text?"""
    result, run = compare([source], [replay]), source.run
    tolerance = _LOGIT_TOLERANCE.get(run.dtype, _LOGIT_TOLERANCE_16_BIT)
    sampled = run.sampling.temperature > 0 and run.draft_sampling == "probabilistic"
    partings = [] if sampled else result.partings  # a sampled path parts from a greedy one anyway
    real = [p for p in partings if p.margin_b is None or abs(p.margin_b) > tolerance]
    gap, text = result.largest_logit_gap, f"{run.engine} and {replay.run.engine} "
    if first := next(iter(real or partings), None):
        by = "" if first.margin_b is None else f", by {first.margin_b:g} in score"
        text += (
            f"part in step {first.step}, slot {first.slot}: {first.a!r} against {first.b!r}{by}."
        )
    else:
        text += (
            "were compared by their logits." if sampled else "draft the same path in every step."
        )
    if gap is not None:
        text += f" Their unary logits differ by {gap:g} at most."
    # In 16 bits a rare token just outside the top K can win, so a few such partings are allowed.
    allowed = 0 if run.dtype == "float32" else len(source.steps) // 20
    if len(real) > allowed or (gap is not None and not gap <= tolerance):
        advice = (
            "The same weights draft differently there. Report both traces to the engine's makers."
        )
        return Finding("engine-differs", "warning", text, advice)
    return Finding("engines-agree", "note", text, "The engine drafts as the reference loop does.")


CHECKS = (other_weights, prefix_cache, engines)
