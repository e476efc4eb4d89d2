"""Named points in a step where observers may look, and not touch."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal, get_args

import torch
from torch import Tensor

from dflash2.english import quoted

HookPoint = Literal["start", "backbone", "head", "draft", "verify", "accept", "commit"]
HOOK_POINTS: tuple[HookPoint, ...] = get_args(HookPoint)
LayerPoint = Literal["convolution", "attention", "layer"]
LAYER_POINTS: tuple[LayerPoint, ...] = get_args(LayerPoint)


@dataclass(frozen=True)
class InLayer:
    """A tensor from inside one of the drafter's layers."""

    layer: int  # the drafter's, from 0
    value: Tensor


class Hooks:
    """The observers of a run, each attached to a named point.

    The points of a step, in order, and what each hands to its observers:

        start        the anchor's position
        backbone     the slots' hidden rows
        head         the unary logits
        draft        the `Draft`
        verify       the target's logits
        accept       the `Verification`
        commit       the `Commit`

    Before `backbone`, each layer of a block drafter hands over an `InLayer` at three more points.
    Their tensors are worked out only while they are observed.

        convolution  each tap's term [rows, taps, H], before and after the attention and the MLP
        attention    the weights [heads, rows, keys], the block's own keys last
        layer        the layer's output [rows, H]
    """

    def __init__(self) -> None:
        self._observers: dict[str, list[Callable[[Any], object]]] = {
            point: [] for point in (*HOOK_POINTS, *LAYER_POINTS)
        }

    @contextmanager
    def attach(
        self, point: HookPoint | LayerPoint, observer: Callable[[Any], object]
    ) -> Iterator[None]:
        """Return a context manager, within which `observer` is called at `point`."""
        if point not in self._observers:
            raise ValueError(
                f"No hook point {quoted(point)}. Choose from: {', '.join(self._observers)}."
            )
        self._observers[point].append(observer)
        try:
            yield
        finally:
            self._observers[point].remove(observer)

    def observers(self) -> list[tuple[HookPoint | LayerPoint, Callable[[Any], object]]]:
        """Return the observers that are attached now, each with its point."""
        points: tuple[HookPoint | LayerPoint, ...] = (*HOOK_POINTS, *LAYER_POINTS)
        return [(point, observer) for point in points for observer in self._observers[point]]

    def in_layer(self, layer: int) -> "Report":
        """Return the function through which a layer offers its tensors to the observers."""

        def report(point: LayerPoint, value: Callable[[], Tensor]) -> None:
            if self._observers[point]:
                self.fire(point, InLayer(layer, value()))

        return report

    def fire(self, point: HookPoint | LayerPoint, value: object) -> None:
        """Hand `value` to each observer of `point`."""
        for observer in self._observers[point]:
            # The loop's tensors are inference tensors: out here, writing to one raises.
            with torch.inference_mode(False), torch.no_grad():
                observer(value)


Report = Callable[[LayerPoint, Callable[[], Tensor]], None]


def unobserved(point: LayerPoint, value: Callable[[], Tensor]) -> None:
    """The `Report` for a pass that has no hooks. It never works the value out."""
