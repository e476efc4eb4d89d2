"""Any number of runs, measured against the first: overall, by tag, by prompt and by token."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from dflash2.errors import UserError
from tracing.features.compare.pairing import shared_prompts
from tracing.format.trace import Trace
from tracing.runs.tables.trace_set import TraceSet
from tracing.stats.comparison import (
    Comparison,
    compare_in_order,
    difference,
    same_anchors,
    step_lengths,
)
from tracing.stats.intervals import Interval, excludes_zero, interval, length_interval
from tracing.stats.pooling import conversations, grouped, grouping_tags, set_warnings

MOST_RUNS, MOST_GROUPS, WORST = 26, 24, 10
_COSTLIEST = 10
_NO_REJECTION = ("stopped", "all accepted", "plain")
_REPLAYED = (
    "A replay keeps its source's anchors, so its figure is an estimate. To rank drafters, give "
    "each a run of its own."
)


@dataclass(frozen=True)
class RunScore:
    """Of one run, on some prompts. The first run has no `difference` from itself."""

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
    tag: str
    value: str | None
    prompts: int
    scores: list[RunScore | None]  # by run
    traces: list[list[int]]  # by run


@dataclass(frozen=True)
class RankedPrompt:
    text: str
    traces: list[int | None]  # its number in each run, from 0
    lengths: list[float | None]


@dataclass(frozen=True)
class Cost:
    text: str
    where: list[list[list[int]]]  # by run, the (trace, step) pairs that it ended

    @property
    def steps(self) -> list[int]:
        return list(map(len, self.where))


def letter(run: int) -> str:
    return chr(ord("A") + run)


class Scoreboard:
    """`sides` hold the prompts that all the runs share, in one order; if none, all their own."""

    def __init__(self, runs: Sequence[TraceSet], names: Sequence[str]) -> None:
        if not 0 < len(runs) <= MOST_RUNS:
            raise UserError(f"A scoreboard takes 1 to {MOST_RUNS} runs, not {len(runs)}.")
        for name, run in zip(names, runs, strict=True):
            if not run.answered_numbers():
                raise UserError(f"{name} has no steps, so there is nothing to compare.")
        self.runs = runs
        self.names = list(names)
        self.numbers = shared_prompts(runs)  # each side's traces, by their numbers in its run
        self.shared = bool(self.numbers[0])
        if not self.shared:
            self.numbers = [run.answered_numbers() for run in runs]
        self.sides = [run.only(own) for run, own in zip(runs, self.numbers, strict=True)]
        self.same_anchors = all(same_anchors(self.sides[0], side) for side in self.sides[1:])
        replays = any(x.kind == "replay" for side in self.sides for x in side.headers)
        self.hindsight = self.same_anchors and replays and len(runs) > 1
        self._steps = [step_lengths(side, self.hindsight) for side in self.sides]

    @cached_property
    def scores(self) -> list[RunScore]:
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
        """The prompts that every run answered with the same text."""
        rows = zip(*(side.headers for side in self.sides), strict=False)
        return sum(len({header.text for header in row}) == 1 for row in rows) * self.shared

    @cached_property
    def warnings(self) -> list[str]:
        found = [
            f"{letter(run)}: {text}"
            for run, own in enumerate(self.runs)
            for text in set_warnings(own)
        ]
        lost = [len(run) - len(side) for run, side in zip(self.runs, self.sides, strict=True)]
        if counts := [f"{count} of {letter(run)}" for run, count in enumerate(lost) if count]:
            found.append(
                f"Traces left out, as not every run answers their prompt: {', '.join(counts)}."
            )
        if not self.shared:
            found.append(
                "The runs share no prompt, so a difference may come from the prompts alone."
            )
        anchored = any(
            x.kind == "replay" and not x.logged for side in self.sides for x in side.headers
        )
        return found + [_REPLAYED] * (anchored and len(self.runs) > 1)

    def between(
        self, first: int, run: int, chosen: Sequence[Sequence[int]] | None = None
    ) -> RunScore:
        """A run's score against another's, on each side's `chosen` traces or on all."""
        sides, steps = [], []
        for one in (first, run):
            own = list(chosen[one] if chosen else range(len(self.sides[one])))
            rows = self._steps[one][self._steps[one]["trace"].isin(own)]
            sides.append(self.sides[one].only(own))
            steps.append(rows.assign(trace=np.searchsorted(own, rows["trace"])))
        units = grouped(
            conversations(sides[1])[steps[1]["trace"]], steps[1].length, np.ones(len(steps[1]))
        )
        most = 1 + max(header.run.slots for header in sides[1].headers)
        length, spread = float(steps[1].length.mean()), length_interval(units, most)
        if first == run or steps[0].empty:
            return RunScore(length, spread, None, None)
        estimate = difference(sides[0], sides[1], steps[0], steps[1], self.same_anchors)
        return RunScore(length, spread, length - float(steps[0].length.mean()), interval(estimate))

    @cached_property
    def groups(self) -> list[Group]:
        return list(self._groups())

    def _groups(self) -> Iterator[Group]:
        """A shared prompt has a tag if any run gives it."""
        tags = [[header.tags for header in side.headers] for side in self.sides]
        if self.shared:
            rows = zip(*reversed(tags), strict=True)
            tags = [[{k: x for own in row for k, x in own.items()} for row in rows]] * len(tags)
        every = [own for side in tags[: 1 if self.shared else None] for own in side]
        for tag in grouping_tags(every):
            counts = Counter(own.get(tag) for own in every)
            if max(counts.values()) < 2:
                continue  # it names prompts, as an id does, and does not group them
            for value, count in counts.most_common(MOST_GROUPS):
                chosen = [
                    [i for i, own in enumerate(side) if own.get(tag) == value] for side in tags
                ]
                scores = [
                    self.between(0, run, chosen) if own else None for run, own in enumerate(chosen)
                ]
                traces = [
                    [numbers[i] for i in own]
                    for numbers, own in zip(self.numbers, chosen, strict=True)
                ]
                yield Group(tag, value, count, scores, traces)

    def worst(self, count: int = WORST) -> list[RankedPrompt]:
        """By the mean of the runs' acceptance lengths."""
        prompts, runs = [], range(len(self.runs))
        lengths = [steps.groupby("trace").length.mean().tolist() for steps in self._steps]
        for held in [runs] if self.shared else [[run] for run in runs]:
            for index, header in enumerate(self.sides[held[0]].headers):
                numbers = [self.numbers[run][index] if run in held else None for run in runs]
                own = [lengths[run][index] if run in held else None for run in runs]
                prompts.append(RankedPrompt(header.prompt_start, numbers, own))
        return sorted(prompts, key=lambda x: float(np.mean(list(filter(None, x.lengths)))))[:count]

    def hard_traces(self, count: int = WORST) -> Iterator[Trace]:
        """One of each of the worst prompts."""
        for prompt in self.worst(count):
            yield next(
                run.load(n)
                for run, n in zip(self.runs, prompt.traces, strict=True)
                if n is not None
            )

    def costliest(self, column: Literal["wanted", "phrase"]) -> list[Cost]:
        """The tokens, or the phrases that end in one, at which the most drafts were rejected."""
        rejections = []
        for side, numbers in zip(self.sides, self.numbers, strict=True):
            steps = side.steps("cause", column)
            steps = steps[~steps.cause.isin(_NO_REJECTION)]
            rejections.append(steps.assign(trace=np.take(numbers, steps["trace"])))
        each = pd.concat([own[column].value_counts() for own in rejections], axis=1).fillna(0)
        totals = each[each.max(axis=1) > 1].sum(axis=1).sort_index()
        return [
            Cost(
                text,
                [
                    own.loc[own[column] == text, ["trace", "step"]].values.tolist()
                    for own in rejections
                ],
            )
            for text in totals.sort_values(ascending=False, kind="stable").index[:_COSTLIEST]
        ]

    def frames(self, worst: int = WORST) -> dict[str, pd.DataFrame]:
        """`run` is a run's letter, and `trace` a number within it, from 0."""
        letters = list(map(letter, range(len(self.runs))))
        runs = zip(letters, self.names, self.sides, self.scores, strict=True)
        rows = {
            "runs": [{"run": a, "name": b, "prompts": len(c), **vars(d)} for a, b, c, d in runs],
            "tags": [
                {
                    "tag": one.tag,
                    "value": one.value,
                    "run": run,
                    "prompts": one.prompts,
                    **vars(score),
                }
                for one in self.groups
                for run, score in zip(letters, one.scores, strict=True)
                if score
            ],
            "worst": [
                {"prompt": one.text, "run": run, "trace": trace, "acceptance_length": length}
                for one in self.worst(worst)
                for run, trace, length in zip(letters, one.traces, one.lengths, strict=True)
                if trace is not None
            ],
        }
        for name, costs in (
            ("tokens", self.costliest("wanted")),
            ("phrases", self.costliest("phrase")),
        ):
            rows[name] = [
                {
                    "text": one.text,
                    "run": run,
                    "steps": len(where),
                    "where": list(map(tuple, where)),
                }
                for one in costs
                for run, where in zip(letters, one.where, strict=True)
            ]
        return {name: pd.DataFrame(own) for name, own in rows.items()}
