"""The doctor's experiment: control prompts, and a search of the settings that are often wrong."""

from collections.abc import Iterator, Mapping
from typing import Any

from dflash2.advice import Advice, Use
from dflash2.errors import UserError
from tracing.engines.interface import Progress, silent
from tracing.engines.model_cache import MODELS
from tracing.engines.replaying import check_replayable, replay
from tracing.features.doctor.checks.across import between_engines
from tracing.features.doctor.examination import Finding
from tracing.features.doctor.experiment import conclusion
from tracing.features.doctor.lossless import check
from tracing.format.trace import Run, Trace
from tracing.request.options import options_from
from tracing.runs.sameness import other_weights, same_pair
from tracing.runs.tables.trace_set import TraceSet, open_set

_MOST_TRACES = 4


def probe(
    traces: TraceSet, changes: Mapping[str, Any], progress: Progress = silent
) -> list[Finding]:
    """`changes` are options that differ from the first trace's, such as where its models lie."""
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
        here, result = (
            engine.describe(options.settings),
            experiment(engine, chosen, options, progress),
        )
    part = f"{len(chosen)} of the {len(traces)} traces" * (len(chosen) < len(traces))
    findings = [*_against_source(chosen, changes, here), conclusion(result, part)]
    if chosen[0].kind == "run" and chosen[0].run.sampling.temperature == 0:
        only = f"Only trace {min(numbered) + 1} was checked. " * (len(traces) > 1)
        findings.append(check(chosen[0], options, progress).finding(only))
    return findings


def _chosen(traces: TraceSet) -> dict[int, Trace]:
    """The first traces that share one drafter."""
    usable = {i: x.run for i, x in enumerate(traces.headers) if x.steps and x.run.drafts_blocks}
    if not usable:
        raise UserError("A probe needs a trace with a block drafter and at least one step.")
    first = usable[min(usable)]
    alike = [number for number, run in usable.items() if same_pair(run, first)]
    return {number: traces.load(number) for number in alike[:_MOST_TRACES]}


def _against_source(
    sources: list[Trace], changes: Mapping[str, Any], here: Run
) -> Iterator[Finding]:
    then = sources[0].run
    replaced = False
    for role, revision in (("target", "revision"), ("drafter", "drafter_revision")):
        if hashes := other_weights(getattr(then, role), getattr(here, role)):
            replaced = True
            yield Finding(
                "weights-differ",
                "warning",
                f"The trace's {role} has the hash {hashes[0]}; the one here, {hashes[1]}.",
                Advice("The probe used the weights found here. Pin them with ", Use(revision), "."),
            )
    if not replaced and then.engine != here.engine:
        for source in sources:
            again = replay(source, options_from(source, changes))
            yield from between_engines(open_set([source, again]))
