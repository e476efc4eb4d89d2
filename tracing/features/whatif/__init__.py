"""What other ways of drafting would give. docs/what-if.md explains the policies.

`quick_whatif` estimates from the recorded lattices. `exact_whatif` drafts at every position, keeps
those lattices, and runs each policy along them. `exact_if_drafted` does that only where it needs no
model, so that the estimates can give way. `calibrate` and `measure_costs` time this machine.
A `WhatIfQuestion` says which of these a user's arguments ask for.
"""

from tracing.features.whatif.already_drafted import exact_if_drafted
from tracing.features.whatif.calibration import calibrate, measure_costs
from tracing.features.whatif.exact import Drafting, draft_and_tally, exact_whatif
from tracing.features.whatif.policy_report import exact_report
from tracing.features.whatif.question import WhatIfQuestion
from tracing.features.whatif.quick import quick_whatif
from tracing.stats.costs import Costs

__all__ = [
    "Costs",
    "Drafting",
    "WhatIfQuestion",
    "calibrate",
    "draft_and_tally",
    "exact_if_drafted",
    "exact_report",
    "exact_whatif",
    "measure_costs",
    "quick_whatif",
]
