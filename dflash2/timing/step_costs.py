"""What a verify costs at each width, which decides whether speculation pays."""

import statistics
import time
from collections.abc import Sequence

import torch

from dflash2.known_text.teacher_forcing import TeacherForcing
from dflash2.model.devices import synchronize
from dflash2.model.target import Target
from dflash2.proposers.interface import Proposer
from dflash2.rollback import TargetState

_ROUNDS = 5


def verify_seconds(target: Target, context: Sequence[int], widest: int) -> list[float]:
    """Median seconds at widths 1 to `widest`."""
    return list(map(statistics.median, verify_rounds(target, context, range(1, widest + 1))))


@torch.inference_mode()
def verify_rounds(
    target: Target, context: Sequence[int], widths: Sequence[int], rounds: int = _ROUNDS
) -> list[list[float]]:
    """Seconds by width and round, after a warm-up. Widths take turns, so a busy moment hits all."""
    state, devices = TargetState(target, (), max(widths)), target.devices
    state.prefill(torch.tensor(context))
    times: list[list[float]] = [[] for _ in widths]
    for _ in range(rounds + 1):
        for own, width in zip(times, widths, strict=True):
            started = time.perf_counter()
            state.verify(torch.full((width,), context[-1]))[0].argmax(-1).tolist()
            state.rollback(kept=1)
            synchronize(devices)
            own.append(time.perf_counter() - started)
    return [own[1:] for own in times]


def draft_seconds(
    target: Target, proposer: Proposer, text: Sequence[int], slots: int, selector: bool
) -> float:
    """The median over the text's last anchors. The target's own pass falls in the first."""
    forcing, times = TeacherForcing(target, proposer, text, selector), []
    for position in range(max(1, len(text) - 2 * _ROUNDS - 2), len(text)):
        started = time.perf_counter()
        if (draft := forcing.draft(position, slots)) is not None:
            draft.path.tolist()
        times.append(time.perf_counter() - started)
    return statistics.median(times[1:] or times)
