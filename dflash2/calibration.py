"""What a verify costs at each width, which decides whether speculation pays."""

import statistics
import time
from collections.abc import Sequence

import torch

from dflash2.devices import synchronize
from dflash2.rollback import TargetState
from dflash2.target import Target

_ROUNDS = 5


@torch.inference_mode()
def verify_seconds(target: Target, context: Sequence[int], widest: int) -> list[float]:
    """Median seconds at widths 1 to `widest`. Widths take turns, so a busy moment hits all."""
    state, devices = TargetState(target, (), widest), target.devices
    state.prefill(torch.tensor(context))
    times: list[list[float]] = [[] for _ in range(widest)]
    for _ in range(_ROUNDS + 1):
        for width in range(1, widest + 1):
            started = time.perf_counter()
            state.verify(torch.full((width,), context[-1]))[0].argmax(-1).tolist()
            state.rollback(kept=1)
            synchronize(devices)
            times[width - 1].append(time.perf_counter() - started)
    return [statistics.median(rounds[1:]) for rounds in times]
