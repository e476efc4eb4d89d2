"""What other ways of drafting would give. docs/what-if.md explains the policies.

`quick_whatif` estimates from the recorded lattices. `exact_whatif` drafts at every position, keeps
those lattices, and runs each policy along them. `calibrate` and `measure_costs` time this machine.
"""

from tracing.features.whatif.calibration import calibrate, measure_costs
from tracing.features.whatif.exact import Drafting, draft_and_tally, exact_whatif, save_lattices
from tracing.features.whatif.quick import quick_whatif
from tracing.stats.costs import Costs

__all__ = [
    "Costs",
    "Drafting",
    "calibrate",
    "draft_and_tally",
    "exact_whatif",
    "measure_costs",
    "quick_whatif",
    "save_lattices",
]
