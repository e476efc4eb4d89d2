"""Rows that hold token ids, as a drafter's training data does, with a mask over the answers."""

from dataclasses import replace
from itertools import groupby
from typing import Any

from tracing.format.trace import Logged, Message
from tracing.request.budget import MESSAGE_BYTES, VALUE_BYTES, Budget
from tracing.request.request import LoggedAnswer, NoRequest, Request, TokenPrompt
from tracing.request.responses import NO_ANSWER
from tracing.request.values import Fields, as_object, token_ids, unpacked

_NOT_TRAINED_ON = -100  # a label


def request_of_ids(ids: list[int], text: str = "") -> Request:
    """A request whose prompt is these ids. `text` is what the file says that they begin with."""
    stand_in = Message(role="user", content=f"({len(ids):,} token ids)")
    return Request((stand_in,), raw=True, tokens=TokenPrompt(ids, text))


def has_mask(fields: Fields) -> bool:
    """Whether a row has token ids, and says which of them are answers."""
    has_labels = isinstance(fields.get("labels"), list | str)  # and not a number for a class
    return "input_ids" in fields and ("loss_mask" in fields or has_labels)


def take_answers(fields: Fields, budget: Budget) -> list[LoggedAnswer]:
    """Remove a row's ids and masks, and return each answer with the ids before it."""
    ids = token_ids(_take_list(fields, "input_ids", budget))
    if ids is None:
        raise NoRequest("has input_ids that are not a list of token ids")
    mask = _take_mask(fields, len(ids), budget)
    attended = _take_list(fields, "attention_mask", budget)
    if len(attended) == len(ids):  # padding is left out
        mask = [marked for marked, kept in zip(mask, attended, strict=True) if kept]
        ids = [token for token, kept in zip(ids, attended, strict=True) if kept]
    if not any(mask):
        raise NoRequest("has a mask that marks none of its input_ids as an answer")
    if mask[0]:
        raise NoRequest("has a mask that leaves none of its input_ids for a prompt")
    answers = []
    start = 0
    for is_answer, run in groupby(mask):
        end = start + sum(1 for _ in run)
        if is_answer:
            budget.spend(
                end * VALUE_BYTES + 8 * MESSAGE_BYTES,
                "its rows of token ids, where each answer has all the ids before it",
            )
            whole = Logged(prompt_tokens=start, output_tokens=end - start)
            answer = replace(NO_ANSWER, prompt_ids=ids[:start], token_ids=ids[start:end])
            answers.append(replace(answer, record=whole, finish_reason="stop"))
        start = end
    if as_object(fields.get("metadata")).get("finish_reason") == "length":
        answers[-1] = replace(answers[-1], finish_reason="length")
    return answers


def lift_sampling(fields: Fields) -> None:
    """Move the options that speculators keeps in a row's `metadata` among the row's own fields."""
    metadata = dict(as_object(fields.get("metadata")))
    if isinstance(metadata.get("sampling_params"), dict):
        fields.setdefault("sampling_params", metadata.pop("sampling_params"))
        metadata.pop("usage", None)  # the mask gives the same counts
        fields["metadata"] = metadata


def _take_mask(fields: Fields, length: int, budget: Budget) -> list[bool]:
    """Remove a row's mask, and return whether each token is of an answer."""
    name = "loss_mask" if "loss_mask" in fields else "labels"
    marks = _take_list(fields, name, budget)
    fields.pop("labels", None)
    if len(marks) != length:
        raise NoRequest(f"has input_ids and {name} of different lengths")
    if name == "labels":
        return [label != _NOT_TRAINED_ON for label in marks]
    if any(mark not in (0, 1) for mark in marks):
        raise NoRequest("has a loss_mask with values other than 0 and 1")
    return list(map(bool, marks))


def _take_list(fields: Fields, key: str, budget: Budget) -> list[Any]:
    """Remove a field and return its list, which may be JSON text or a batch of one."""
    value = unpacked(fields.pop(key, None), budget)
    if not isinstance(value, list):
        return []
    return value[0] if len(value) == 1 and isinstance(value[0], list) else value
