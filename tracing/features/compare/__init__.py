"""Ranking runs against the first, on the prompts that they share.

A `Scoreboard` is the whole job: its `pair` compares two runs, and `large_drops` is its gate for CI.
"""

from tracing.features.compare.gates import large_drops
from tracing.features.compare.scoreboard import Scoreboard

__all__ = ["Scoreboard", "large_drops"]
