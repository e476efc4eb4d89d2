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

HIDDEN, VOCABULARY, BLOCK, K, CALLS, RANK, GROUPS, TAPS = 5120, 248_320, 8, 16, 20, 256, 320, 2
BATCHES = (1, 8, 32)
_ROUNDS = 9


def seconds(function: Callable[[], object], device: torch.device) -> float:
    """The median, after a warm-up."""
    times = []
    for _ in range(_ROUNDS + 2):
        started = time.perf_counter()
        function()
        synchronize([device])
        times.append(time.perf_counter() - started)
    return statistics.median(times[2:])


@torch.inference_mode()
def convolution_seconds(drafter: Drafter, rows: int) -> float:
    """All of one step's convolutions with their projections, run without the layers they wrap."""
    x = drafter.fc.weight.new_ones(1, 1, rows, drafter.config.hidden_size)
    parts = [module for module in drafter.modules() if isinstance(module, Convolution)]
    return seconds(lambda: [part(x, lambda inner: inner) for part in parts], drafter.device)


def _convolutions(x: Tensor, base: Tensor, deltas: Tensor) -> Tensor:
    for call in range(CALLS):
        x = convolve.__wrapped__(x, base, deltas[call])  # type: ignore[attr-defined]
    return x


@torch.no_grad()
def published_shape(device: torch.device, dtype: torch.dtype) -> Iterator[dict[str, Any]]:
    """Rows of part, variant, batch, and seconds or else the reason why there are none."""

    def random(*shape: int) -> Tensor:
        return torch.randn(shape, device=device).to(dtype)

    eager_scores = pair_scores.__wrapped__  # type: ignore[attr-defined]
    compiled: list[Callable[..., Tensor]] = [
        torch.compile(f, dynamic=False, fullgraph=True) for f in (_convolutions, eager_scores)
    ]
    for batch in BATCHES:
        slots = (batch, BLOCK - 1)
        rows = (
            random(batch, BLOCK, HIDDEN),
            random(TAPS, HIDDEN),
            random(CALLS, batch, BLOCK, TAPS, GROUPS),
        )
        pairs = (
            random(*slots, K),
            random(*slots, K, RANK),
            random(*slots, RANK),
            random(*slots, K, RANK),
        )
        logits = random(batch * (BLOCK - 1), VOCABULARY)
        cases: dict[tuple[str, str], Callable[[], object]] = {
            ("20 convolutions", "eager"): partial(_convolutions, *rows),
            ("20 convolutions", "compiled"): partial(compiled[0], *rows),
            ("selector scores", "eager"): partial(eager_scores, *pairs),
            ("selector scores", "compiled"): partial(compiled[1], *pairs),
            ("top-k", "torch.topk"): partial(torch.topk, logits, K),
            ("top-k", "this program"): partial(top, logits, K),
            ("top-k", "FlashInfer"): partial(_flashinfer_top_k, logits),
        }
        for (part, variant), function in cases.items():
            row = {"part": part, "variant": variant, "batch": batch}
            try:
                yield row | {"seconds": seconds(function, device)}
            except Exception as error:  # no compiler, or no FlashInfer: the other rows still count
                yield row | {"skipped": first_line(error)[:80]}


def _flashinfer_top_k(logits: Tensor) -> object:
    if not logits.is_cuda or util.find_spec("flashinfer") is None:
        raise RuntimeError("needs a GPU and flashinfer")
    return import_module("flashinfer").top_k(logits, K, sorted=True)
