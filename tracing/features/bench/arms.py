"""A benchmark's figures. An arm is one drafter, or plain decoding, at one concurrency."""

import re
from decimal import Decimal
from typing import Any

import pandas as pd

from tracing.format.results import Arm, Results
from tracing.stats.summary import acceptance_lengths

_NUMBER = re.compile(
    r"(?:(?<![\w)])-)?"  # a minus sign, unless it subtracts from what is before it
    r"\d+"
    r"(?:(?:,\d\d)*(?:,\d{3})+(?!\d))?"  # groups of digits, as in 1,234,567 or 12,34,567
    r"(?:\.\d+)?"
)


def is_correct(answer: str, reference: str | None) -> bool | None:
    """Whether the answer's last boxed number, or else its last number, is the reference's.

    None if the reference is no number.
    """
    wanted = (reference or "").rpartition("####")[2].strip()
    if not _NUMBER.fullmatch(wanted):
        return None
    given = _final_number(answer)
    return given is not None and _value(given) == _value(wanted)


def _final_number(answer: str) -> str | None:
    _, box, boxed = answer.replace("{,}", ",").rpartition("\\boxed{")
    numbers = _NUMBER.findall(boxed if box else answer)
    if not numbers:
        return None
    return numbers[0] if box else numbers[-1]


def _value(number: str) -> Decimal:
    return Decimal(number.replace(",", ""))


def arm_figures(results: Results) -> pd.DataFrame:
    """A row of figures for each arm.

    Its speed-up is over plain decoding at the same concurrency, once both arms are finished.
    """
    finished = [arm for arm in results.arms if arm.prompts_done == results.prompts]
    plain_speeds = {arm.concurrency: _speed(arm) for arm in finished if arm.run.drafter is None}
    rows = []
    for arm in results.arms:
        is_finished = arm.prompts_done == results.prompts
        plain_speed = plain_speeds.get(arm.concurrency) if is_finished else None
        speed = _speed(arm)
        speed_up = speed / plain_speed if speed and plain_speed else None
        rows.append(_figures(arm) | {"speed_up": speed_up})
    return pd.DataFrame(rows, dtype=object)


def _speed(arm: Arm) -> float | None:
    return sum(request.tokens for request in arm.requests) / arm.seconds if arm.seconds else None


def _figures(arm: Arm) -> dict[str, Any]:
    requests = arm.requests
    groups = [request.prompt for request in requests]
    steps = [request.steps for request in requests]
    tokens = [request.tokens - 1 for request in requests]  # the first is the prefill's
    marked = [request.correct for request in arm.requests if request.correct is not None]
    return {
        "drafter": arm.drafter,
        "concurrency": arm.concurrency,
        "requests": len(arm.requests),
        **acceptance_lengths(groups, tokens, steps, arm.run.slots + 1),
        "tokens_per_second": _speed(arm),
        "accuracy": sum(marked) / len(marked) if marked else None,
        "looping": sum(request.loops for request in arm.requests),
    }


def left_out(results: Results) -> list[str]:
    """Sentences on the prompts and turns that were too long to run."""

    def numbers(indices: list[int]) -> str:
        return ", ".join(str(index + 1) for index in indices)

    sentences = []
    if results.too_long:
        sentences.append(
            f"Too long for the context, and in no figure: prompt {numbers(results.too_long)}."
        )
    for arm in results.arms:
        if arm.outgrown:
            sentences.append(
                f"With {arm.drafter}, later turns outgrew the context in prompt "
                f"{numbers(arm.outgrown)}."
            )
    return sentences
