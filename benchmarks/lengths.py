"""What a trace costs on disk and in memory, and how that grows with its length."""

import json
import multiprocessing
import statistics
import time
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import tracing
from benchmarks.timing import Rows, empty_cache, in_turns, peak_kib, ratio
from tracing.bundled.gallery import EXAMPLES, example

WARM_UP_TOKENS = 128
SHORT_TOKENS = 4096
LONG_TOKENS = 40_000
ROUNDS_OF_STAGE = {"record": 1, "open": 5, "export": 2}
_WINDOW = 16


class TokenCost(NamedTuple):
    """What one token of an answer costs."""

    ms: float
    kib: float  # of peak memory, above a warm-up's


def tiny_trace(work: Path, tokens: int) -> Path:
    """Return the file of the tiny pair's answer of this length, recording it if it is absent."""
    path = work / f"{tokens}.json"
    return path if path.exists() else _record(work, tokens)


def _record(work: Path, tokens: int) -> Path:
    """Save an answer of random models.

    They give one token a step, and so the most steps that the length allows.
    """
    trace = tracing.record("Hello", max_new_tokens=tokens, **tiny_pair(work))
    assert len(trace.output.token_ids) == tokens
    return trace.save(work / f"{tokens}.json")


def tiny_pair(work: Path) -> dict[str, Any]:
    """Return the options that run a tiny random pair, building it if it is absent."""
    if not (work / "target").exists():
        _build_models(work)
    return {
        "target": work / "target",
        "drafter": work / "drafter",
        "temperature": 1.0,
        "device": "cpu",
    }


def _build_models(work: Path) -> None:
    """Save a pair that attends to a short window, so attention costs the same at every length."""
    from dflash2 import save_drafter
    from tests import tiny

    target = tiny.target(
        "qwen3",
        num_hidden_layers=1,
        max_position_embeddings=65536,
        use_sliding_window=True,
        sliding_window=_WINDOW,
        max_window_layers=0,
    )
    target.save_pretrained(work / "target")
    tiny.tokenizer().save_pretrained(work / "target")
    drafter = tiny.drafter(
        num_hidden_layers=1,
        layer_types=["sliding_attention"],
        sliding_window=_WINDOW,
        target_layer_ids=[0],
        num_target_layers=1,
    )
    save_drafter(drafter, work / "drafter")


def files(work: Path) -> Rows:
    """Time opening a trace against only parsing it, and measure the size of a step on disk."""
    paths = {
        "demo": example("arithmetic").save(work / "demo.json"),
        "4,096 tokens": tiny_trace(work, SHORT_TOKENS),
    }
    for name, path in paths.items():
        sides = (partial(_open_and_summarize, path), partial(_parse, path))
        in_turns(*sides, rounds=1)  # warms up
        yield f"Open and summarise over json.load, {name}", ratio(*in_turns(*sides, rounds=9))

    traces = [example(entry.name) for entry in EXAMPLES]
    for ending in (".json", ".json.gz"):
        path = work / f"size{ending}"
        most_bytes = max(trace.save(path).stat().st_size / len(trace.steps) for trace in traces)
        yield f"KB a step as {ending}, the largest in the gallery", f"{most_bytes / 1000:.1f}"


def _open_and_summarize(path: Path) -> object:
    return tracing.summarize(tracing.load(path))  # a loaded trace never comes from the cache


def _parse(path: Path) -> object:
    return json.loads(path.read_bytes())


def scaling(work: Path) -> Rows:
    """Measure the cost of a token in a long answer against that in a short one, at each stage.

    Each run has a process of its own, so that its peak memory is its own. While the long one
    runs, the short one repeats beside it, so that both meet the same machine.
    """
    tiny_trace(work, WARM_UP_TOKENS)
    with multiprocessing.get_context("spawn").Pool(2, maxtasksperchild=1) as pool:
        for stage, rounds in ROUNDS_OF_STAGE.items():
            long_costs = []
            short_costs = []
            for _ in range(rounds):
                long_run = pool.apply_async(_token_cost, (work, stage, LONG_TOKENS))
                while not long_run.ready():
                    short_costs.append(pool.apply(_token_cost, (work, stage, SHORT_TOKENS)))
                long_costs.append(long_run.get())
            long = _mean_cost(long_costs)
            short = _mean_cost(short_costs)
            label = f"a token to {stage}, 40,000 over 4,096"
            yield f"Time {label}", _long_over_short(long.ms, short.ms, "ms")
            yield f"Memory {label}", _long_over_short(long.kib, short.kib, "KiB")


def _mean_cost(costs: list[TokenCost]) -> TokenCost:
    return TokenCost(
        ms=statistics.mean(cost.ms for cost in costs),
        kib=statistics.mean(cost.kib for cost in costs),
    )


def _long_over_short(long: float, short: float, unit: str) -> str:
    return f"{long / short:.2f} ({long:.2f} {unit} over {short:.2f})"


def _token_cost(work: Path, stage: str, tokens: int) -> TokenCost:
    """Run a stage on a warm-up and then on an answer of this length, and measure the latter."""
    if stage == "record":
        import torch

        torch.set_num_threads(1)
    _run_stage(work, stage, WARM_UP_TOKENS)
    warm_peak = peak_kib()
    started = time.perf_counter()
    _run_stage(work, stage, tokens)
    elapsed = time.perf_counter() - started
    return TokenCost(
        ms=1000 * elapsed / tokens,
        kib=(peak_kib() - warm_peak) / (tokens - WARM_UP_TOKENS),
    )


def _run_stage(work: Path, stage: str, tokens: int) -> None:
    if stage == "record":
        _record(work, tokens)
    elif stage == "open":
        _open_and_summarize(tiny_trace(work, tokens))
    else:
        with empty_cache(work):  # or the short side, which repeats, would find its tables cached
            tracing.export(tiny_trace(work, tokens), work / f"{tokens}.parquet", table="slots")
            tracing.export(tiny_trace(work, tokens), work / f"{tokens}.html")
