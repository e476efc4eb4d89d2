"""The result of exact what-if: each policy's figures and segments, and what to deploy."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import pandas as pd

from dflash2.english import counted
from dflash2.errors import listed
from tracing.engines.vllm.draft_options import vllm_only_drafting
from tracing.features.whatif.kept import traces_with_steps
from tracing.features.whatif.larger_block import is_worth_trying, share_accepting_all
from tracing.features.whatif.policies import PLAIN, Policy, larger_block
from tracing.features.whatif.policy_results import (
    RECORDED,
    PolicyResult,
    plain_result,
    recorded_result,
    result_of,
)
from tracing.features.whatif.policy_segments import SegmentResult, as_result, simulated_segments
from tracing.features.whatif.recommendation import Recommendation, recommend
from tracing.features.whatif.tallies import Tallies
from tracing.format.trace import Run
from tracing.runs.tables.trace_set import TraceSet
from tracing.stats.costs import Costs
from tracing.stats.pooling import set_warnings

# The baseline may differ from the recorded run by this many steps, plus this share of them.
_TOLERATED_STEPS = 2
_TOLERATED_SHARE = 0.02


@dataclass(frozen=True)
class ExactWhatIf:
    """The result of exact what-if."""

    policies: list[PolicyResult]  # the baseline first
    recorded: PolicyResult | None
    own_drafter: bool  # whether the policies use the drafter that the traces had
    costs: Costs | None
    labels: dict[str, str]  # by policy: its name, with its drafts where that could be misread
    advice: Recommendation  # by speed if there are costs, and else by steps
    segments: list[SegmentResult]
    larger_block: str | None  # the policy that tries one, if it is among the policies
    warnings: list[str]
    speed_note: str = ""  # what the speeds do not tell, if the costs are a preset or measured here

    def only(self, policies: Sequence[Policy]) -> list[PolicyResult]:
        """The rows of these policies, in their order. With none given, all rows."""
        rows = {row.policy: row for row in self.policies}
        return [rows[policy.spec] for policy in policies] or self.policies

    def advised(self) -> list[str]:
        """The simulated policies that the advice names, the most important first."""
        advice = self.advice
        names = [advice.best, advice.policy, advice.unavailable]
        names += [choice.policy for choice in advice.servers]
        return [name for name in dict.fromkeys(names) if name and name != PLAIN.spec]

    def differing_record(self) -> PolicyResult | None:
        """The row of the recorded run, unless it has just the baseline's drafter and steps."""
        if self.own_drafter and self.recorded and self.recorded.steps == self.policies[0].steps:
            return None
        return self.recorded

    def as_json(self, asked: Sequence[Policy]) -> dict[str, Any]:
        """The result by its JSON keys, with the rows of the policies that were asked for."""
        return {
            "policies": self.only(asked),
            "recorded": self.recorded,
            "costs": str(self.costs) if self.costs else None,
            "recommendation": self.advice if self.costs else None,
            "fewest_steps": None if self.costs else self.advice,
            "segments": self.segments,
            "warnings": self.warnings,
            "speed_note": self.speed_note,
            "baseline": self.policies[0],
        }

    def frames(self, asked: Sequence[Policy]) -> dict[str, pd.DataFrame]:
        """The result as frames, with the rows of the policies that were asked for."""
        baselines = [self.policies[0]]
        if self.recorded:
            baselines.append(self.recorded)
        tables: dict[str, list[Any]] = {
            "policies": self.only(asked),
            "baselines": baselines,
            "recommendation" if self.costs else "fewest_steps": [self.advice],
            "segments": self.segments,
        }
        return {name: pd.DataFrame(map(asdict, rows)) for name, rows in tables.items()}


def policy_figures(
    traces: TraceSet, tallies: Tallies, costs: Costs | None, own_drafter: bool
) -> ExactWhatIf:
    """The figures of the policies that were tallied over these traces."""
    answered = traces_with_steps(traces)
    by_policy = {policy: result_of(tallies, policy, costs) for policy in tallies.policies}
    rows = list(by_policy.values())
    recorded = recorded_result(tallies)
    by_segment = simulated_segments(answered, tallies)
    warnings = set_warnings(traces) + _not_simulated(answered)
    if recorded:
        by_segment += [as_result(RECORDED, segment) for segment in tallies.recorded_segments]
        if own_drafter and not tallies.sampled:
            warnings += _disagreement(rows[0], recorded, tallies.run)
    if costs:
        warnings += _gaps_in(costs, rows, tallies.run)
        by_policy[PLAIN] = plain_result(tallies, costs)

    advice = recommend(tallies.run, by_policy, costs)
    words = advice.text + _untried_block_words(answered, tallies, own_drafter)
    larger = larger_block(tallies.run)
    return ExactWhatIf(
        policies=rows,
        recorded=recorded,
        own_drafter=own_drafter,
        costs=costs,
        labels={policy.spec: policy.label(tallies.run) for policy in by_policy},
        advice=replace(advice, text=words),
        segments=by_segment,
        larger_block=larger.spec if larger in tallies.policies else None,
        warnings=warnings,
        speed_note=costs.preset.source if costs and costs.preset else "",
    )


def _not_simulated(traces: TraceSet) -> list[str]:
    """A warning for each option of vLLM's that shaped the run's drafts and no policy's."""
    sentences = [text for header in traces.headers for text in vllm_only_drafting(header.run)]
    return [
        f"{sentence} That is not simulated: the policies' figures and settings are for a server "
        "without it."
        for sentence in dict.fromkeys(sentences)
    ]


def _disagreement(baseline: PolicyResult, recorded: PolicyResult, run: Run) -> list[str]:
    """The warning, if the simulation of the run's own policy is far from the run."""
    gap = abs(recorded.steps - baseline.steps)
    may_have_drawn = run.is_own_method and run.samples_drafts
    tolerated = 0 if may_have_drawn else _TOLERATED_STEPS + _TOLERATED_SHARE * recorded.steps
    if gap <= tolerated:
        return []
    if may_have_drawn:
        cause = (
            "The run let the method sample its drafts. These figures are for the drafts that it "
            "gives when it does not sample."
        )
    elif run.is_own_method:
        cause = (
            "So the method drafted differently this time. It may draw at random, remember its "
            "earlier steps, or use code or data that has changed."
        )
    elif run.target.quantization_format == "int8":
        cause = "An 8-bit target rounds by all the tokens of a pass, so these figures are inexact."
    else:
        cause = (
            "So the run's engine or device drafts differently from the transformers engine, whose "
            "figures these are."
        )
    return [
        f"The run took {counted(round(recorded.steps), 'step')}, but {baseline.policy} takes "
        f"{baseline.steps:,} here. {cause}"
    ]


def _gaps_in(costs: Costs, rows: list[PolicyResult], run: Run) -> list[str]:
    """The warnings about what the costs leave out."""
    warnings = []
    if costs.draft is None:
        warnings.append(
            "The costs give no time for the drafter, so the speeds assume it takes none."
        )
    elif run.is_own_method:
        warnings.append(
            f"The speeds assume that your method takes {costs.draft:.3g} ms in every step, "
            "whatever it drafts. To measure its real speed, use `dflash2-lens bench`."
        )
    if too_wide := [row.policy for row in rows if row.speed_up is None]:
        warnings.append(
            f"The costs stop at {max(costs.verify)} tokens a pass, so there is no speed for "
            f"{listed(too_wide)}. Add the target's time for more tokens."
        )
    return warnings


def _untried_block_words(traces: TraceSet, tallies: Tallies, own_drafter: bool) -> str:
    """The line that suggests a larger block, if one looks promising and none was tried."""
    run = tallies.run
    was_tried = any(policy.slots(run) > run.slots for policy in tallies.policies)
    if was_tried or not own_drafter or not is_worth_trying(traces, own_drafter):
        return ""
    return (
        f"\n{share_accepting_all(traces):.0%} of the run's steps accept the whole block, so also "
        f"try a larger one, with the policy {larger_block(run).label(run)}."
    )
