"""Drafting one text with a part of the drafter and without it."""

from collections.abc import Mapping
from typing import Any

from tracing.engines.listener import Listener
from tracing.engines.replaying import replay
from tracing.features.inside.ablation_view import Ablation
from tracing.format.trace import Trace
from tracing.request.options import options_from
from tracing.runs.tables.paged_trace import PagedTrace
from tracing.runs.tables.trace_set import open_set


def ablate(
    source: Trace,
    part: str,
    changes: Mapping[str, Any],
    listener: Listener,
    earlier: Ablation | None = None,
) -> Ablation:
    """Replay a trace with the whole drafter, and without `part`.

    An `earlier` ablation of the same trace saves the first of those replays.
    """

    def replayed(without: str | None) -> PagedTrace:
        options = options_from(source, {**changes, "ablate": without})
        trace = replay(source, options, listener.progress, listener.watch)
        if trace.status == "cancelled":
            raise KeyboardInterrupt
        return PagedTrace(open_set(trace))

    whole = earlier.whole if earlier else replayed(None)
    return Ablation(whole, replayed(part))
