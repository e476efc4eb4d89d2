"""What DFlash2's own parts cost: in a loaded drafter, and at the published shape on random data."""

import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module, util
from typing import Any

import torch
from torch import Tensor

from dflash2.errors import first_line
from dflash2.model.convolution import Convolution, convolve
from dflash2.model.devices import synchronize
from dflash2.model.drafter import Drafter
from dflash2.model.selector import pair_scores
from dflash2.sampling import top

# The published drafter's shape.
HIDDEN = 5120
VOCABULARY = 248_320
BLOCK = 8
K = 16  # candidates a slot
RANK = 256  # of the selector
CONVOLUTIONS = 20  # in one step
GROUPS = 320
TAPS = 2

BATCHES = (1, 8, 32)
_WARM_UP_ROUNDS = 2
_ROUNDS = 9
_LONGEST_REASON = 80  # characters


def median_seconds(function: Callable[[], object], device: torch.device) -> float:
    """The median time of a call, after a warm-up."""
    times = []
    for _ in range(_WARM_UP_ROUNDS + _ROUNDS):
        started = time.perf_counter()
        function()
        synchronize([device])
        times.append(time.perf_counter() - started)
    return statistics.median(times[_WARM_UP_ROUNDS:])


@torch.inference_mode()
def convolution_seconds(drafter: Drafter, rows: int) -> float:
    """The time of one step's convolutions and their projections, without the layers they wrap."""
    x = drafter.fc.weight.new_ones(1, 1, rows, drafter.config.hidden_size)
    convolutions = [module for module in drafter.modules() if isinstance(module, Convolution)]

    def run_all() -> list[Tensor]:
        return [convolution(x, lambda inner: inner) for convolution in convolutions]

    return median_seconds(run_all, drafter.device)


def _convolutions(x: Tensor, base: Tensor, deltas: Tensor) -> Tensor:
    for call in range(CONVOLUTIONS):
        x = convolve.__wrapped__(x, base, deltas[call])  # type: ignore[attr-defined]
    return x


@torch.no_grad()
def published_shape(device: torch.device, dtype: torch.dtype) -> Iterator[dict[str, Any]]:
    """Time each variant of each part at the published shape, for each batch size.

    A row has `part`, `variant`, `batch`, and either `seconds` or, in `skipped`, why there are none.
    """

    def random(*shape: int) -> Tensor:
        return torch.randn(shape, device=device).to(dtype)

    eager_scores = pair_scores.__wrapped__  # type: ignore[attr-defined]
    compiled_convolutions = torch.compile(_convolutions, dynamic=False, fullgraph=True)
    compiled_scores = torch.compile(eager_scores, dynamic=False, fullgraph=True)
    for batch in BATCHES:
        slots = (batch, BLOCK - 1)
        convolution_inputs = (
            random(batch, BLOCK, HIDDEN),
            random(TAPS, HIDDEN),
            random(CONVOLUTIONS, batch, BLOCK, TAPS, GROUPS),
        )
        selector_inputs = (
            random(*slots, K),
            random(*slots, K, RANK),
            random(*slots, RANK),
            random(*slots, K, RANK),
        )
        logits = random(batch * (BLOCK - 1), VOCABULARY)
        cases: dict[tuple[str, str], Callable[[], object]] = {
            ("20 convolutions", "eager"): partial(_convolutions, *convolution_inputs),
            ("20 convolutions", "compiled"): partial(compiled_convolutions, *convolution_inputs),
            ("selector scores", "eager"): partial(eager_scores, *selector_inputs),
            ("selector scores", "compiled"): partial(compiled_scores, *selector_inputs),
            ("top-k", "torch.topk"): partial(torch.topk, logits, K),
            ("top-k", "this program"): partial(top, logits, K),
            ("top-k", "FlashInfer"): partial(_flashinfer_top_k, logits),
        }
        for (part, variant), function in cases.items():
            row = {"part": part, "variant": variant, "batch": batch}
            try:
                yield row | {"seconds": median_seconds(function, device)}
            except Exception as error:  # no compiler, or no FlashInfer: the other rows still count
                yield row | {"skipped": first_line(error)[:_LONGEST_REASON]}


def _flashinfer_top_k(logits: Tensor) -> object:
    if not logits.is_cuda or util.find_spec("flashinfer") is None:
        raise RuntimeError("needs a GPU and flashinfer")
    return import_module("flashinfer").top_k(logits, K, sorted=True)
