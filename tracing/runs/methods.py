"""What a run's drafting method is made of, so that nothing is said of a part that it lacks."""

from dflash2.proposers import METHODS
from tracing.format.trace import Run


def drafts_a_block(run: Run) -> bool:
    """Whether the drafter is DFlash2, DFlash or DSpark, which fill a block in one pass."""
    return run.drafts_blocks and run.method in METHODS


def runs_here(run: Run) -> bool:
    """Whether the transformers engine runs the run's drafter. A user's must be named again."""
    return run.drafter is not None and (run.is_own_method or run.method in METHODS)


def walks(run: Run) -> bool:
    """Whether the drafts were chosen by DFlash2's walk over the candidates."""
    return run.candidate_walk and run.selector
