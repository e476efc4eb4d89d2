"""Named points in a step where observers may look, and not touch."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Literal, get_args

import torch

HookPoint = Literal["start", "backbone", "head", "draft", "verify", "accept", "commit"]
HOOK_POINTS: tuple[HookPoint, ...] = get_args(HookPoint)


class Hooks:
    """Observers by point. In a step's order, each point hands over:

    start: the anchor's position; backbone: the slots' hidden rows; head: the unary logits;
    draft: the `Draft`; verify: the target's logits; accept: the `Verdict`; commit: the `Commit`.
    """

    def __init__(self) -> None:
        self._observers: dict[HookPoint, list[Callable[[Any], object]]] = {
            point: [] for point in HOOK_POINTS
        }

    @contextmanager
    def attach(self, point: HookPoint, observer: Callable[[Any], object]) -> Iterator[None]:
        """Call `observer` at `point` until the block ends, however it ends."""
        if point not in self._observers:
            raise ValueError(f"No hook point {point!r}. Choose from: {', '.join(HOOK_POINTS)}.")
        self._observers[point].append(observer)
        try:
            yield
        finally:
            self._observers[point].remove(observer)

    def fire(self, point: HookPoint, value: object) -> None:
        for observer in self._observers[point]:
            # The loop's tensors are inference tensors: out here, writing to one raises.
            with torch.inference_mode(False), torch.no_grad():
                observer(value)
