"""Reading the ids and numbers that a user's method gives, in whichever container they come."""

from collections.abc import Iterable, Mapping, Set
from typing import Any

import torch
from torch import Tensor

from dflash2.errors import UserError

_LARGEST_ID = 2**63 - 1


def as_ids(values: object, name: str, axes: int) -> Tensor:
    """Token ids as a tensor with so many axes. `name` says what they are, in a refusal."""
    plain = _as_lists(values, name, axes)
    for token in plain if axes == 1 else (token for row in plain for token in row):
        if type(token) is not int or abs(token) > _LARGEST_ID:
            raise UserError(f"{name} must be token ids, which are integers, not {token!r:.40}.")
    return torch.tensor(plain, dtype=torch.long)


def as_numbers(values: object, name: str, axes: int) -> Tensor:
    """Numbers as an fp32 tensor with so many axes. `name` says what they are, in a refusal."""
    if isinstance(values, Tensor) and values.ndim == axes:
        return values.detach().float()
    return torch.tensor(_as_lists(values, name, axes), dtype=torch.float32)


def _as_lists(values: object, name: str, axes: int) -> Any:
    """Nested lists of Python's own numbers, whose rows are of one length."""
    plain = _plain(values)
    layout = "one flat list" if axes == 1 else "a list with one row for each slot"
    if not isinstance(plain, list):
        raise UserError(f"{name} must be {layout}, not {plain!r:.40}.")
    shape = _shape(plain)
    if shape is None:
        raise UserError(f"{name} must be {layout}, but the rows differ in length.")
    if plain and len(shape) != axes:
        raise UserError(f"{name} must be {layout}, but the shape is {shape}.")
    return plain


def _plain(values: Any) -> Any:
    """Tensors, arrays, tuples and generators as lists, all the way down."""
    if hasattr(values, "tolist"):
        return values.tolist()
    if isinstance(values, Iterable) and not isinstance(values, str | bytes | Mapping | Set):
        return [_plain(value) for value in values]
    return values


def _shape(values: Any) -> list[int] | None:
    """The lengths along each axis of nested lists. None if their rows differ."""
    if not isinstance(values, list):
        return []
    inner = [_shape(value) for value in values] or [[]]
    if inner[0] is None or any(shape != inner[0] for shape in inner):
        return None
    return [len(values), *inner[0]]
