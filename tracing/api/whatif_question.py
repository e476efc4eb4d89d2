"""What the arguments of `whatif` and of `figures` ask of what-if. Both read them here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tracing.engines.interface import Progress
from tracing.features.whatif import Costs, exact_whatif
from tracing.features.whatif.own_policy import OwnPolicy
from tracing.features.whatif.policies import Policy, parse_policy
from tracing.features.whatif.result import ExactWhatIf
from tracing.request.unused import choices_in
from tracing.runs.tables.trace_set import TraceSet


@dataclass(frozen=True)
class WhatIfQuestion:
    """The arguments as they were given. `tracing.whatif` says what each means."""

    exact: bool
    policies: str | Sequence[str | OwnPolicy]
    costs: str | None
    options: Mapping[str, Any]

    @property
    def wants_exact(self) -> bool:
        """Whether traces are to get exact figures, and not quick estimates."""
        return bool(self.exact or self.policies or self.costs)

    @property
    def measures_costs(self) -> bool:
        """Whether the costs are to be timed on this machine."""
        return self.costs == "measure"

    @property
    def needs_text(self) -> bool:
        """Whether it takes the answers' text, which a server's counters do not have."""
        return bool(self.exact or self.policies or self.measures_costs or choices_in(self.options))

    def simulate(self, traces: TraceSet, progress: Progress) -> tuple[ExactWhatIf, list[Policy]]:
        """Return the exact figures for these traces, and the policies that were asked for."""
        names = [self.policies] if isinstance(self.policies, str) else self.policies
        asked = [parse_policy(name) for name in names]
        typed_costs = None
        if self.costs and not self.measures_costs:
            typed_costs = Costs.parse(str(self.costs))
        figures = exact_whatif(
            traces, asked, typed_costs, self.measures_costs, self.options, progress
        )
        return figures, asked
