"""A benchmark's requests, from a file or from one of the known data sets."""

import random
from dataclasses import replace
from pathlib import Path

import pandas as pd
from huggingface_hub import snapshot_download

from dflash2.english import quoted
from dflash2.errors import UserError, first_line
from tracing.bundled.datasets import DATASETS, Dataset
from tracing.kinds.reading import read_prompts
from tracing.request.entries import request_from
from tracing.request.prompt_files import Tell
from tracing.request.request import Request

_AUTHORS_SEED = 42  # of their shuffle


def benchmark_requests(
    name: str | None, file: Path | None, limit: int | None, tell: Tell
) -> list[Request]:
    """The first `limit` requests of a file, or of a named data set in the authors' shuffle.

    Given both, the file's prompts keep their order, and are worded as that data set's are.
    """
    if name is None:
        if file is None:
            raise UserError(f"Give --prompts FILE, or a --dataset: {', '.join(DATASETS)}.")
        return read_prompts(file, tell)[:limit]
    known = {key.replace("-", ""): dataset for key, dataset in DATASETS.items()}
    if (dataset := known.get(name.lower().replace("-", ""))) is None:
        raise UserError(f"There is no data set {quoted(name)}. Choose from: {', '.join(DATASETS)}.")
    if file is None:
        requests = _downloaded(dataset)
        random.Random(_AUTHORS_SEED).shuffle(requests)
    else:
        requests = read_prompts(file, tell)
    return [_worded(request, dataset) for request in requests[:limit]]


def _worded(request: Request, dataset: Dataset) -> Request:
    """The request with the data set's instructions around its last message."""
    *earlier, last = request.messages
    content = dataset.before + last.content + dataset.after
    worded = last.model_copy(update={"content": content, "parts": None})
    return replace(request, messages=(*earlier, worded))


def _downloaded(dataset: Dataset) -> list[Request]:
    try:
        folder = snapshot_download(
            dataset.repository, repo_type="dataset", allow_patterns=dataset.files
        )
        frame = pd.concat(map(_table, sorted(Path(folder).glob(dataset.files))))
        texts = [cell if isinstance(cell, str) else list(cell) for cell in frame[dataset.column]]
    except Exception as error:  # the hub client wraps transport errors in several types
        raise UserError(
            f"The data set {dataset.repository} cannot be fetched ({first_line(error)[:120]}). "
            "Check the network, or add --prompts FILE with a copy of it."
        ) from None
    answers = frame["answer"] if "answer" in frame else [None] * len(texts)
    rows = ({"prompt": text, "answer": answer} for text, answer in zip(texts, answers, strict=True))
    return [request_from(row, f"A row of {dataset.repository}") for row in rows]


def _table(path: Path) -> pd.DataFrame:
    if path.suffix == ".parquet":
        return pd.read_parquet(path)
    return pd.read_json(path, lines=True, dtype=False)
