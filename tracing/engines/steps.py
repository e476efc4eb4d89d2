"""From an engine's numbers to a `Step`, rounded alike for every engine."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tracing.format.trace import Step, TopTokens, Values

TOP_TOKENS = 5
TARGET_FIELDS = ["p", "logprobs", "target_top", "final"]
LATTICE_FIELDS = ["candidates", "unary", "scores", "walk_scores", "q", "picks"]
# For each array with a figure for every candidate: its field in a `Step`, and in a slot's pick.
_GRID_FIELDS = {
    "unary": ("unary", "unary"),
    "walked": ("walk_scores", "score"),
    "logprobs": ("logprobs", "logprob"),
    "q": ("q", "q"),
    "p": ("p", "p"),
}


def _decimals(values: ArrayLike, places: int) -> Any:
    return np.asarray(values, dtype=np.float64).round(places).tolist()


def _chances(rows: ArrayLike) -> list[list[float]]:
    """Rows of chances to four significant digits, so that a small chance never becomes 0."""
    return [
        [p if p in (0, 1) else float(f"{p:.4g}") for p in row] for row in np.asarray(rows).tolist()
    ]


def _ids(values: ArrayLike) -> Any:
    return np.asarray(values).astype(np.int64).tolist()


def build_step(numbers: Mapping[str, Any], **fields: Any) -> Step:
    """A `Step` with these `fields`, and with the figures in `numbers` rounded into it.

    `numbers` holds any of these arrays, for S slots of K candidates, V of them verified:

    ids, unary, walked, q   [S, K + 1]  the candidates, then the path's token
    p, logprobs             [V, K + 1]  (K is 0 where there are no ids)
    scores                  [S, K, K]
    confidence              [S]
    unpenalized             [V]
    top_ids, top_p, top_logprobs        [V + 1, TOP_TOKENS]
    final                   [2]         p and the log-probability
    """
    fields |= _grid_fields(numbers, slots=len(fields["path"]))
    if "ids" in numbers:
        fields["candidates"] = [row[:-1] for row in _ids(numbers["ids"])]
    if "scores" in numbers:
        first, *rest = _decimals(numbers["scores"], 3)
        fields["scores"] = [first[:1], *rest]  # only the anchor comes before the first slot
    if "confidence" in numbers:
        fields["confidence"] = _decimals(numbers["confidence"], 4)
    if "unpenalized" in numbers:
        fields["unpenalized"] = _chances([numbers["unpenalized"]])[0]
    if "top_ids" in numbers:
        fields["target_top"] = _target_top(numbers)
    if "final" in numbers and len(fields["emitted"]) > fields["accepted"]:
        p, logprob = numbers["final"]
        fields["final"] = Values(p=_chances([[p]])[0][0], logprob=_decimals(logprob, 4))
    return Step.model_construct(**fields)


def _grid_fields(numbers: Mapping[str, Any], slots: int) -> dict[str, Any]:
    """The step's fields from the [rows, K + 1] arrays, whose last column goes to `picks`."""
    keys = [key for key in _GRID_FIELDS if key in numbers]
    if not keys:
        return {}
    fields: dict[str, Any] = {}
    picks: list[dict[str, float]] = [{} for _ in range(slots)]
    for key in keys:
        step_field, pick_field = _GRID_FIELDS[key]
        grid = _chances(numbers[key]) if key in ("q", "p") else _decimals(numbers[key], 3)
        for pick, row in zip(picks, grid, strict=False):
            pick[pick_field] = row.pop()
        if "ids" in numbers:
            fields[step_field] = grid
    fields["picks"] = [Values(**pick) for pick in picks]
    return fields


def _target_top(numbers: Mapping[str, Any]) -> list[TopTokens]:
    rows = zip(
        _ids(numbers["top_ids"]),
        _chances(numbers["top_p"]),
        _decimals(numbers["top_logprobs"], 4),
        strict=True,
    )
    return [TopTokens(ids=ids, p=p, logprobs=logprobs) for ids, p, logprobs in rows]
