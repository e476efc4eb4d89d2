"""Probing some traces: load their models, run the experiment, and give the findings."""

from collections.abc import Iterator, Mapping
from typing import Any

from dflash2.advice import Advice, Drop, Use
from dflash2.english import counted
from dflash2.errors import UserError
from tracing.engines.interface import Progress, silent
from tracing.engines.model_cache import MODELS
from tracing.engines.replaying import check_replayable, replay
from tracing.features.doctor.checks.across import between_engines
from tracing.features.doctor.finding import Finding
from tracing.features.doctor.lossless import CannotCheck, check
from tracing.features.doctor.probing.conclusion import conclusion, fix_of, suspected
from tracing.features.doctor.probing.promise import promise_of
from tracing.features.doctor.probing.sample import Sample
from tracing.format.trace import Run, Trace
from tracing.request.loading_again import loading_notices
from tracing.request.options import options_from
from tracing.runs.sameness import other_weights
from tracing.runs.tables.trace_set import TraceSet, open_set

_FIGURES_ARE_OF_HERE = "The probe's figures are those of the target as it was loaded here."


def probe(
    traces: TraceSet, changes: Mapping[str, Any], progress: Progress = silent
) -> list[Finding]:
    """Run the probe on the worst few traces, and check the worst greedy run for losslessness.

    `changes` are options that differ from the traces' own, such as where their models lie.
    """
    from tracing.features.doctor.probing.search import experiment

    sample = Sample.worst_of(traces)
    chosen = sample.traces
    options = options_from(chosen[0], changes)
    if options.models.ablate:
        raise UserError(
            Advice(
                "A part of this drafter is switched off. Probe a run without ", Use("ablate"), "."
            )
        )
    with MODELS.pytorch(options, progress) as engine:
        if engine.drafter is None:
            raise UserError(
                Advice("Only DFlash2, DFlash or DSpark can be probed. ", Drop("drafter"), ".")
            )
        for trace in chosen:
            check_replayable(engine, trace)
        run_here = engine.describe(options.settings)
        measured = experiment(engine, chosen, options, progress)
        whole_block = engine.drafter.config.slots()
    findings = list(_against_source(chosen, changes, run_here))
    for notice in loading_notices([trace.run for trace in chosen], changes):
        findings.append(Finding("loaded-otherwise", "note", notice, _FIGURES_ARE_OF_HERE))

    scored = sample.scored_part()
    if any(trace.run.verified != whole_block for trace in chosen):
        scored += f" with the whole block of {counted(whole_block, 'draft')}"
    promise = None
    if (trial := suspected(measured)) and trial.user_answers:
        promise = promise_of(fix_of(trial), sample, changes, progress)
    findings.append(conclusion(measured, scored, promise))
    return findings + _lossless(sample, changes, progress)


def _lossless(sample: Sample, changes: Mapping[str, Any], progress: Progress) -> list[Finding]:
    """The finding of the lossless check on the sample's worst greedy run, if it has one."""
    for number, trace in sample.by_number.items():
        if trace.kind == "run" and trace.run.sampling.temperature == 0:
            only = ""
            if len(sample.whole) > 1:
                only = f"Only {sample.only(number).names()} was checked. "
            try:
                return [check(trace, options_from(trace, changes), progress).finding(only)]
            except CannotCheck as error:
                return [Finding("loaded-otherwise", "note", error.message, _FIGURES_ARE_OF_HERE)]
    return []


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
                f"The trace's {role} has the hash {hashes[0]}, but the one here has {hashes[1]}.",
                Advice(
                    "The probe used the weights here. Choose the trace's version with ",
                    Use(revision),
                    ".",
                ),
            )
    if not replaced and recorded.engine != run_here.engine:
        for source in sources:
            replayed = replay(source, options_from(source, changes))
            yield from between_engines(open_set([source, replayed]))
