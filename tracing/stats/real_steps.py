"""The steps that acceptance lengths are counted from: in a replay, the drafter's own."""

import numpy as np
import pandas as pd

from tracing.runs.tables.trace_set import TraceSet


def real_steps(traces: TraceSet, *columns: str) -> pd.DataFrame:
    """A row for each step of a real run, with its `trace`, its `step` and its `length`.

    A replay's own steps have no lattices. For one of those, `step` and the further `columns` are
    those of the recorded step in which it begins. A replay that lacks its own steps, and an
    excerpt, give the steps that they hold.
    """
    recorded = traces.steps("position", "length", *columns)
    if not any(header.own_steps for header in traces.headers):
        return recorded.drop(columns="position")
    positions = recorded.position.to_numpy()
    recorded_lengths = recorded.length.to_numpy()
    rows = []
    lengths = []
    first = 0
    for header in traces.headers:
        end = first + header.steps
        if header.own_steps:
            own_lengths = np.array(header.own_steps)
            anchors = header.prompt_tokens + np.cumsum(own_lengths) - own_lengths
            rows.append(first + np.searchsorted(positions[first:end], anchors, side="right") - 1)
            lengths.append(own_lengths)
        else:
            rows.append(np.arange(first, end))
            lengths.append(recorded_lengths[first:end])
        first = end
    steps = recorded.iloc[np.concatenate(rows)].reset_index(drop=True)
    return steps.drop(columns="position").assign(length=np.concatenate(lengths))
