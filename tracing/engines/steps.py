"""From an engine's numbers to a `Step`, rounded alike for every engine."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tracing.format.trace import Step, TopTokens, Values

TOP_TOKENS = 5
TARGET_FIELDS = ["p", "logprobs", "target_top", "final"]
LATTICE_FIELDS = ["candidates", "unary", "scores", "walk_scores", "q", "picks"]


def _decimals(values: ArrayLike, places: int) -> Any:
    return np.asarray(values, dtype=np.float64).round(places).tolist()


def _chances(rows: ArrayLike) -> list[list[float]]:
    """Four significant digits, so that a small chance never becomes 0."""
    return [[x if x in (0, 1) else float(f"{x:.4g}") for x in r] for r in np.asarray(rows).tolist()]


def _ids(values: ArrayLike) -> Any:
    return np.asarray(values).astype(np.int64).tolist()


def build_step(numbers: Mapping[str, Any], **fields: Any) -> Step:
    """`fields` are the step's own. `numbers` holds any of these arrays, V being `verified`:

    ids, unary, walked, q   [S, K + 1]  the candidates, then the path's token
    p, logprobs             [V, K + 1]  (K is 0 where there are no ids)
    scores                  [S, K, K]
    confidence              [S]
    unpenalized             [V]
    top_ids, top_p, top_logprobs        [V + 1, TOP_TOKENS]
    final                   [2]         p and the log-probability
    """
    grids = {k: _decimals(numbers[k], 3) for k in ("unary", "walked", "logprobs") if k in numbers}
    grids |= {key: _chances(numbers[key]) for key in ("q", "p") if key in numbers}
    names = {"walked": ("walk_scores", "score"), "logprobs": ("logprobs", "logprob")}
    picks: list[dict[str, float]] = [{} for _ in fields["path"]]
    for key, grid in grids.items():
        name, single = names.get(key, (key, key))
        for pick, row in zip(picks, grid, strict=False):
            pick[single] = row.pop()
        if "ids" in numbers:
            fields[name] = grid
    if grids:
        fields["picks"] = [Values(**pick) for pick in picks]
    if "ids" in numbers:
        fields["candidates"] = [row[:-1] for row in _ids(numbers["ids"])]
    if "scores" in numbers:
        first, *rest = _decimals(numbers["scores"], 3)
        fields["scores"] = [first[:1], *rest]
    if "confidence" in numbers:
        fields["confidence"] = _decimals(numbers["confidence"], 4)
    if "unpenalized" in numbers:
        fields["unpenalized"] = _chances([numbers["unpenalized"]])[0]
    if "top_ids" in numbers:
        tops = _ids(numbers["top_ids"]), _chances(numbers["top_p"])
        fields["target_top"] = [
            TopTokens(ids=ids, p=p, logprobs=logprobs)
            for ids, p, logprobs in zip(*tops, _decimals(numbers["top_logprobs"], 4), strict=True)
        ]
    if "final" in numbers and len(fields["emitted"]) > fields["accepted"]:
        p, logprob = numbers["final"]
        fields["final"] = Values(p=_chances([[p]])[0][0], logprob=_decimals(logprob, 4))
    return Step.model_construct(**fields)
