"""Record, open and analyse traces of speculative decoding. docs/python.md shows how."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dflash2.errors import UserError
    from tracing.api import (
        RequestWarning,
        SetWarning,
        breakdown,
        calibrate,
        check,
        compare,
        doctor,
        engine_counters,
        engine_speeds,
        export,
        figures,
        free_models,
        inside,
        list_runs,
        load,
        record,
        record_many,
        replay,
        replay_many,
        scoreboard,
        slots,
        steps,
        summarize,
        to_html,
        whatif,
    )
    from tracing.counters.speeds import Speeds
    from tracing.engines.wrapping import load_proposer
    from tracing.features.doctor import Check
    from tracing.features.servers import CounterSummary, ServerComparison
    from tracing.format.failure import RunFailed
    from tracing.format.trace import Trace, json_schema
    from tracing.stats.comparison import Comparison
    from tracing.stats.summary import Summary

__all__ = [
    "Check",
    "Comparison",
    "CounterSummary",
    "RequestWarning",
    "RunFailed",
    "ServerComparison",
    "SetWarning",
    "Speeds",
    "Summary",
    "Trace",
    "UserError",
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
    "json_schema",
    "list_runs",
    "load",
    "load_proposer",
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
# Names load on first use: a vLLM worker imports this package and must get nothing else with it.
# These are the modules of the names that are not in `tracing.api`.
_HOMES = {
    "Check": "tracing.features.doctor",
    "Comparison": "tracing.stats.comparison",
    "CounterSummary": "tracing.features.servers",
    "RunFailed": "tracing.format.failure",
    "ServerComparison": "tracing.features.servers",
    "Speeds": "tracing.counters.speeds",
    "Summary": "tracing.stats.summary",
    "Trace": "tracing.format.trace",
    "UserError": "dflash2.errors",
    "json_schema": "tracing.format.trace",
    "load_proposer": "tracing.engines.wrapping",
}


if not TYPE_CHECKING:  # or a type checker would accept any misspelt name

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_HOMES.get(name, "tracing.api")), name)


def __dir__() -> list[str]:
    return __all__
