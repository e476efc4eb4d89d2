"""One request's counters, from the rise in vLLM's `/metrics` while it was answered."""

import time
from collections import Counter
from itertools import pairwise
from typing import Any

from dflash2.errors import UserError
from tracing.counters import metrics
from tracing.counters.readings import VLLM
from tracing.counters.responses import FROM_METRICS
from tracing.engines.server import Server

_METRICS_TRIES = 4  # a server may count a request just after it answers
_METRICS_PAUSE = 0.1  # seconds


def running_counts(server: Server) -> Counter[str] | None:
    """The server's running counts; None unless it has vLLM's."""
    try:
        dump = metrics.first_dump(server.text("/metrics").splitlines())
    except UserError:
        return None
    counts = metrics.totals({key: value for key, value in dump.items() if key[0] == VLLM})
    return counts if "steps" in counts else None


def counted_since(server: Server, before: Counter[str], tokens: int | None) -> dict[str, Any]:
    """The rise of the counts since `before`, as a field for the response; empty if unknown.

    The rise is this request's only if the server wrote no other tokens.
    """
    for _ in range(_METRICS_TRIES):
        change = running_counts(server) or Counter()
        change.subtract(before)
        if change["generated"] == tokens:
            return {FROM_METRICS: _as_logged(change)}
        if change["generated"] > (tokens or 0):
            break
        time.sleep(_METRICS_PAUSE)
    return {}


def _as_logged(change: Counter[str]) -> dict[str, Any]:
    """One request's counters, in the form that the log keeps."""
    counters: dict[str, Any] = {"engine": VLLM}
    for key in ("steps", "drafted", "accepted"):
        counters[key] = change[key]
    survived = metrics.reading_of(change).survived
    if survived:
        # The steps that accepted at least 0, 1, 2, ... drafts.
        at_least = [change["steps"], *map(int, survived), 0]
        counters["histogram"] = [steps - longer for steps, longer in pairwise(at_least)]
        counters["slots"] = len(survived)
    return counters
