"""A benchmark's figures."""

import re
from decimal import Decimal
from typing import Any

import pandas as pd

from tracing.format.results import Arm, Results
from tracing.stats.summary import acceptance_lengths

_NUMBER = re.compile(r"(?:(?<![\w)])-)?\d+(?:(?:,\d\d)*(?:,\d{3})+(?!\d))?(?:\.\d+)?")


def is_correct(answer: str, reference: str | None) -> bool | None:
    """Compare the answer's last boxed number, or else its last number, with the reference's."""
    wanted = (reference or "").rpartition("####")[2].strip()
    if not _NUMBER.fullmatch(wanted):
        return None
    _, box, boxed = answer.replace("{,}", ",").rpartition("\\boxed{")
    found = _NUMBER.findall(boxed)[:1] if box else _NUMBER.findall(answer)[-1:]
    return bool(found) and Decimal(found[0].replace(",", "")) == Decimal(wanted.replace(",", ""))


def arm_figures(results: Results) -> pd.DataFrame:
    """A row an arm. Speed-up is over plain decoding at equal concurrency, once both are whole."""
    whole = [arm for arm in results.arms if arm.prompts_done == results.prompts]
    plain = {arm.concurrency: _speed(arm) for arm in whole if arm.run.drafter is None}
    rows = []
    for arm in results.arms:
        base, speed = plain.get(arm.concurrency) if arm in whole else None, _speed(arm)
        rows.append(_figures(arm) | {"speed_up": speed / base if speed and base else None})
    return pd.DataFrame(rows, dtype=object)


def _speed(arm: Arm) -> float | None:
    return sum(request.tokens for request in arm.requests) / arm.seconds if arm.seconds else None


def _figures(arm: Arm) -> dict[str, Any]:
    requests = arm.requests
    groups, steps = [r.prompt for r in requests], [r.steps for r in requests]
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

    whole = f"Too long for the context, and in no figure: prompt {numbers(results.too_long)}."
    return [whole] * bool(results.too_long) + [
        f"With {arm.drafter}, later turns outgrew the context in prompt {numbers(arm.outgrown)}."
        for arm in results.arms
        if arm.outgrown
    ]
