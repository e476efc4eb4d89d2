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
    """Return what they ask. `costs="measure"` asks for exact figures at this machine's costs."""
    if policies and isinstance(policies, str):
        policies = [policies]
    if costs == "measure":
        return WhatIfQuestion(True, policies, costs=None, measure=True, options=options)
    typed_costs = str(costs) if costs else None
    return WhatIfQuestion(exact, policies, typed_costs, measure=False, options=options)
