"""The Python API, which `tracing` offers by the same names. docs/python.md shows how to use it."""

from tracing.api.analysing import check, doctor, whatif
from tracing.api.comparing import compare, scoreboard
from tracing.api.exporting import export, to_html
from tracing.api.notices import RequestWarning, SetWarning
from tracing.api.plotting import figures
from tracing.api.reading import (
    breakdown,
    engine_counters,
    engine_speeds,
    list_runs,
    load,
    slots,
    steps,
    summarize,
)
from tracing.api.recording import (
    calibrate,
    free_models,
    inside,
    record,
    record_many,
    replay,
    replay_many,
)

__all__ = [
    "RequestWarning",
    "SetWarning",
    "breakdown",
    "calibrate",
    "check",
    "compare",
    "doctor",
    "engine_counters",
    "engine_speeds",
    "export",
    "figures",
    "free_models",
    "inside",
    "list_runs",
    "load",
    "record",
    "record_many",
    "replay",
    "replay_many",
    "scoreboard",
    "slots",
    "steps",
    "summarize",
    "to_html",
    "whatif",
]
