"""The arguments that `whatif` and `figures` share."""

from collections.abc import Mapping, Sequence
from typing import Any

from tracing.features.whatif import WhatIfQuestion
from tracing.features.whatif.own_policy import OwnPolicy


def question_of(
    exact: bool,
    policies: str | Sequence[str | OwnPolicy],
    costs: str | None,
    options: Mapping[str, Any],
) -> WhatIfQuestion:
    """Return the question that these arguments of `whatif` or `figures` put.

    `costs="measure"` asks for exact figures, at costs that are timed on this machine.
    """
    if policies and isinstance(policies, str):
        policies = [policies]
    if costs == "measure":
        return WhatIfQuestion(
            exact=True, policies=policies, costs=None, measure=True, options=options
        )
    costs_text = str(costs) if costs else None
    return WhatIfQuestion(exact, policies, costs_text, measure=False, options=options)
