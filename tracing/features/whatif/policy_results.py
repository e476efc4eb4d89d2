"""Each policy's figures, its speed at given costs, and what to set."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from dflash2.advice import Advice, Use
from dflash2.errors import listed
from tracing.features.whatif.costs import Costs
from tracing.features.whatif.policies import Policy
from tracing.features.whatif.tallies import Floats, Tallies
from tracing.format.trace import Run
from tracing.runs.tables.trace_set import TraceSet
from tracing.stats.pooling import set_warnings

RECORDED, PLAIN = "recorded", "plain decoding"
_ENGINES = ("vLLM", "SGLang", "llama.cpp")
_CANNOT_RUN = ("oracle",)


@dataclass(frozen=True)
class PolicyResult:
    """A change is from the baseline, paired, with a 95% interval where one holds."""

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
    policy: str | None  # None if nothing is clearly faster than the baseline
    text: str
    settings: dict[str, str] = field(default_factory=dict)  # by engine, where it has one


@dataclass(frozen=True)
class Exact:
    policies: list[PolicyResult]  # the baseline first
    recorded: PolicyResult | None
    costs: str | None
    recommendation: Recommendation | None
    warnings: list[str]
    speed_note: str = ""  # what the speeds do not tell, if the costs were measured here

    def only(self, policies: Sequence[Policy]) -> list[PolicyResult]:
        """In that order. With none given, all."""
        rows = {row.policy: row for row in self.policies}
        return [rows[policy.spec] for policy in policies] or self.policies


def results(traces: TraceSet, tallies: Tallies, costs: Costs | None, own_drafter: bool) -> Exact:
    """The figures of the policies that were tallied over these traces."""
    rows = [_result(tallies, policy, costs) for policy in tallies.policies]
    recorded = None
    warnings = set_warnings(traces)
    if tallies.recorded is not None:
        recorded = _compared(tallies, RECORDED, "The steps in the trace", tallies.recorded, None)
        gap = abs(recorded.steps - rows[0].steps)
        if own_drafter and not tallies.sampled and gap > 2 + 0.02 * recorded.steps:
            warnings.append(
                f"The run took {recorded.steps:,} steps, but {rows[0].policy} takes "
                f"{rows[0].steps:,} here. So its engine or its device drafts otherwise, and these "
                "figures are the transformers engine's."
            )
    if costs is None:
        return Exact(rows, recorded, None, None, warnings)
    if costs.draft is None:
        warnings.append("The costs have no draft=MS, so drafting is taken as free.")
    if wide := [row.policy for row in rows if row.speed_up is None]:
        warnings.append(
            f"The costs end at width {max(costs.verify)}, which is too narrow for {listed(wide)}."
        )
    return Exact(rows, recorded, str(costs), _recommendation(tallies, rows, costs), warnings)


def _result(tallies: Tallies, policy: Policy, costs: Costs | None) -> PolicyResult:
    spec, counts = policy.spec, tallies.steps[policy.spec]
    verified = float(counts.sum((0, 1)) @ np.arange(counts.shape[2]) / counts.sum())
    found = _compared(tallies, spec, policy.words, counts.sum((1, 2)), verified)
    found = replace(found, drafts="sampled" if spec in tallies.sampled else "greedy")
    return found if costs is None else _timed(tallies, found, _time(tallies, policy, costs), costs)


def _compared(
    tallies: Tallies, name: str, meaning: str, steps: Floats, verified: float | None
) -> PolicyResult:
    first, total = tallies.policies[0].spec, round(float(steps.sum()), 6)
    length = float(tallies.tokens.sum() / total)
    found = PolicyResult(
        name, meaning, int(total) if total.is_integer() else total, length, verified
    )
    if name == first:
        return found
    before = tallies.steps[first].sum((1, 2))
    base = float(tallies.tokens.sum() / before.sum())
    low, high = _gains(tallies, steps, before, base)
    return replace(found, change=round(length - base, 9) + 0.0, low=low, high=high)


def _gains(
    tallies: Tallies, cost: Floats, before: Floats, scale: float = 1, error: float = 0
) -> tuple[float, float] | tuple[None, None]:
    """The interval of `scale` times the share gained by spending `cost` in place of `before`."""
    if (ratios := tallies.ratio_interval(cost, before)) is None:
        return None, None
    return scale * (1 / ratios[1] / (1 + error) - 1), scale * ((1 + error) / ratios[0] - 1)


def _time(tallies: Tallies, policy: Policy, costs: Costs) -> Floats | None:
    """A draft model takes a pass for each slot. Any other drafter takes one for a block."""
    counts, run = tallies.steps[policy.spec], tallies.run
    passes = policy.slots(run) / run.slots if run.method == "draft_model" else 1
    each = costs.of_steps(counts.shape[2] - 1, passes)
    return None if each is None else (counts * each).sum((1, 2))


def _timed(tallies: Tallies, row: PolicyResult, time: Floats | None, costs: Costs) -> PolicyResult:
    if time is None:
        return row
    row = replace(row, speed_up=float(tallies.tokens.sum() * costs.verify[1] / time.sum()))
    first = tallies.policies[0]
    if row.policy == first.spec or (before := _time(tallies, first, costs)) is None:
        return row
    low, high = _gains(tallies, time, before, error=costs.error)
    change = float(before.sum() / time.sum() - 1)
    return replace(row, speed_change=change, speed_low=low, speed_high=high)


def _recommendation(tallies: Tallies, rows: list[PolicyResult], costs: Costs) -> Recommendation:
    """The fastest that is clearly faster. If no server can be set to it, the fastest that can."""
    base, run = rows[0].policy, tallies.run
    if rows[0].speed_up is None:
        return Recommendation(
            None, f"Give a cost for width {run.verified + 1}, which {base} needs."
        )
    plain = PolicyResult(PLAIN, "", tallies.tokens.sum(), 1, 0)
    others = [*rows[1:], _timed(tallies, plain, tallies.tokens * costs.verify[1], costs)]
    settings = {x.spec: _settings(x, run) for x in tallies.policies if x.kind not in _CANNOT_RUN}
    settings[PLAIN] = dict.fromkeys(_ENGINES, "Start it without a drafter.")
    others = [row for row in others if row.policy in settings and row.speed_change is not None]
    clear = [row for row in others if (row.speed_low or 0) > 0]
    if not clear:
        known = any(row.speed_low is not None for row in others)
        why = "Nothing tried is faster beyond the error" if known else "This is too little text"
        return Recommendation(None, f"{why}, so keep {base}. More prompts would narrow the error.")
    clear.sort(key=lambda row: -(row.speed_change or 0))
    best, usable = clear[0], next((row for row in clear if settings[row.policy]), None)

    def gain(row: PolicyResult) -> str:
        return (
            f"{row.speed_change:.1%} faster than {base} "
            f"(95% interval {row.speed_low:.1%} to {row.speed_high:.1%})"
        )

    text = f"At these costs {best.policy} is {gain(best)}."
    if not settings[best.policy].keys() & set(_ENGINES):
        servable = next((row for row in clear if settings[row.policy].keys() & set(_ENGINES)), None)
        text += " No setting of vLLM, SGLang or llama.cpp is known to give it."
        if servable:
            text += f" Of those that they have, {servable.policy} is {gain(servable)}."
        elif usable and usable is not best:
            text += f" This program's engine has {usable.policy}, which is {gain(usable)}."
        usable = servable or usable
    return Recommendation(best.policy, text, settings[usable.policy] if usable else {})


def _settings(policy: Policy, run: Run) -> dict[str, str]:
    """A server's draft count shortens the block itself, so it is `block`, and not `verify`."""
    here = "This program"
    if policy.kind in ("block", "chain"):
        slots = policy.slots(run)
        return {
            "vLLM": f'"num_speculative_tokens": {slots} in --speculative-config',
            "SGLang": f"--speculative-num-draft-tokens {slots + 1}",
            "llama.cpp": f"--spec-draft-n-max {slots}",
            here: Advice(Use("block_size", slots + run.block_size - run.slots)),
        }
    if policy.kind == "ngram":
        slots = policy.argument or run.slots
        config = {"method": "ngram", "num_speculative_tokens": slots}
        config |= {"prompt_lookup_min": 1, "prompt_lookup_max": 3}
        other = " (its lookup differs, so measure it)"
        return {
            "vLLM": f"--speculative-config '{json.dumps(config)}' (it verifies every slot)",
            "SGLang": "--speculative-algorithm NGRAM" + other,
            "llama.cpp": "--spec-type ngram-simple" + other,
            here: Advice(Use("drafter", "ngram"), " ", Use("block_size", slots + 1)),
        }
    own = {"verify": Use("verify", policy.argument), "no-selector": Use("selector", False)}
    return {here: Advice(own[policy.kind])} if policy.kind in own else {}
