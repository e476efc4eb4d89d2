"""Which anchors a run visits. It needs no torch, so the analysis can use it too."""

from collections.abc import Sequence


def count_steps(accepted: Sequence[int]) -> int:
    """The steps of a run over a text, given the drafts accepted at each of its anchors in order."""
    anchor = 0
    steps = 0
    while anchor < len(accepted):
        anchor += accepted[anchor] + 1
        steps += 1
    return steps
