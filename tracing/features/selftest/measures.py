"""What a loaded pair costs: its memory, a step by phase, and tracing."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from statistics import median, quantiles
from typing import Any

import psutil
import torch

from dflash2.decode import generate
from dflash2.model.devices import synchronize
from dflash2.settings import Settings
from tracing.engines.pytorch import TransformersEngine
from tracing.format.trace import Prompt
from tracing.stats.speed_caveat import speed_caveat

_LEAST_ROUNDS, _MOST_ROUNDS, _SECONDS = 5, 40, 30


def measure(engine: TransformersEngine, prompt: Sequence[int]) -> dict[str, Any]:
    """Traced, untraced and plain decoding take a step in turn, so that drift hits all alike."""
    assert engine.drafter is not None
    target, drafter = engine.target, engine.drafter
    settings = Settings(max_new_tokens=(_MOST_ROUNDS + 4) * (drafter.config.slots() + 1))
    devices = target.devices | {drafter.device}
    runs: dict[str, Any] = {
        "traced": engine.run(Prompt(text="", rendered="", token_ids=list(prompt)), settings),
        "untraced": generate(target, drafter, prompt, settings),
        "plain": generate(target, None, prompt, settings),
    }
    with ExitStack() as stack:
        for run in runs.values():
            stack.enter_context(closing(run))
        memory = _peak_memory(runs["traced"], devices)
        _warm_up(runs["untraced"])
        _warm_up(runs["plain"])
        seconds: dict[str, list[float]] = {name: [] for name in runs}
        phases: list[dict[str, float]] = []
        deadline = time.perf_counter() + _SECONDS
        while len(phases) < (_MOST_ROUNDS if time.perf_counter() < deadline else _LEAST_ROUNDS):
            for name, run in runs.items():
                started = time.perf_counter()
                news = next(run)
                synchronize(devices)
                seconds[name].append(time.perf_counter() - started)
                phases += [news.step.timings] if name == "traced" else []
    ratios = [a / b for a, b in zip(seconds["traced"], seconds["untraced"], strict=True)]
    low, middle, high = (round(x, 3) for x in quantiles(ratios))
    weights = sum(x.nbytes for model in (target.model, drafter) for x in model.parameters())
    return {
        "weights_gb": round(weights / 1e9, 2),
        "memory_gb": memory,
        "context_tokens": len(prompt),
        "steps": len(phases),
        "phase_ms": {name: _ms([one[name] for one in phases]) for name in phases[0]},
        "step_ms": {name: _ms(times) for name, times in seconds.items()},
        "tracing_cost": middle,
        "tracing_cost_quartiles": [low, high],
        "speed_note": speed_caveat(["transformers"]),
    }


def _warm_up(run: Iterator[Any]) -> None:
    """The prefill, and two steps."""
    for _ in range(3):
        next(run)


def _peak_memory(run: Iterator[Any], devices: set[torch.device]) -> dict[str, float]:
    """While one run warms up: PyTorch's peak on each GPU, or else the whole process afterwards."""
    gpus = sorted((device for device in devices if device.type == "cuda"), key=str)
    for gpu in gpus:
        torch.cuda.reset_peak_memory_stats(gpu)
    _warm_up(run)
    found = {f"peak on {gpu}": torch.cuda.max_memory_allocated(gpu) for gpu in gpus}
    if any(device.type == "mps" for device in devices):
        found = {"held on mps": torch.mps.driver_allocated_memory()}
    found = found or {"held by the process": psutil.Process().memory_info().rss}
    return {place: round(size / 1e9, 2) for place, size in found.items()}


def _ms(seconds: Sequence[float]) -> float:
    return round(1000 * median(seconds), 2)
