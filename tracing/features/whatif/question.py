"""What a user asks of what-if, in a command or in Python, and which figures answer that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from tracing.engines.interface import Progress
from tracing.features.whatif.exact import exact_whatif
from tracing.features.whatif.own_policy import OwnPolicy
from tracing.features.whatif.policies import Policy, parse_policy
from tracing.features.whatif.result import ExactWhatIf
from tracing.request.unused import choices_in
from tracing.runs.tables.trace_set import TraceSet
from tracing.stats.costs import Costs


@dataclass(frozen=True)
class WhatIfQuestion:
    """The arguments as they were given. docs/what-if.md says what each means."""

    exact: bool
    policies: Sequence[str | OwnPolicy]
    costs: str | None
    measure: bool  # whether the costs are to be timed on this machine
    options: Mapping[str, Any]

    @property
    def wants_exact(self) -> bool:
        """Whether traces are to get exact figures, and not quick estimates."""
        return bool(self.exact or self.policies or self.costs)

    @property
    def needs_text(self) -> bool:
        """Whether it takes the answers' text, which a server's counters do not have."""
        return bool(self.exact or self.policies or self.measure or choices_in(self.options))

    @cached_property
    def asked_policies(self) -> list[Policy]:
        """The policies that were named. They are kept, since reading one may run a user's file."""
        return [parse_policy(name) for name in self.policies]

    @property
    def typed_costs(self) -> Costs | None:
        """The costs that were given as a text, if any were."""
        return Costs.parse(self.costs) if self.costs else None

    def check_spelling(self) -> None:
        """Refuse a mistyped policy or cost now, since reading the traces may take minutes."""
        _ = self.asked_policies, self.typed_costs

    def simulate(self, traces: TraceSet, progress: Progress) -> ExactWhatIf:
        """Return the exact figures for these traces."""
        return exact_whatif(
            traces, self.asked_policies, self.typed_costs, self.measure, self.options, progress
        )
