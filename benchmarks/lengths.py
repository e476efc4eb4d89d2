"""What a trace costs on disk and in memory, and how that grows with its length."""

import json
import multiprocessing
import statistics
import time
from pathlib import Path
from typing import Any

import tracing
from benchmarks.timing import Rows, in_turns, peak_kib, ratio
from tracing.bundled.gallery import EXAMPLES, example

WARM_UP, SHORT, LONG = 128, 4096, 40_000
ROUNDS = {"record": 1, "open": 5, "export": 2}


def tiny_trace(work: Path, tokens: int) -> Path:
    path = work / f"{tokens}.json"
    return path if path.exists() else _record(work, tokens)


def _record(work: Path, tokens: int) -> Path:
    """Random models: one token a step, so the most steps that the length allows."""
    trace = tracing.record("Hello", max_new_tokens=tokens, **tiny_pair(work))
    assert len(trace.output.token_ids) == tokens
    return trace.save(work / f"{tokens}.json")


def tiny_pair(work: Path) -> dict[str, Any]:
    if not (work / "target").exists():
        _build_models(work)
    models = {"target": work / "target", "drafter": work / "drafter"}
    return models | {"temperature": 1.0, "device": "cpu"}


def _build_models(work: Path) -> None:
    """Both attend to a short window, so that attention costs the same at every length."""
    from dflash2 import save_drafter
    from tests import tiny

    sizes = {"use_sliding_window": True, "sliding_window": 16, "max_window_layers": 0}
    target = tiny.target("qwen3", num_hidden_layers=1, max_position_embeddings=65536, **sizes)
    target.save_pretrained(work / "target")
    tiny.tokenizer().save_pretrained(work / "target")
    shape = {"num_hidden_layers": 1, "layer_types": ["sliding_attention"], "sliding_window": 16}
    save_drafter(tiny.drafter(**shape, target_layer_ids=[0], num_target_layers=1), work / "drafter")


def files(work: Path) -> Rows:
    paths = {"demo": example("arithmetic").save(work / "demo.json")}
    for name, path in (paths | {"4,096 tokens": tiny_trace(work, SHORT)}).items():
        sides = (
            lambda p=path: tracing.summarize(tracing.load(p)),
            lambda p=path: json.loads(p.read_bytes()),
        )
        in_turns(*sides, rounds=1)
        yield f"Open and summarise over json.load, {name}", ratio(*in_turns(*sides, rounds=9))
    traces = [example(one.name) for one in EXAMPLES]
    for name in ("size.json", "size.json.gz"):
        most = max(trace.save(work / name).stat().st_size / len(trace.steps) for trace in traces)
        yield f"KB a step as {name[4:]}, the largest in the gallery", f"{most / 1000:.1f}"


def scaling(work: Path) -> Rows:
    """Each run has a process of its own, so that its peak memory is its own. While the long one
    runs, the short one repeats beside it, so that both meet the same machine."""
    tiny_trace(work, WARM_UP)
    with multiprocessing.get_context("spawn").Pool(2, maxtasksperchild=1) as pool:
        for stage, rounds in ROUNDS.items():
            long, short = [], []
            for _ in range(rounds):
                running = pool.apply_async(_cost_a_token, (work, stage, LONG))
                while not running.ready():
                    short.append(pool.apply(_cost_a_token, (work, stage, SHORT)))
                long.append(running.get())
            for column, (what, unit) in enumerate((("Time", "ms"), ("Memory", "KiB"))):
                a, b = (statistics.mean(run[column] for run in runs) for runs in (long, short))
                yield (
                    f"{what} a token to {stage}, 40,000 over 4,096",
                    f"{a / b:.2f} ({a:.2f} {unit} over {b:.2f})",
                )


def _cost_a_token(work: Path, stage: str, tokens: int) -> tuple[float, float]:
    """Milliseconds, and KiB of peak memory above a warm-up's."""
    if stage == "record":
        import torch

        torch.set_num_threads(1)
    _run(work, stage, WARM_UP)
    before, started = peak_kib(), time.perf_counter()
    _run(work, stage, tokens)
    elapsed = time.perf_counter() - started
    return 1000 * elapsed / tokens, (peak_kib() - before) / (tokens - WARM_UP)


def _run(work: Path, stage: str, tokens: int) -> None:
    if stage == "record":
        _record(work, tokens)
    elif stage == "open":
        tracing.summarize(tracing.load(tiny_trace(work, tokens)))  # never from the cache
    else:
        tracing.export(tiny_trace(work, tokens), work / f"{tokens}.parquet", table="slots")
        tracing.export(tiny_trace(work, tokens), work / f"{tokens}.html")
