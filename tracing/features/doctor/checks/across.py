"""Checks on a set as a whole, and between two of its traces."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations

from dflash2.advice import Advice, Use
from dflash2.english import counted, in_a_sentence, quoted
from tracing.engines.vllm.draft_options import changes_greedy_drafts
from tracing.features.doctor.checks.acceptance import far_lower
from tracing.features.doctor.finding import Evidence, Finding
from tracing.format.trace import Run
from tracing.mentions import COMPARE
from tracing.runs.sameness import same_but_for_the_prefix_cache, same_drafts_on_another_engine
from tracing.runs.tables.header import Header
from tracing.runs.tables.trace_set import TraceSet
from tracing.stats.comparison import compare_in_order
from tracing.stats.divergences import Divergence
from tracing.stats.pooling import older_redaction_notes, skipped_notes, unlike

# Two engines round differently; these are the most that rounding has been allowed to explain.
_LOGIT_TOLERANCE = 0.02
_LOGIT_TOLERANCE_16_BIT = 1.0
# In 16 bits a rare token just outside the top K can win, so one step in so many may diverge.
_STEPS_A_DIVERGENCE_16_BIT = 20
# The fields that tell versions of a model apart, with their plurals and the characters to show.
_VERSION_FIELDS = (("hash", "hashes", 12), ("revision", "revisions", 10))
_MOST_RUNS_A_PROMPT = 8  # that are compared in pairs, cold against warm
_WARM_SHARE = 0.8  # of the cold acceptance length, below which the prefix cache is blamed


def other_weights(evidence: Evidence) -> Iterator[Finding]:
    """Warn if a model of one name has several hashes or revisions among the traces."""
    advice = Advice(
        "Choose one version with ",
        Use("revision"),
        " or ",
        Use("drafter_revision"),
        ". To compare the versions, replay the same trace with each.",
    )
    for role in ("drafter", "target"):
        for field, plural, characters in _VERSION_FIELDS:
            for name, values in _values_by_model(evidence.runs, role, field).items():
                if len(values) > 1:
                    text = (
                        f"The {role} “{name}” is not the same in all these traces. They have the "
                        f"{plural} {in_a_sentence(value[:characters] for value in values)}."
                    )
                    yield Finding("weights-differ", "warning", text, advice)


def _values_by_model(runs: Sequence[Run], role: str, field: str) -> dict[str, list[str]]:
    """For each name of a drafter or a target, the different values that it has in `field`."""
    values: dict[str, list[str]] = defaultdict(list)
    for run in runs:
        model = getattr(run, role)
        if model is None or (role == "drafter" and run.is_own_method):
            continue  # a method has no weights, and `whole_set` tells of its versions
        value = getattr(model, field)
        if value and value not in values[model.name]:
            values[model.name].append(value)
    return values


def prefix_cache(evidence: Evidence) -> Iterator[Finding]:
    """Warn if a prompt does worse with the prefix cache, or else note that the cache was used.

    A greedy run of one prompt should accept the same drafts, cold or warm.
    """
    warned = False
    for cold, warm in _cold_and_warm(evidence.headers):
        cold_lengths = evidence.traces.only([cold]).steps("length").length
        warm_lengths = evidence.traces.only([warm]).steps("length").length
        if far_lower(warm_lengths, cold_lengths, _WARM_SHARE):
            warned = True
            cached = evidence.headers[warm].run.cached_tokens
            text = (
                f"The same prompt gives {cold_lengths.mean():.2f} tokens a step in one run, but "
                f"{warm_lengths.mean():.2f} with {counted(cached or 0, 'token')} taken from the "
                "prefix cache."
            )
            yield Finding("prefix-cache", "warning", text, "Turn prefix caching off in the engine.")
    if not warned and any(run.cached_tokens for run in evidence.runs):
        text = "The engine took part of a prompt from its prefix cache."
        advice = Advice(
            "To see whether that costs drafts, trace the prompt once with an empty cache and once "
            "more, or trace it with ",
            Use("engine_args", {"enable_prefix_caching": False}),
            ".",
        )
        yield Finding("prefix-cache", "note", text, advice)


def _cold_and_warm(headers: Sequence[Header]) -> Iterator[tuple[int, int]]:
    """Yield the numbers of two runs that differ only in the prefix cache, the colder first."""
    runs_by_prompt = defaultdict(list)
    for number, header in enumerate(headers):
        if header.kind == "run" and header.steps:
            runs_by_prompt[header.prompt].append(number)
    for numbers in runs_by_prompt.values():
        for pair in combinations(numbers[:_MOST_RUNS_A_PROMPT], 2):
            cold, warm = sorted(pair, key=lambda number: headers[number].run.cached_tokens or 0)
            if not headers[warm].run.cached_tokens:
                continue
            if same_but_for_the_prefix_cache(headers[cold], headers[warm]):
                yield cold, warm


def engines(evidence: Evidence) -> Iterator[Finding]:
    """Cross-check each run against its replay by another engine."""
    return _cross_checks(evidence.traces, quoting=True)


def between_engines(traces: TraceSet, quoting: bool = True) -> list[Finding]:
    """The findings on each run that has a replay by another engine among these traces.

    Without `quoting` they name no token and no token's score.
    """
    return list(_cross_checks(traces, quoting))


def _cross_checks(traces: TraceSet, quoting: bool) -> Iterator[Finding]:
    runs = [header.run for header in traces.headers]
    numbered = list(enumerate(traces.headers))
    sources = {header.fingerprint: number for number, header in numbered if header.kind == "run"}
    for replay, header in numbered:
        source = sources.get(header.source or "") if header.kind == "replay" else None
        if source is not None and same_drafts_on_another_engine(runs[source], runs[replay]):
            yield cross_check(traces.only([source]), traces.only([replay]), quoting)


def cross_check(source: TraceSet, replay: TraceSet, quoting: bool = True) -> Finding:
    """Do an engine's drafts agree with the PyTorch engine's on the same text? One trace a side."""
    source_run = source.headers[0].run
    replay_run = replay.headers[0].run
    both = f"{source_run.engine} and {replay_run.engine}"
    overflows = [int(side.steps("overflowed").overflowed.sum()) for side in (source, replay)]
    if any(overflows):
        text = (
            f"The drafter's scores are NaN or infinite in {counted(overflows[0], 'step')} on "
            f"{source_run.engine}, and in {overflows[1]:,} on {replay_run.engine}."
        )
        if all(overflows):
            return _undecided(text, "Mend that first, and then replay the trace again.")
        return _differs(text)

    comparison = compare_in_order(source, replay)
    steps = comparison.compared_steps
    gap = comparison.largest_logit_gap
    sampled = source_run.samples_drafts
    if not steps or (sampled and gap is None):
        why = "the drafts were sampled, and no logits were recorded" if steps else "no step drafted"
        advice = "Trace the prompt at temperature 0, and replay that."
        return _undecided(f"Nothing could be compared between {both}: {why}.", advice)

    in_float32 = _in_float32(source_run) and _in_float32(replay_run)
    tolerance = _LOGIT_TOLERANCE if in_float32 else _LOGIT_TOLERANCE_16_BIT
    allowed_divergences = 0 if in_float32 else steps // _STEPS_A_DIVERGENCE_16_BIT
    # A sampled path leaves a greedy one anyway.
    divergences = [] if sampled else comparison.divergences
    beyond_rounding = [
        divergence
        for divergence in divergences
        if divergence.margin_b is None or abs(divergence.margin_b) > tolerance
    ]
    on_paths = _on_paths(beyond_rounding or divergences, steps, sampled, quoting)
    text = f"{both} {on_paths} {_on_logits(gap)}"
    if len(beyond_rounding) > allowed_divergences or (gap or 0) > tolerance:
        if changes_greedy_drafts(source_run):
            advice = "Trace the prompt on vLLM without that option, and replay that."
            return _undecided(f"{text} vLLM drafted with an option that a replay lacks.", advice)
        return _differs(text)
    advice = "As far as that shows, the engine is not the cause of rejected drafts."
    return Finding("engines-agree", "note", text, advice)


def _in_float32(run: Run) -> bool:
    """Whether neither model is known to have run in another precision than float32."""
    drafter_dtype = run.drafter.dtype if run.drafter else None
    return {run.dtype, drafter_dtype} <= {"float32", None}


def _on_paths(divergences: Sequence[Divergence], steps: int, sampled: bool, quoting: bool) -> str:
    """The end of a sentence on how two engines' drafts compare."""
    if divergences:
        first = divergences[0]
        differ = f"draft different tokens in step {first.step}, slot {first.slot}"
        if not quoting:
            return f"{differ}."
        margin = "" if first.margin_b is None else f", with a gap in score of {first.margin_b:g}"
        return f"{differ}: {quoted(first.a)} against {quoted(first.b)}{margin}."
    compared = counted(steps, "step")
    if sampled:
        return (
            f"were compared in {compared}, but only by their logits, since the drafts were sampled."
        )
    return f"make the same drafts in the {compared} that could be compared."


def _on_logits(gap: float | None) -> str:
    if gap is None:
        return "No logits were compared."
    return f"The drafter's logits differ between them by {gap:g} at most."


def _differs(text: str) -> Finding:
    advice = "Report both traces to the engine's makers: the same drafter drafts differently there."
    return Finding("engine-differs", "warning", text, advice)


def _undecided(text: str, advice: str) -> Finding:
    return Finding("cannot-tell", "note", text, advice)


def whole_set(evidence: Evidence) -> Iterator[Finding]:
    """Warn of damaged files and of a set that pools unlike runs, and note an unsafe redaction."""
    for text in skipped_notes(evidence.traces):
        advice = "Copy or record it again. Until then it is not checked, and counts in no figure."
        yield Finding("damaged-trace", "warning", text, advice)
    for text in older_redaction_notes(evidence.traces):
        yield Finding("older-redaction", "note", text, "Its figures are not affected.")
    if text := unlike(evidence.traces):
        advice = Advice(
            "A figure for the whole set describes none of them. Keep each setting's traces in a "
            "run of their own, and use ",
            COMPARE,
            " on those.",
        )
        yield Finding("unlike-runs", "warning", text, advice)


CHECKS = (whole_set, other_weights, prefix_cache, engines)
