"""Timing two things against each other, on a machine whose speed drifts."""

import gc
import os
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from unittest.mock import patch

from tracing.stats.intervals import ratio_interval

Rows = Iterator[tuple[str, str]]  # what was measured, and the result


def seconds(function: Callable[[], object]) -> float:
    """Return how long one call takes, with earlier garbage collected beforehand."""
    gc.collect()
    started = time.perf_counter()
    function()
    return time.perf_counter() - started


def in_turns(*functions: Callable[[], object], rounds: int) -> list[list[float]]:
    """Return each function's seconds in each round.

    The functions take turns, so that a busy moment hits all alike.
    """
    times: list[list[float]] = [[] for _ in functions]
    for _ in range(rounds):
        for function, function_times in zip(functions, times, strict=True):
            function_times.append(seconds(function))
    return times


def ratio(top: Sequence[float], bottom: Sequence[float]) -> str:
    """Format the ratio of the totals, with a 95% interval over the rounds if there are several."""
    interval = ratio_interval(top, bottom)
    text = f"{sum(top) / sum(bottom):.3f}"
    if interval is None:
        return text
    low, high = interval
    return f"{text} ({low:.3f} to {high:.3f})"


def empty_cache(work: Path) -> AbstractContextManager:
    """Return a context in which the program's cache is a new, empty folder under `work`."""
    return patch.dict(os.environ, DFLASH2_LENS_CACHE=tempfile.mkdtemp(dir=work))


def peak_kib(process: int | str = "self") -> int:
    """Return a process's peak resident memory.

    It is read from /proc, since a child inherits the peak that `getrusage` reports.
    """
    status = Path(f"/proc/{process}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0])
