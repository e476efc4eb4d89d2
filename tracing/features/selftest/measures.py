"""What a loaded pair costs: its memory, a step by phase, and tracing."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import chain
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

_LEAST_ROUNDS = 5
_MOST_ROUNDS = 40
_SECONDS = 30  # after which the least rounds are enough


def measure(engine: TransformersEngine, prompt: Sequence[int]) -> dict[str, Any]:
    """Measure the pair's memory, and the time of a step: traced, untraced and plain."""
    assert engine.drafter is not None
    target = engine.target
    drafter = engine.drafter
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
        seconds, phases = _time_in_turn(runs, devices)
    pairs = zip(seconds["traced"], seconds["untraced"], strict=True)
    low, middle, high = quantiles([traced / untraced for traced, untraced in pairs])
    return {
        "weights_gb": round(weight_bytes(engine) / 1e9, 2),
        "memory_gb": memory,
        "context_tokens": len(prompt),
        "steps": len(phases),
        "phase_ms": {name: _median_ms([step[name] for step in phases]) for name in phases[0]},
        "step_ms": {name: _median_ms(times) for name, times in seconds.items()},
        "tracing_cost": round(middle, 3),
        "tracing_cost_quartiles": [round(low, 3), round(high, 3)],
        "speed_note": speed_caveat(["transformers"]),
    }


def weight_bytes(engine: TransformersEngine) -> int:
    """The size of the target's and the drafter's weights together."""
    assert engine.drafter is not None
    weights = chain(engine.target.model.parameters(), engine.drafter.parameters())
    return sum(weight.nbytes for weight in weights)


def _time_in_turn(
    runs: dict[str, Any], devices: set[torch.device]
) -> tuple[dict[str, list[float]], list[dict[str, float]]]:
    """The seconds of each run's steps, and the phases of each traced step.

    The runs take a step in turn, so that drift hits all alike.
    """
    seconds: dict[str, list[float]] = {name: [] for name in runs}
    phases: list[dict[str, float]] = []
    deadline = time.perf_counter() + _SECONDS
    while len(phases) < (_MOST_ROUNDS if time.perf_counter() < deadline else _LEAST_ROUNDS):
        for name, run in runs.items():
            started = time.perf_counter()
            news = next(run)
            synchronize(devices)
            seconds[name].append(time.perf_counter() - started)
            if name == "traced":
                phases.append(news.step.timings)
    return seconds, phases


def _warm_up(run: Iterator[Any]) -> None:
    """Take the prefill and two steps."""
    for _ in range(3):
        next(run)


def _peak_memory(run: Iterator[Any], devices: set[torch.device]) -> dict[str, float]:
    """Warm a run up, and return the GB that it took.

    That is PyTorch's peak on each GPU, or else what the whole process holds afterwards.
    """
    gpus = sorted((device for device in devices if device.type == "cuda"), key=str)
    for gpu in gpus:
        torch.cuda.reset_peak_memory_stats(gpu)
    _warm_up(run)
    if any(device.type == "mps" for device in devices):
        sizes = {"held on mps": torch.mps.driver_allocated_memory()}
    elif gpus:
        sizes = {f"peak on {gpu}": torch.cuda.max_memory_allocated(gpu) for gpu in gpus}
    else:
        sizes = {"held by the process": psutil.Process().memory_info().rss}
    return {place: round(size / 1e9, 2) for place, size in sizes.items()}


def _median_ms(seconds: Sequence[float]) -> float:
    return round(1000 * median(seconds), 2)
