"""Timing work that devices do in their own time."""

import time
from collections.abc import Collection
from typing import Any

import torch

from dflash2.model.devices import synchronize


class Clock:
    """A clock whose marks fall after the work that the devices have been given so far.

    On one CUDA GPU a mark is an event in its stream, which costs no wait. An event sees only its
    own GPU, so with several, or on MPS, each mark waits for every device.
    """

    def __init__(self, devices: Collection[torch.device]) -> None:
        self._accelerators = [device for device in devices if device.type != "cpu"]
        self._uses_events = [device.type for device in self._accelerators] == ["cuda"]

    def mark(self) -> Any:
        if self._uses_events:
            event = torch.cuda.Event(enable_timing=True)
            event.record(torch.cuda.current_stream(self._accelerators[0]))
            return event
        synchronize(self._accelerators)
        return time.perf_counter()

    def seconds(self, start: Any, end: Any) -> float:
        """The time between two marks."""
        if self._uses_events:
            end.synchronize()
            return float(start.elapsed_time(end) / 1000)
        return float(end - start)
