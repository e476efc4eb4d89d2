"""The figures and tables in traces, and in an engine's files. Nothing here loads a model."""

from pathlib import Path

import pandas as pd

import tracing.format.files
import tracing.stats.breakdown
import tracing.stats.summary
from tracing.api.arguments import Traces, open_traces
from tracing.api.notices import warn_of_set
from tracing.counters.files import read_counters, read_speeds
from tracing.counters.speeds import Speeds
from tracing.features.servers import CounterSummary, summarize_counters
from tracing.format.files import MAX_BYTES
from tracing.format.trace import Trace
from tracing.kinds.contents import Kind
from tracing.kinds.refusals import wanting
from tracing.runs import library
from tracing.stats.frames import frame
from tracing.stats.pooling import OLDER_REDACTION, file_notes
from tracing.stats.summary import Summary


def load(path: str | Path, max_bytes: int = MAX_BYTES) -> Trace:
    """Return the `Trace` in a `.json` or `.json.gz` file. Any fault in it is a `UserError`."""
    with wanting(Kind.TRACES, [Path(path)]):
        trace = tracing.format.files.load(path, max_bytes)
    if trace.redacted and trace.redacted.is_older_form:
        warn_of_set([OLDER_REDACTION])
    return trace


def list_runs(folder: str | Path | None = None) -> pd.DataFrame:
    """Return a frame of the app's saved runs, or those in a folder: a row each, newest first.

    No trace is opened.
    """
    runs = library.saved_runs() if folder is None else library.runs_in(Path(folder))
    return pd.DataFrame([run.row() for run in runs], columns=list(library.COLUMNS))


def summarize(traces: Traces) -> Summary:
    """Return the `Summary` of some traces: their acceptance figures, pooled, with intervals."""
    return tracing.stats.summary.summarize(open_traces(traces))


def steps(traces: Traces) -> pd.DataFrame:
    """Return a frame with a row for each step."""
    return frame(open_traces(traces, file_notes), "steps")


def slots(traces: Traces) -> pd.DataFrame:
    """Return a frame with a row for each drafted slot."""
    return frame(open_traces(traces, file_notes), "slots")


def breakdown(traces: Traces) -> dict[str, pd.DataFrame]:
    """Return frames, by name, that show why steps ended and where drafts were lost.

    A frame's column `where` lists the row's steps, as (trace, step).
    """
    frames = tracing.stats.breakdown.breakdown(open_traces(traces))
    for table in frames.values():
        if "where" in table:
            pairs = [list(map(tuple, places.tolist())) for places in table["where"]]
            table["where"] = pd.Series(pairs, dtype=table["where"].dtype)
    return frames


def engine_counters(file: str | Path) -> CounterSummary:
    """Return the `CounterSummary` of an engine's log, its `/metrics`, or a log of its responses."""
    with wanting(Kind.COUNTERS, [Path(file)]):
        counters = read_counters(file)
    return summarize_counters(counters)


def engine_speeds(file: str | Path) -> Speeds:
    """Return the `Speeds` in an engine's log, metrics, responses or benchmark, by load."""
    with wanting(Kind.COUNTERS, [Path(file)]):
        return read_speeds(file)
