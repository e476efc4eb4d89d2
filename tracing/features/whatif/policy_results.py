"""Each policy's figures, and its speed at given costs."""

from dataclasses import dataclass, replace

import numpy as np

from tracing.features.whatif.policies import PLAIN, Policy
from tracing.features.whatif.tallies import Floats, Tallies
from tracing.stats.costs import Costs

RECORDED = "recorded"


@dataclass(frozen=True)
class PolicyResult:
    """One policy's figures.

    A change is from the baseline, paired, with a 95% interval where one holds.
    """

    policy: str
    meaning: str
    steps: float
    acceptance_length: float
    verified_per_step: float | None  # drafts, without the anchor
    drafts: str | None = None  # greedy or sampled; with sampled ones, steps are expected values
    change: float | None = None  # in tokens a step
    low: float | None = None
    high: float | None = None
    speed_up: float | None = None  # over plain decoding
    speed_change: float | None = None  # as a share
    speed_low: float | None = None
    speed_high: float | None = None


def recorded_result(tallies: Tallies) -> PolicyResult | None:
    """The row of the steps that the traces took, if their anchors are those of a real run."""
    if tallies.recorded is None:
        return None
    meaning = "As the run was recorded"
    return _compared(tallies, RECORDED, meaning, tallies.recorded, None, tallies.run.slots)


def plain_result(tallies: Tallies, costs: Costs) -> PolicyResult:
    """The row of plain decoding, with its change in speed from the baseline."""
    steps = float(tallies.tokens.sum())
    row = PolicyResult(PLAIN.spec, "No drafts", steps, acceptance_length=1, verified_per_step=0)
    return _with_speed(tallies, row, tallies.tokens * costs.verify[1], costs)


def result_of(tallies: Tallies, policy: Policy, costs: Costs | None) -> PolicyResult:
    """The row of a policy that was tallied."""
    counts = tallies.steps[policy.spec]
    steps_by_drafts = counts.sum((0, 1))
    verified_per_step = round(float(steps_by_drafts @ np.arange(counts.shape[2]) / counts.sum()), 9)
    most_drafts = counts.shape[2] - 1
    words = policy.words(tallies.run)
    row = _compared(tallies, policy.spec, words, counts.sum((1, 2)), verified_per_step, most_drafts)
    row = replace(row, drafts="sampled" if policy.spec in tallies.sampled else "greedy")
    if costs is None:
        return row
    return _with_speed(tallies, row, _time(tallies, policy, costs), costs)


def _compared(
    tallies: Tallies,
    name: str,
    meaning: str,
    steps: Floats,
    verified: float | None,
    most_drafts: int,
) -> PolicyResult:
    """The row of a policy that takes these steps by unit, with its change from the baseline."""
    baseline = tallies.policies[0].spec
    total = round(float(steps.sum()), 6)
    length = float(tallies.tokens.sum() / total)
    row = PolicyResult(name, meaning, int(total) if total.is_integer() else total, length, verified)
    if name == baseline:
        return row
    baseline_steps = tallies.steps[baseline].sum((1, 2))
    baseline_length = float(tallies.tokens.sum() / baseline_steps.sum())
    most = 1 + max(most_drafts, tallies.run.slots)
    low, high = tallies.change(baseline_steps, steps, most).interval or (None, None)
    change = round(length - baseline_length, 9) + 0.0  # the addition turns -0.0 into 0.0
    return replace(row, change=change, low=low, high=high)


def _speed_interval(
    tallies: Tallies, baseline_time: Floats, time: Floats, error: float
) -> tuple[float, float] | tuple[None, None]:
    """The interval of the change in speed, as a share, widened by the error of the costs."""
    baseline_steps = round(tallies.steps[tallies.policies[0].spec].sum())
    change = tallies.change(baseline_time, time, 1 + tallies.run.slots, baseline_steps)
    if change.share_interval is None:
        return None, None
    low, high = change.share_interval
    return (1 + low) / (1 + error) - 1, (1 + high) * (1 + error) - 1


def _time(tallies: Tallies, policy: Policy, costs: Costs) -> Floats | None:
    """The ms that a policy takes, by unit. None if the costs do not reach its widest verify."""
    counts = tallies.steps[policy.spec]
    run = tallies.run
    # A draft model takes a pass for each slot. Any other drafter takes one for a block.
    passes = policy.slots(run) / run.slots if run.method == "draft_model" else 1
    step_ms = costs.of_steps(counts.shape[2] - 1, passes)
    if step_ms is None:
        return None
    if run.method == "ngram":  # the drafter's time is then that of a lookup, by any rule
        step_ms = step_ms[1]
    return np.sum(counts * step_ms, axis=(1, 2))


def _with_speed(
    tallies: Tallies, row: PolicyResult, time: Floats | None, costs: Costs
) -> PolicyResult:
    """The row with its speed-up and its change in speed from the baseline, where known."""
    if time is None:
        return row
    row = replace(row, speed_up=float(tallies.tokens.sum() * costs.verify[1] / time.sum()))
    baseline = tallies.policies[0]
    if row.policy == baseline.spec:
        return row
    baseline_time = _time(tallies, baseline, costs)
    if baseline_time is None:
        return row
    low, high = _speed_interval(tallies, baseline_time, time, costs.error)
    change = float(baseline_time.sum() / time.sum() - 1)
    return replace(row, speed_change=change, speed_low=low, speed_high=high)
