"""Each policy's figures, its speed at given costs, and what to set."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from dflash2.advice import Advice, Use
from dflash2.errors import listed
from tracing.features.whatif.policies import Policy
from tracing.features.whatif.tallies import Floats, Tallies
from tracing.format.trace import Run
from tracing.runs.tables.trace_set import TraceSet
from tracing.stats.costs import Costs
from tracing.stats.pooling import set_warnings

RECORDED = "recorded"
PLAIN = "plain decoding"
_ENGINES = ("vLLM", "SGLang", "llama.cpp")
_THIS_PROGRAM = "This program"
_CANNOT_RUN = ("oracle",)
# The baseline may differ from the recorded run by this many steps, plus this share of them.
_TOLERATED_STEPS = 2
_TOLERATED_SHARE = 0.02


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


@dataclass(frozen=True)
class Recommendation:
    """The policy to use at the given costs, and how to set it."""

    policy: str | None  # None if nothing is clearly faster than the baseline
    text: str
    settings: dict[str, str] = field(default_factory=dict)  # by engine, where it has one


@dataclass(frozen=True)
class ExactWhatIf:
    """The result of exact what-if."""

    policies: list[PolicyResult]  # the baseline first
    recorded: PolicyResult | None
    costs: str | None
    recommendation: Recommendation | None
    warnings: list[str]
    speed_note: str = ""  # what the speeds do not tell, if the costs were measured here

    def only(self, policies: Sequence[Policy]) -> list[PolicyResult]:
        """The rows of these policies, in their order. With none given, all rows."""
        rows = {row.policy: row for row in self.policies}
        return [rows[policy.spec] for policy in policies] or self.policies


def policy_figures(
    traces: TraceSet, tallies: Tallies, costs: Costs | None, own_drafter: bool
) -> ExactWhatIf:
    """The figures of the policies that were tallied over these traces."""
    rows = [_result(tallies, policy, costs) for policy in tallies.policies]
    recorded = None
    warnings = set_warnings(traces)
    if tallies.recorded is not None:
        recorded = _compared(
            tallies, RECORDED, "The steps in the trace", tallies.recorded, None, tallies.run.slots
        )
        gap = abs(recorded.steps - rows[0].steps)
        should_agree = own_drafter and not tallies.sampled
        if should_agree and gap > _TOLERATED_STEPS + _TOLERATED_SHARE * recorded.steps:
            warnings.append(
                f"The run took {recorded.steps:,} steps, but {rows[0].policy} takes "
                f"{rows[0].steps:,} here. So its engine or its device drafts otherwise, and these "
                "figures are the transformers engine's."
            )
    if costs is None:
        return ExactWhatIf(rows, recorded, None, None, warnings)
    if costs.draft is None:
        warnings.append("The costs have no draft=MS, so drafting is taken as free.")
    if too_wide := [row.policy for row in rows if row.speed_up is None]:
        warnings.append(
            f"The costs end at width {max(costs.verify)}, which is too narrow for "
            f"{listed(too_wide)}."
        )
    return ExactWhatIf(rows, recorded, str(costs), _recommendation(tallies, rows, costs), warnings)


def _result(tallies: Tallies, policy: Policy, costs: Costs | None) -> PolicyResult:
    counts = tallies.steps[policy.spec]
    steps_by_drafts = counts.sum((0, 1))
    verified_per_step = round(float(steps_by_drafts @ np.arange(counts.shape[2]) / counts.sum()), 9)
    most_drafts = counts.shape[2] - 1
    row = _compared(
        tallies, policy.spec, policy.words, counts.sum((1, 2)), verified_per_step, most_drafts
    )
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
    return None if step_ms is None else (counts * step_ms).sum((1, 2))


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


def _recommendation(tallies: Tallies, rows: list[PolicyResult], costs: Costs) -> Recommendation:
    """Recommend the fastest policy that is clearly faster than the baseline, if there is one."""
    baseline = rows[0].policy
    run = tallies.run
    if rows[0].speed_up is None:
        return Recommendation(
            None, f"Give a cost for width {run.verified + 1}, which {baseline} needs."
        )
    plain = PolicyResult(
        PLAIN, "", steps=tallies.tokens.sum(), acceptance_length=1, verified_per_step=0
    )
    plain = _with_speed(tallies, plain, tallies.tokens * costs.verify[1], costs)
    settings = {
        policy.spec: _settings(policy, run)
        for policy in tallies.policies
        if policy.kind not in _CANNOT_RUN
    }
    settings[PLAIN] = dict.fromkeys(_ENGINES, "Start it without a drafter.")
    rivals = [
        row for row in (*rows[1:], plain) if row.policy in settings and row.speed_change is not None
    ]
    faster = [row for row in rivals if (row.speed_low or 0) > 0]
    if not faster:
        has_intervals = any(row.speed_low is not None for row in rivals)
        why = (
            "Nothing tried is faster beyond the error"
            if has_intervals
            else "This is too little text"
        )
        return Recommendation(
            None, f"{why}, so keep {baseline}. More prompts would narrow the error."
        )
    faster.sort(key=lambda row: -(row.speed_change or 0))
    return _recommend_fastest(faster, baseline, settings)


def _recommend_fastest(
    fastest_first: list[PolicyResult], baseline: str, settings: dict[str, dict[str, str]]
) -> Recommendation:
    """Name the fastest policy. If no server can be set to it, also name the fastest that can."""

    def gain(row: PolicyResult) -> str:
        return (
            f"{row.speed_change:.1%} faster than {baseline} "
            f"(95% interval {row.speed_low:.1%} to {row.speed_high:.1%})"
        )

    def is_servable(row: PolicyResult) -> bool:
        return any(engine in settings[row.policy] for engine in _ENGINES)

    best = fastest_first[0]
    text = f"At these costs {best.policy} is {gain(best)}."
    if is_servable(best):
        return Recommendation(best.policy, text, settings[best.policy])
    text += " No setting of vLLM, SGLang or llama.cpp is known to give it."
    if servable := next(filter(is_servable, fastest_first), None):
        text += f" Of those that they have, {servable.policy} is {gain(servable)}."
        return Recommendation(best.policy, text, settings[servable.policy])
    usable_here = next((row for row in fastest_first if settings[row.policy]), None)
    if usable_here is None:
        return Recommendation(best.policy, text)
    if usable_here is not best:
        text += f" This program's engine has {usable_here.policy}, which is {gain(usable_here)}."
    return Recommendation(best.policy, text, settings[usable_here.policy])


def _settings(policy: Policy, run: Run) -> dict[str, str]:
    """How to set this policy in each engine that has it.

    A server's draft count shortens the block itself, so it gives `block`, and not `verify`.
    """
    if policy.kind in ("block", "chain"):
        slots = policy.slots(run)
        return {
            "vLLM": f'"num_speculative_tokens": {slots} in --speculative-config',
            "SGLang": f"--speculative-num-draft-tokens {slots + 1}",
            "llama.cpp": f"--spec-draft-n-max {slots}",
            _THIS_PROGRAM: Advice(Use("block_size", slots + run.block_size - run.slots)),
        }
    if policy.kind == "ngram":
        slots = policy.argument or run.slots
        config = {
            "method": "ngram",
            "num_speculative_tokens": slots,
            "prompt_lookup_min": 1,
            "prompt_lookup_max": 3,
        }
        caveat = " (its lookup differs, so measure it)"
        return {
            "vLLM": f"--speculative-config '{json.dumps(config)}' (it verifies every slot)",
            "SGLang": "--speculative-algorithm NGRAM" + caveat,
            "llama.cpp": "--spec-type ngram-simple" + caveat,
            _THIS_PROGRAM: Advice(Use("drafter", "ngram"), " ", Use("block_size", slots + 1)),
        }
    if policy.kind == "verify":
        return {_THIS_PROGRAM: Advice(Use("verify", policy.argument))}
    if policy.kind == "no-selector":
        return {_THIS_PROGRAM: Advice(Use("selector", False))}
    return {}
