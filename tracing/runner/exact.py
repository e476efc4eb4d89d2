"""Exact what-if from start to end, for a command or a script."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from dflash2 import atomic
from tracing.analysis.exact.costs import Costs
from tracing.analysis.exact.kept import answered, with_baseline
from tracing.analysis.exact.policies import Policy, usual
from tracing.analysis.exact.results import Exact, results
from tracing.analysis.exact.tallies import tally
from tracing.engines.interface import Progress, silent
from tracing.format.files import load
from tracing.request.options import options_from
from tracing.runner.calibrate import measure_costs
from tracing.runner.every_position import draft, drafted, drafting_runs, is_own_drafter
from tracing.runner.models import MODELS
from tracing.store.lattices import key_of, limit_of, shipped_name
from tracing.tables.header import header_of
from tracing.tables.trace_set import TraceSet


def exact_whatif(
    traces: TraceSet,
    policies: Sequence[Policy],
    costs: Costs | None,
    measure: bool,
    changes: Mapping[str, Any],
    progress: Progress = silent,
) -> Exact:
    """With no policies, the usual ones. `measure` takes the costs from this machine."""
    traces = answered(traces)
    runs = drafting_runs(traces, changes, progress)
    policies = with_baseline(runs[0], policies or usual(runs[0]))
    tallies = tally(traces, drafted(traces, runs, policies, changes, progress), policies)
    if measure:
        first = traces.load(0)
        costs = measure_costs(first, tallies.widest, options_from(first, changes), progress)
    return results(tallies, costs, is_own_drafter(changes))


def save_lattices(files: Sequence[Path], out: Path, progress: Progress) -> None:
    """Those that the usual policies need, drafted afresh, as the gallery ships them."""
    for old in out.glob(shipped_name("*")):
        old.unlink()
    for trace in map(load, files):
        header, options = header_of(trace), options_from(trace, {})
        sizes = sorted({policy.slots(trace.run) for policy in usual(trace.run)})
        with MODELS.pytorch(options, progress) as engine:
            found = draft(engine, trace, limit_of(header), sizes, options.settings, progress)
        for size, one in found.items():
            atomic.write(out / shipped_name(key_of(header, trace.run, size)), one.dumps())
