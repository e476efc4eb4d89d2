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
_TIMED_ANCHORS = 12


def verify_seconds(target: Target, context: Sequence[int], widest: int) -> list[float]:
    """The median time of a verify at each width from 1 to `widest`."""
    times_by_width = verify_rounds(target, context, range(1, widest + 1))
    return [statistics.median(times) for times in times_by_width]


@torch.inference_mode()
def verify_rounds(
    target: Target, context: Sequence[int], widths: Sequence[int], rounds: int = _ROUNDS
) -> list[list[float]]:
    """The seconds of each verify, by width and then by round, after one round of warm-up.

    The widths take turns, so that a busy moment slows them all alike.
    """
    state = TargetState(target, (), max(widths))
    devices = target.devices
    state.prefill(torch.tensor(context))
    times_by_width: list[list[float]] = [[] for _ in widths]
    for _ in range(rounds + 1):
        for times, width in zip(times_by_width, widths, strict=True):
            started = time.perf_counter()
            logits, _ = state.verify(torch.full((width,), context[-1]))
            logits.argmax(-1).tolist()  # a step also brings its choices to the host
            state.rollback(kept=1)
            synchronize(devices)
            times.append(time.perf_counter() - started)
    return [times[1:] for times in times_by_width]


def draft_seconds(
    target: Target, proposer: Proposer, text: Sequence[int], slots: int, selector: bool
) -> float:
    """The median time of one draft, over the text's last anchors.

    The first anchor includes the target's pass over the text, so it counts only if it is alone.
    """
    forcing = TeacherForcing(target, proposer, text, len(text), selector)
    times = []
    for position in range(max(1, len(text) - _TIMED_ANCHORS), len(text)):
        started = time.perf_counter()
        draft = forcing.draft(position, slots)
        if draft is not None:
            draft.path.tolist()  # waits for the device
        times.append(time.perf_counter() - started)
    return statistics.median(times[1:] or times)
