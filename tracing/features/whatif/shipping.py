"""Drafting the lattices that ship with the bundled examples and the bundled workload."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from dflash2 import atomic
from tracing.engines.interface import Progress
from tracing.engines.model_cache import MODELS
from tracing.features.whatif.drafting import draft
from tracing.features.whatif.exact import usual_for
from tracing.features.whatif.lattices import (
    AnswerLattices,
    key_of,
    limit_of,
    shipped_name,
    spellings_of,
    visited_key,
)
from tracing.features.whatif.policies import Policy, parse_policy
from tracing.features.whatif.simulate import steps_of
from tracing.request.options import options_from
from tracing.runs.tables.trace_set import TraceSet, open_set

_BY_CANDIDATE = ("candidates", "unary", "transitions")  # the fields that take nearly all the bytes


def save_example_lattices(files: Sequence[Path], out: Path, progress: Progress) -> None:
    """Replace the lattices in `out` with those that the usual policies need for these traces."""
    _remove_lattices(out)
    for example in map(open_set, files):
        header = example.headers[0]
        policies = usual_for(example, header.run, own_drafter=True)
        for size, lattices in _drafted(example, policies, progress).items():
            _save(lattices, key_of(header, header.run, size), out)


def save_workload_lattices(folders: Sequence[Path], out: Path, progress: Progress) -> None:
    """Replace the lattices in `out` with those for these sets, and for each of their traces alone.

    A block of another size than the run's serves only the policy `block:N`. So only the rows that
    it visits are saved, which takes half the bytes.
    """
    _remove_lattices(out)
    for traces in map(open_set, folders):
        for number, header in enumerate(traces.headers):
            answer = traces.only([number])
            policies = usual_for(traces, header.run, own_drafter=True)
            policies += usual_for(answer, header.run, own_drafter=True)
            for size, lattices in _drafted(answer, policies, progress).items():
                key = key_of(header, header.run, size)
                if size == header.run.slots:
                    _save(lattices, key, out)
                else:
                    _save(_only_visited(lattices), visited_key(key), out)


def _remove_lattices(folder: Path) -> None:
    for file in folder.glob(shipped_name("*")):
        file.unlink()


def _save(lattices: AnswerLattices, key: str, folder: Path) -> None:
    atomic.write(folder / shipped_name(key), lattices.dumps())


def _drafted(
    answer: TraceSet, policies: Sequence[Policy], progress: Progress
) -> dict[int, AnswerLattices]:
    """Draft afresh the lattices that these policies need along a set of one trace, by slots."""
    trace = answer.load(0)
    options = options_from(trace, {})
    sizes = sorted({policy.slots(trace.run) for policy in policies})
    with MODELS.pytorch(options, progress) as engine:
        return draft(engine, trace, limit_of(answer.headers[0]), sizes, options.settings, progress)


def _only_visited(lattices: AnswerLattices) -> AnswerLattices:
    """A copy with zeros for the candidates and scores of each row where no step would start.

    The steps are those of verifying the drafter's whole path, with greedy drafts.
    """
    rows = [step.row for step in steps_of(parse_policy("chain"), lattices)]
    thinned = {}
    for name in _BY_CANDIDATE:
        if (values := getattr(lattices, name)) is not None:
            thinned[name] = np.zeros_like(values)
            thinned[name][rows] = values[rows]
    used = {*lattices.text.tolist(), *lattices.path.flat, *thinned["candidates"][rows].flat}
    tokens = {number: token for number, token in lattices.tokens().items() if number in used}
    return replace(lattices, spellings=spellings_of(tokens), **thinned)
