"""Any number of runs, measured against the first: overall, by tag, by prompt and by token."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from dflash2.english import counted, in_a_sentence
from dflash2.errors import UserError
from tracing.features.compare.pairing import shared_prompts
from tracing.format.trace import Trace
from tracing.runs.tables.trace_set import TraceSet
from tracing.stats.comparison import (
    Comparison,
    compare_in_order,
    length_change,
    same_anchors,
)
from tracing.stats.headline import replay_notes
from tracing.stats.intervals import Interval, excludes_zero, length_interval
from tracing.stats.pooling import conversations, grouped, set_warnings, tag_groups
from tracing.stats.real_steps import real_steps

MOST_RUNS = 26  # each has a letter
WORST_PROMPTS = 10  # prompts
_COSTLIEST = 10  # tokens, or phrases
_NO_REJECTION = ("stopped", "all accepted", "plain")

Row = dict[str, Any]


@dataclass(frozen=True)
class RunScore:
    """One run's figures on some prompts. The first run has no `difference` from itself."""

    acceptance_length: float
    interval: Interval | None
    difference: float | None
    difference_interval: Interval | None

    @property
    def clear(self) -> bool:
        """Whether the difference's interval leaves out zero."""
        return excludes_zero(self.difference_interval)


@dataclass(frozen=True)
class Group:
    """The prompts that have one value of a tag, and how each run does on them."""

    tag: str
    value: str | None
    prompts: int
    scores: list[RunScore | None]  # by run
    traces: list[list[int]]  # by run


@dataclass(frozen=True)
class RankedPrompt:
    """A prompt, with its acceptance length in each run that answers it."""

    text: str
    traces: list[int | None]  # its number in each run, from 0
    lengths: list[float | None]


@dataclass(frozen=True)
class Cost:
    """A token or a phrase, and the steps that ended in a rejection there."""

    text: str
    where: list[list[list[int]]]  # by run, the (trace, step) pairs that it ended

    @property
    def steps(self) -> list[int]:
        return list(map(len, self.where))


def letter(run: int) -> str:
    """A run's letter in reports: A for the first."""
    return chr(ord("A") + run)


class Scoreboard:
    """Some runs, each measured against the first.

    `sides` has each run's traces of the prompts that all the runs share, in one order. If they
    share no prompt, it has every answered trace of each run.
    """

    def __init__(self, runs: Sequence[TraceSet], names: Sequence[str]) -> None:
        if not 0 < len(runs) <= MOST_RUNS:
            raise UserError(f"Give 1 to {MOST_RUNS} runs to compare, not {len(runs)}.")
        for name, run in zip(names, runs, strict=True):
            if not run.answered_numbers():
                raise UserError(f"{name} has no steps, so there is nothing to compare.")
        self.runs = runs
        self.names = list(names)
        self.numbers = shared_prompts(runs)  # each side's traces, by their numbers in its run
        self.shared = bool(self.numbers[0])
        if not self.shared:
            self.numbers = [run.answered_numbers() for run in runs]
        self.sides = [run.only(numbers) for run, numbers in zip(runs, self.numbers, strict=True)]
        self.same_anchors = all(same_anchors(self.sides[0], side) for side in self.sides[1:])
        self._steps = [real_steps(side) for side in self.sides]

    @cached_property
    def scores(self) -> list[RunScore]:
        """Each run's score against the first."""
        return [self.between(0, run) for run in range(len(self.runs))]

    @cached_property
    def pair(self) -> Comparison:
        """The first two runs side by side. A divergence's trace is its number in the first run."""
        pair = compare_in_order(self.sides[0], self.sides[1])
        divergences = [
            replace(divergence, trace=self.numbers[0][divergence.trace])
            for divergence in pair.divergences
        ]
        return replace(pair, partings=divergences, warnings=self.warnings)

    @cached_property
    def same_texts(self) -> int:
        """The number of prompts that every run answered with the same text."""
        if not self.shared:
            return 0
        by_prompt = zip(*(side.headers for side in self.sides), strict=True)
        return sum(len({header.text for header in headers}) == 1 for headers in by_prompt)

    @cached_property
    def warnings(self) -> list[str]:
        """Each run's own warnings, and then those on how the runs were paired."""
        warnings = []
        left_out = []
        for run, (traces, side) in enumerate(zip(self.runs, self.sides, strict=True)):
            notes = set_warnings(traces) + replay_notes(side)
            warnings += [f"{letter(run)}: {text}" for text in notes]
            if len(side) < len(traces):
                left_out.append(f"{counted(len(traces) - len(side), 'trace')} of {letter(run)}")
        if left_out and not self.shared:
            warnings.append(f"Traces with no steps are left out: {in_a_sentence(left_out)}.")
        elif left_out:
            warnings.append(
                "Only the prompts that every run answers are compared, which leaves out "
                f"{in_a_sentence(left_out)}."
            )
        if not self.shared:
            warnings.append(
                "The runs share no prompt, so a difference may come from the prompts alone."
            )
        return warnings

    def between(
        self, baseline: int, run: int, chosen: Sequence[Sequence[int]] | None = None
    ) -> RunScore:
        """A run's score against a baseline run, on each side's `chosen` traces or on all."""
        traces, steps = self._part_of(run, chosen)
        units = grouped(conversations(traces)[steps["trace"]], steps.length, np.ones(len(steps)))
        most = 1 + max(header.run.slots for header in traces.headers)
        length = float(steps.length.mean())
        spread = length_interval(units, most)
        baseline_traces, baseline_steps = self._part_of(baseline, chosen)
        if baseline == run or baseline_steps.empty:
            return RunScore(length, spread, None, None)
        gain = length - float(baseline_steps.length.mean())
        change = length_change(baseline_traces, traces, baseline_steps, steps, self.same_anchors)
        return RunScore(length, spread, gain, change.interval)

    def _part_of(
        self, run: int, chosen: Sequence[Sequence[int]] | None
    ) -> tuple[TraceSet, pd.DataFrame]:
        """A side's chosen traces and their steps, with the traces numbered from 0 again."""
        places = list(chosen[run] if chosen else range(len(self.sides[run])))
        steps = self._steps[run]
        steps = steps[steps["trace"].isin(places)]
        renumbered = steps.assign(trace=np.searchsorted(places, steps["trace"]))
        return self.sides[run].only(places), renumbered

    @cached_property
    def groups(self) -> list[Group]:
        """The scores for the commonest values of each tag that groups the prompts."""
        tags_by_side = [[header.tags for header in side.headers] for side in self.sides]
        if self.shared:
            tags_by_prompt = [_merged(tags) for tags in zip(*tags_by_side, strict=True)]
            tags_by_side = [tags_by_prompt for _ in self.sides]
        else:
            tags_by_prompt = [tags for side_tags in tags_by_side for tags in side_tags]
        return [
            self._group(tag, value, prompts, tags_by_side)
            for tag, value, prompts in tag_groups(tags_by_prompt)
        ]

    def _group(
        self, tag: str, value: str | None, prompts: int, tags_by_side: list[list[dict[str, str]]]
    ) -> Group:
        chosen = [
            [place for place, tags in enumerate(side_tags) if tags.get(tag) == value]
            for side_tags in tags_by_side
        ]
        scores = []
        traces = []
        for run, places in enumerate(chosen):
            scores.append(self.between(0, run, chosen) if places else None)
            traces.append([self.numbers[run][place] for place in places])
        return Group(tag, value, prompts, scores, traces)

    def worst(self, count: int = WORST_PROMPTS) -> list[RankedPrompt]:
        """The prompts with the lowest acceptance length, as a mean over the runs."""
        runs = range(len(self.runs))
        lengths_by_side = [steps.groupby("trace").length.mean().tolist() for steps in self._steps]
        # Shared prompts are answered by all the runs, and other prompts by one run each.
        run_groups = [list(runs)] if self.shared else [[run] for run in runs]
        prompts = []
        for answering in run_groups:
            for place, header in enumerate(self.sides[answering[0]].headers):
                numbers = [self.numbers[run][place] if run in answering else None for run in runs]
                lengths = [
                    lengths_by_side[run][place] if run in answering else None for run in runs
                ]
                prompts.append(RankedPrompt(header.prompt_start, numbers, lengths))
        return sorted(prompts, key=_mean_length)[:count]

    def hard_traces(self, count: int = WORST_PROMPTS) -> Iterator[Trace]:
        """Yield a trace of each of the worst prompts, from the first run that answers it."""
        for prompt in self.worst(count):
            for run, number in zip(self.runs, prompt.traces, strict=True):
                if number is not None:
                    yield run.load(number)
                    break

    def costliest(self, column: Literal["wanted", "phrase"]) -> list[Cost]:
        """The tokens, or the phrases that end in one, at which the most drafts were rejected."""
        rejections = []
        for side, numbers in zip(self.sides, self.numbers, strict=True):
            steps = side.steps("cause", column)
            # A redacted trace's tokens are named by their place, and say nothing of the text.
            has_text = np.array([not header.redaction for header in side.headers], bool)
            steps = steps[~steps.cause.isin(_NO_REJECTION) & has_text[steps["trace"]]]
            rejections.append(steps.assign(trace=np.take(numbers, steps["trace"])))
        by_run = [steps[column].value_counts() for steps in rejections]
        counts = pd.concat(by_run, axis=1).fillna(0)
        repeated = counts[counts.max(axis=1) > 1]
        totals = repeated.sum(axis=1).sort_index().sort_values(ascending=False, kind="stable")
        costs = []
        for text in totals.index[:_COSTLIEST]:
            ended = [steps.loc[steps[column] == text, ["trace", "step"]] for steps in rejections]
            costs.append(Cost(text, [steps.values.tolist() for steps in ended]))
        return costs

    def frames(self, worst: int = WORST_PROMPTS) -> dict[str, pd.DataFrame]:
        """The scoreboard as tables. `run` is a run's letter, and `trace` a number in it, from 0."""
        return {
            "runs": pd.DataFrame(self._run_rows()),
            "tags": pd.DataFrame(_tag_rows(self.groups)),
            "worst": pd.DataFrame(_prompt_rows(self.worst(worst))),
            "tokens": pd.DataFrame(_cost_rows(self.costliest("wanted"))),
            "phrases": pd.DataFrame(_cost_rows(self.costliest("phrase"))),
        }

    def _run_rows(self) -> list[Row]:
        return [
            {"run": letter(run), "name": self.names[run], "prompts": len(self.sides[run])}
            | vars(score)
            for run, score in enumerate(self.scores)
        ]


def _merged(tags_by_run: Sequence[dict[str, str]]) -> dict[str, str]:
    """A shared prompt's tags: all that any run gives it. The earliest run's value wins."""
    merged: dict[str, str] = {}
    for tags in reversed(tags_by_run):
        merged |= tags
    return merged


def _mean_length(prompt: RankedPrompt) -> float:
    return float(np.mean([length for length in prompt.lengths if length]))


def _tag_rows(groups: Sequence[Group]) -> list[Row]:
    rows = []
    for group in groups:
        for run, score in enumerate(group.scores):
            if score:
                row = {"tag": group.tag, "value": group.value, "run": letter(run)}
                rows.append({**row, "prompts": group.prompts, **vars(score)})
    return rows


def _prompt_rows(prompts: Sequence[RankedPrompt]) -> list[Row]:
    rows = []
    for prompt in prompts:
        for run, (trace, length) in enumerate(zip(prompt.traces, prompt.lengths, strict=True)):
            if trace is not None:
                row = {"prompt": prompt.text, "run": letter(run)}
                rows.append({**row, "trace": trace, "acceptance_length": length})
    return rows


def _cost_rows(costs: Sequence[Cost]) -> list[Row]:
    rows = []
    for cost in costs:
        for run, where in enumerate(cost.where):
            pairs = [tuple(pair) for pair in where]
            rows.append(
                {"text": cost.text, "run": letter(run), "steps": len(pairs), "where": pairs}
            )
    return rows
