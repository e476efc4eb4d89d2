"""Probing some traces: load their models, run the experiment, and give the findings."""

from collections.abc import Iterator, Mapping
from typing import Any

from dflash2.advice import Advice, Use
from dflash2.errors import UserError
from tracing.engines.interface import Progress, silent
from tracing.engines.model_cache import MODELS
from tracing.engines.replaying import check_replayable, replay
from tracing.features.doctor.checks.across import between_engines
from tracing.features.doctor.experiment import conclusion
from tracing.features.doctor.finding import Finding
from tracing.features.doctor.lossless import check
from tracing.format.trace import Run, Trace
from tracing.request.options import options_from
from tracing.runs.sameness import other_weights, same_pair
from tracing.runs.tables.trace_set import TraceSet, open_set

_MOST_TRACES = 4


def probe(
    traces: TraceSet, changes: Mapping[str, Any], progress: Progress = silent
) -> list[Finding]:
    """Run the probe on the first few traces, and check the first for losslessness if it is greedy.

    `changes` are options that differ from the first trace's, such as where its models lie.
    """
    from tracing.features.doctor.probing.search import experiment

    numbered = _chosen(traces)
    chosen = list(numbered.values())
    options = options_from(chosen[0], changes)
    if options.models.ablate:
        raise UserError(
            Advice(
                "A part of this drafter is switched off. Probe a run without ", Use("ablate"), "."
            )
        )
    with MODELS.pytorch(options, progress) as engine:
        for trace in chosen:
            check_replayable(engine, trace)
        run_here = engine.describe(options.settings)
        measured = experiment(engine, chosen, options, progress)
    part = f"{len(chosen)} of the {len(traces)} traces" if len(chosen) < len(traces) else ""
    findings = [*_against_source(chosen, changes, run_here), conclusion(measured, part)]
    if chosen[0].kind == "run" and chosen[0].run.sampling.temperature == 0:
        only = f"Only trace {min(numbered) + 1} was checked. " if len(traces) > 1 else ""
        findings.append(check(chosen[0], options, progress).finding(only))
    return findings


def _chosen(traces: TraceSet) -> dict[int, Trace]:
    """The first few traces that share one block drafter, by their numbers."""
    usable = {
        number: header.run
        for number, header in enumerate(traces.headers)
        if header.steps and header.run.drafts_blocks
    }
    if not usable:
        raise UserError("A probe needs a trace with a block drafter and at least one step.")
    first = usable[min(usable)]
    alike = [number for number, run in usable.items() if same_pair(run, first)]
    return {number: traces.load(number) for number in alike[:_MOST_TRACES]}


def _against_source(
    sources: list[Trace], changes: Mapping[str, Any], run_here: Run
) -> Iterator[Finding]:
    """Warn if the weights here are not the traces', or else cross-check another engine's drafts."""
    recorded = sources[0].run
    replaced = False
    for role, revision in (("target", "revision"), ("drafter", "drafter_revision")):
        if hashes := other_weights(getattr(recorded, role), getattr(run_here, role)):
            replaced = True
            yield Finding(
                "weights-differ",
                "warning",
                f"The trace's {role} has the hash {hashes[0]}; the one here, {hashes[1]}.",
                Advice("The probe used the weights found here. Pin them with ", Use(revision), "."),
            )
    if not replaced and recorded.engine != run_here.engine:
        for source in sources:
            replayed = replay(source, options_from(source, changes))
            yield from between_engines(open_set([source, replayed]))
