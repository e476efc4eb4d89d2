"""Answers on disk, a group in each file, so that work survives a kill and memory stays bounded."""

import hashlib
import json
import random
from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from filelock import FileLock, Timeout
from safetensors import safe_open

from dflash2 import atomic
from dflash2.loading.tensor_files import save_tensors
from dflash2.model.target import Target
from dflash2.training.answers import Answer, generate_answers, read_answer

_FIELDS = ("tokens", "features", "top_ids", "top_logprobs")
_SHARD_TOKENS = 8192
_SHORTEST_ANSWER = 2  # it needs an anchor and one token after it to teach anything
Prompts = Sequence[Sequence[int]]
LoggedText = tuple[list[int], list[int]]  # a prompt and its answer


def digest(*parts: object) -> str:
    """A short name for a piece of work, made from everything that decides its result."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:20]


def grouped_by_length(prompt_sets: Sequence[Prompts], size: int) -> list[Prompts]:
    """Groups of similar length (little padding), each set's in a fixed shuffled order.

    Sets are grouped apart, so that adding one keeps the files of the others.
    """
    all_groups: list[Prompts] = []
    for prompts in prompt_sets:
        ordered = sorted(prompts, key=len)
        groups = [ordered[i : i + size] for i in range(0, len(ordered), size)]
        random.Random(0).shuffle(groups)
        all_groups += groups
    return all_groups


def build_missing(
    paths: Sequence[Path], build: Callable[[int, Path], None], progress: Callable[[int], None]
) -> None:
    """Call `build(index, path)` for each absent file. Processes on one folder share the work."""
    # First build whatever is free, then wait without a limit (-1) for what others hold.
    for timeout in (0, -1):
        for index, path in enumerate(paths):
            if path.exists():
                continue
            progress(sum(map(Path.exists, paths)))
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                with FileLock(path.with_suffix(".lock"), timeout=timeout):
                    if not path.exists():
                        build(index, path)
            except Timeout:
                continue
            except OSError as error:
                raise atomic.unwritable(path, error) from None
    progress(len(paths))


def shard_path(
    folder: Path, target_name: str, layer_ids: Sequence[int], max_new_tokens: int, prompts: Prompts
) -> Path:
    """The file for the answers to these prompts."""
    return folder / f"{digest(target_name, list(layer_ids), max_new_tokens, prompts)}.safetensors"


def logged_shard_path(
    folder: Path, target_name: str, layer_ids: Sequence[int], texts: Sequence[LoggedText]
) -> Path:
    """The file for what the target makes of these logged answers."""
    return folder / f"{digest(target_name, list(layer_ids), texts)}.safetensors"


def write_shards(
    target: Target,
    target_name: str,
    groups: Sequence[Prompts],
    layer_ids: Sequence[int],
    max_new_tokens: int,
    folder: Path,
    progress: Callable[[int], None],
    batch_size: Callable[[Prompts], int] = len,
) -> list[Path]:
    """Answer each group that the folder does not hold yet, and give every group's file.

    `batch_size` says how many of a group's prompts are answered at once. No file's name has it.
    """
    paths = [shard_path(folder, target_name, layer_ids, max_new_tokens, group) for group in groups]

    def build(index: int, path: Path) -> None:
        group = groups[index]
        _save(generate_answers(target, group, layer_ids, max_new_tokens, batch_size(group)), path)

    build_missing(paths, build, progress)
    return paths


def write_logged_shards(
    target: Target,
    target_name: str,
    texts: Sequence[LoggedText],
    layer_ids: Sequence[int],
    folder: Path,
    progress: Callable[[int, int], None],
) -> list[Path]:
    """Read the logged answers that the folder does not hold yet, and give every shard's file."""
    groups = grouped_by_tokens(texts)
    paths = [logged_shard_path(folder, target_name, layer_ids, group) for group in groups]

    def build(index: int, path: Path) -> None:
        group = groups[index]
        _save([read_answer(target, prompt, answer, layer_ids) for prompt, answer in group], path)

    build_missing(paths, build, lambda done: progress(done, len(paths)))
    return paths


def grouped_by_tokens(texts: Sequence[LoggedText]) -> list[list[LoggedText]]:
    """The texts in order, in groups of about `_SHARD_TOKENS` tokens."""
    groups: dict[int, list[LoggedText]] = {}
    tokens = 0
    for prompt, answer in texts:
        tokens += len(prompt) + len(answer)
        groups.setdefault(tokens // _SHARD_TOKENS, []).append((prompt, answer))
    return list(groups.values())


def _save(answers: Sequence[Answer], path: Path) -> None:
    tensors = {}
    for row, answer in enumerate(answers):
        for field in _FIELDS:
            tensors[f"{row}.{field}"] = getattr(answer, field)
    save_tensors(tensors, path)


class AnswerStore:
    """Random access to the answers in some shards. Only an index is held in memory."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._index: list[tuple[Path, int]] = []
        for path in paths:
            with safe_open(path, "pt") as shard:
                for row in range(len(shard.keys()) // len(_FIELDS)):
                    length = shard.get_slice(f"{row}.top_ids").get_shape()[0]
                    if length >= _SHORTEST_ANSWER:
                        self._index.append((path, row))

    def __len__(self) -> int:
        return len(self._index)

    def __getitem__(self, index: int) -> Answer:
        return Answer(*(self.field(index, name) for name in _FIELDS))

    def prompt_of(self, index: int) -> str:
        """A digest of an answer's prompt, which is equal for two answers to one prompt."""
        answer_length = len(self.field(index, "top_ids"))
        return digest(self.field(index, "tokens")[:-answer_length].tolist())

    def field(self, index: int, name: str) -> torch.Tensor:
        """One tensor of an answer, read without the others."""
        path, row = self._index[index]
        with safe_open(path, "pt") as shard:
            return shard.get_tensor(f"{row}.{name}").clone()
