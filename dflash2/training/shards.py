"""Answers on disk, one file a batch, so that work survives a kill and memory stays bounded."""

import hashlib
import json
import random
from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from filelock import FileLock, Timeout
from safetensors import safe_open
from safetensors.torch import save_file

from dflash2 import atomic
from dflash2.target import Target
from dflash2.training.answers import Answer, generate_answers

_FIELDS = ("tokens", "features", "top_ids", "top_logprobs")


def digest(*parts: object) -> str:
    """A short name for a piece of work, made from everything that decides its result."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:20]


def plan_batches(prompts: Sequence[Sequence[int]], size: int) -> list[list[Sequence[int]]]:
    """Batches of similar length (little padding), in a fixed shuffled order."""
    ordered = sorted(prompts, key=len)
    batches = [ordered[i : i + size] for i in range(0, len(ordered), size)]
    random.Random(0).shuffle(batches)
    return batches


def build_missing(
    paths: Sequence[Path], build: Callable[[int, Path], None], progress: Callable[[int], None]
) -> None:
    """Call `build(index, scratch)` for each absent file. Processes on one folder share the work."""
    for timeout in (0, -1):  # first whatever is free, then wait for what others hold
        for index, path in enumerate(paths):
            if path.exists():
                continue
            progress(sum(p.exists() for p in paths))
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                with FileLock(path.with_suffix(".lock"), timeout=timeout):
                    if not path.exists():
                        with atomic.replacing(path) as scratch:
                            build(index, scratch)
            except Timeout:
                continue
    progress(len(paths))


def write_shards(
    target: Target,
    target_name: str,
    batches: Sequence[Sequence[Sequence[int]]],
    layer_ids: Sequence[int],
    max_new_tokens: int,
    folder: Path,
    progress: Callable[[int], None],
) -> list[Path]:
    """Answer each batch that the folder does not hold yet, and give every batch's file."""
    names = [digest(target_name, list(layer_ids), max_new_tokens, batch) for batch in batches]
    paths = [folder / f"{name}.safetensors" for name in names]

    def build(index: int, scratch: Path) -> None:
        answers = generate_answers(target, batches[index], layer_ids, max_new_tokens)
        tensors = {
            f"{row}.{field}": getattr(answer, field).clone()
            for row, answer in enumerate(answers)
            for field in _FIELDS
        }
        save_file(tensors, scratch)

    build_missing(paths, build, progress)
    return paths


class AnswerStore:
    """Random access to the answers in some shards. Only an index is held in memory."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._index: list[tuple[Path, int]] = []
        for path in paths:
            with safe_open(path, "pt") as shard:
                rows = len(shard.keys()) // len(_FIELDS)
                lengths = [shard.get_slice(f"{r}.top_ids").get_shape()[0] for r in range(rows)]
            # An answer needs an anchor and one token after it to teach anything.
            self._index += [(path, row) for row, length in enumerate(lengths) if length >= 2]

    def __len__(self) -> int:
        return len(self._index)

    def __getitem__(self, index: int) -> Answer:
        return Answer(*(self.field(index, name) for name in _FIELDS))

    def field(self, index: int, name: str) -> torch.Tensor:
        path, row = self._index[index]
        with safe_open(path, "pt") as shard:
            return shard.get_tensor(f"{row}.{name}").clone()
