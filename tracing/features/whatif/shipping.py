"""Drafting the lattices that ship with the bundled workload, in as few bytes as will do."""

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
from tracing.features.whatif.policies import parse_policy
from tracing.features.whatif.simulate import steps_of
from tracing.request.options import options_from
from tracing.runs.tables.trace_set import TraceSet

_BY_CANDIDATE = ("candidates", "unary", "transitions")  # the fields that take nearly all the bytes


def save_set_lattices(traces: TraceSet, out: Path, progress: Progress) -> None:
    """Draft and save the lattices that the usual policies need, for a set and for each trace alone.

    A block of another size serves only the policy `block:N`, so only the rows that it visits
    are saved.
    """
    for number, header in enumerate(traces.headers):
        run = header.run
        policies = usual_for(traces, run, own_drafter=True)
        policies += usual_for(traces.only([number]), run, own_drafter=True)
        sizes = sorted({policy.slots(run) for policy in policies})
        trace = traces.load(number)
        options = options_from(trace, {})
        with MODELS.pytorch(options, progress) as engine:
            by_slots = draft(engine, trace, limit_of(header), sizes, options.settings, progress)
        for size, lattices in by_slots.items():
            key = key_of(header, run, size)
            if size == run.slots:
                atomic.write(out / shipped_name(key), lattices.dumps())
            else:
                atomic.write(out / shipped_name(visited_key(key)), only_visited(lattices).dumps())


def only_visited(lattices: AnswerLattices) -> AnswerLattices:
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
