"""Timing two things against each other, on a machine whose speed drifts."""

import gc
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from tracing.stats.intervals import ratio_interval

Rows = Iterator[tuple[str, str]]  # what was measured, and the result


def seconds(function: Callable[[], object]) -> float:
    gc.collect()
    started = time.perf_counter()
    function()
    return time.perf_counter() - started


def in_turns(*functions: Callable[[], object], rounds: int) -> list[list[float]]:
    """Seconds by function and round. They take turns, so that a busy moment hits all alike."""
    times = [[seconds(function) for function in functions] for _ in range(rounds)]
    return [list(own) for own in zip(*times, strict=True)]


def ratio(top: list[float], bottom: list[float]) -> str:
    """Of the totals, with a 95% interval over the rounds if there are several."""
    spread = ratio_interval(top, bottom)
    return f"{sum(top) / sum(bottom):.3f}" + (
        " ({:.3f} to {:.3f})".format(*spread) if spread else ""
    )


def peak_kib(process: int | str = "self") -> int:
    """Its peak resident memory. Not from `getrusage`, whose peak a child inherits."""
    return int(Path(f"/proc/{process}/status").read_text().partition("VmHWM:")[2].split()[0])
