"""llama.cpp's log: some lines that sum up each request, and with LLAMA_TRACE=1 one a step."""

import re
from collections import Counter, OrderedDict
from collections.abc import Mapping
from dataclasses import dataclass, field

from tracing.counters.ledger import MOST_GROUPS, Ledger
from tracing.counters.logs import (
    COUNT,
    DECIMAL,
    count_in,
    ratio_in,
    shares_in,
    source_of,
    time_of,
)
from tracing.counters.readings import LLAMA_CPP, CounterFile, survivors
from tracing.counters.running_totals import RunningTotals
from tracing.counters.stated import Group, Stated

WORDS = ("accept", "eval time", "task ", "acc per pos", "#gen drafts", "listening on")
_TASK = re.compile(r"task (\d+) \|")
_STEP = re.compile(r"accepted +(\d{1,3})/ *(\d{1,3}) draft tokens(?!,)")  # not the debug copy
_TOKENS = re.compile(rf"\beval time =(?<!prompt eval time =)[ \d.]+ms / *{COUNT} tokens")
_DRAFT_LINE = re.compile(r"draft acceptance(?: rate)? *=")
_RATE = re.compile(rf"draft acceptance(?: rate)? *= *{DECIMAL} *\(")
_COUNTS = re.compile(rf"\( *{COUNT} accepted */ *{COUNT} generated")
_LENGTH = re.compile(rf"mean (?:len|acceptance length) *= *{DECIMAL}")
_SURVIVAL = re.compile(r"(?:acceptance rate per position|acc per pos) *= *\(([\d., ]+)\)")
_METHOD = re.compile(r"statistics +([\w-]{1,40}):")
_CALLS = re.compile(rf"#calls\(b,g,a\) = *{COUNT} +{COUNT}")  # requests begun, and tries to draft
_METHOD_TOTALS = {
    name: re.compile(rf"#{words} = *{COUNT}")
    for name, words in (
        ("steps", "gen drafts"),
        ("drafted", "gen tokens"),
        ("accepted", "acc tokens"),
    )
}
_MOST_OPEN_TASKS = 4096  # far more than a server runs at once
_MOST_OPEN_SUMMARIES = 16  # a summary's lines come together, unless servers share a file
_NO_SLOTS = (
    "For acceptance by slot, start the server with LLAMA_TRACE=1. Recent builds also have it in "
    "their /metrics."
)
_UNFINISHED = "In {readings}, the file has no summary, so only the logged steps count."
Task = tuple[Group, str]  # the server, and the task's number if the lines give it


@dataclass
class _LoggedSteps:
    """The steps of one request so far."""

    order: int  # among the requests, by their first step
    by_accepted: Counter[int] = field(default_factory=Counter)
    accepted: int = 0
    drafted: int = 0
    slots: int = 0
    verifying_again: bool = False

    def add(self, accepted: int, drafted: int, restores: bool) -> None:
        """Count a step.

        After "restore checkpoint", llama.cpp verifies the accepted drafts once more and logs that
        as a step, which is not counted here.
        """
        if not self.verifying_again:
            self.by_accepted[accepted] += 1
            self.accepted += accepted
            self.drafted += drafted
            self.slots = max(self.slots, drafted)
        self.verifying_again = restores

    def survived(self) -> list[float]:
        return survivors([self.by_accepted.get(count, 0) for count in range(self.slots + 1)])


@dataclass
class _Summary:
    """The lines that sum up one request, so far. They keep their order, but any may be absent."""

    stated: Stated
    steps: _LoggedSteps | None
    has_draft_line: bool = False
    is_released: bool = False


class LlamaCppLog:
    """Makes a reading of each request: the finished ones, and then the unfinished."""

    def __init__(self) -> None:
        self._ledger = Ledger("log", "request")
        self._last_tasks: dict[Group, str] = {}  # a line that names none belongs to the last named
        self._steps: OrderedDict[Task, _LoggedSteps] = OrderedDict()  # longest silent first
        self._summaries: OrderedDict[Task, _Summary] = OrderedDict()
        self._tasks_begun = 0
        self._lines_fed = 0
        self._first_line_is_headless = False
        self._last_step_line = ""
        self._method_ledger = Ledger("log", "interval")
        self._method_totals = RunningTotals()

    def feed(self, line: str) -> None:
        self._lines_fed += 1
        if "#gen drafts" in line:
            self._add_method_totals(line)
        elif "listening on" in line:
            self._restart(source_of(line))
        elif match := _STEP.search(line):
            self._last_step_line = line
            steps = self._open_steps(self._task(line))
            steps.add(int(match[1]), int(match[2]), "restore checkpoint" in line)
        elif match := _TOKENS.search(line):
            self._add_tokens(line, int(match[1]))
        elif _DRAFT_LINE.search(line):
            self._add_draft_line(line)
        elif "mean " in line or " per pos" in line:
            self._add_ratios(line)
        elif "task " in line:
            task = self._task(line)
            if "stop processing" in line and task in self._summaries:
                self._summaries[task].is_released = True

    def finish(self) -> CounterFile | None:
        while self._summaries:
            self._end_oldest_summary(is_last=len(self._summaries) == 1)
        for task in sorted(self._steps, key=lambda task: self._steps[task].order):
            self._add_unfinished(task)
        file = self._ledger.finish()
        if file is None or file.basis == "no steps":
            file = self._method_ledger.finish(self._method_totals.notes()) or file
        if file and file.readings and not any(reading.survived for reading in file.readings):
            file.notes.append(_NO_SLOTS)
        return file

    def _task(self, line: str) -> Task:
        source = source_of(line)
        if match := _TASK.search(line):
            if len(self._last_tasks) > MOST_GROUPS:
                self._last_tasks.clear()
            self._last_tasks[source] = match[1]
        return source, self._last_tasks.get(source, "")

    def _restart(self, source: Group) -> None:
        for task in [task for task in self._summaries if task[0] == source]:
            self._end_summary(task)
        for task in [task for task in self._steps if task[0] == source]:
            self._add_unfinished(task)
        self._ledger.restart(source)

    def _open_steps(self, task: Task) -> _LoggedSteps:
        """A task's steps. With too many tasks open, the longest silent one is ended."""
        if task not in self._steps:
            self._steps[task] = _LoggedSteps(order=self._tasks_begun)
            self._tasks_begun += 1
        self._steps.move_to_end(task)
        if len(self._steps) > _MOST_OPEN_TASKS:
            self._add_unfinished(next(iter(self._steps)))
        return self._steps[task]

    def _add_unfinished(self, task: Task) -> None:
        steps = self._steps.pop(task)
        stated = Stated(LLAMA_CPP, task[0], time_of(self._last_step_line), remarks=[_UNFINISHED])
        self._ledger.add(_with_logged_steps(stated, steps))

    def _begin_summary(self, task: Task, line: str) -> _Summary:
        """Begin a task's summary, and end the ones before it if the task already has one."""
        while task in self._summaries or len(self._summaries) >= _MOST_OPEN_SUMMARIES:
            self._end_oldest_summary()
        stated = Stated(LLAMA_CPP, task[0], time_of(line))
        self._summaries[task] = _Summary(stated, self._steps.pop(task, None))
        return self._summaries[task]

    def _add_tokens(self, line: str, tokens: int) -> None:
        if self._lines_fed == 2 and self._first_line_is_headless:
            self._summaries.clear()  # that line was the end of "prompt eval time"
        if self._lines_fed == 1:
            self._first_line_is_headless = not _TASK.search(line)
        summary = self._begin_summary(self._task(line), line)
        summary.stated.tokens = max(0, tokens - 1)  # the prefill gives the first

    def _add_draft_line(self, line: str) -> None:
        task = self._task(line)
        summary = self._summaries.get(task)
        if summary is None or summary.has_draft_line:
            summary = self._begin_summary(task, line)
        summary.has_draft_line = True
        summary.stated.rate = ratio_in(_RATE, line)
        if match := _COUNTS.search(line):
            summary.stated.accepted = int(match[1])
            summary.stated.drafted = int(match[2])
        self._add_ratios(line)

    def _add_ratios(self, line: str) -> None:
        """Take a line's length and survival. They follow the counts, on their line or the next."""
        length = ratio_in(_LENGTH, line)
        survival = shares_in(_SURVIVAL, line)
        if not (length or survival):
            return
        task = self._task(line)
        summary = self._summaries.get(task)
        if summary is None or summary.stated.survival or (length and summary.stated.length):
            summary = self._begin_summary(task, line)
        summary.has_draft_line = True
        summary.stated.length = length or summary.stated.length
        summary.stated.survival = survival

    def _end_oldest_summary(self, is_last: bool = False) -> None:
        self._end_summary(next(iter(self._summaries)), is_last)

    def _end_summary(self, task: Task, is_last: bool = False) -> None:
        summary = self._summaries.pop(task)
        stated = summary.stated
        steps = summary.steps
        if steps and stated.accepted is None and stated.length is None:
            _with_logged_steps(stated, steps)
        elif steps and _are_all_steps(steps, stated):
            stated.steps = steps.by_accepted.total()
            stated.survived = steps.survived()
        elif not summary.has_draft_line:
            stated.drafted = 0
            stated.may_be_cut = is_last and not summary.is_released
        self._ledger.add(stated)

    def _add_method_totals(self, line: str) -> None:
        """Take a drafting method's running totals, for a file that gives no steps of requests."""
        on_line = {name: count_in(pattern, line) for name, pattern in _METHOD_TOTALS.items()}
        counts = {name: count for name, count in on_line.items() if count is not None}
        method = _METHOD.search(line)
        if not method or len(counts) < len(on_line):
            return
        group = (*source_of(line), f"method {method[1]}")
        if calls := _CALLS.search(line):
            counts |= {"requests": int(calls[1]), "tries": int(calls[2])}
        rise = self._method_totals.rise(group, counts)
        self._add_tries(source_of(line), rise)
        self._method_ledger.add(
            Stated(
                LLAMA_CPP,
                group,
                time_of(line),
                steps=rise["steps"],
                drafted=rise["drafted"],
                accepted=rise["accepted"],
            )
        )

    def _add_tries(self, source: Group, rise: Mapping[str, float]) -> None:
        """Give the request just summed up its tries to draft, if the totals rose by it alone."""
        newest = next(reversed(self._summaries.values()), None)
        if newest is None or newest.stated.group != source or rise.get("requests") != 1:
            return
        stated = newest.stated
        if (rise["drafted"], rise["accepted"]) == (stated.drafted, stated.accepted):
            stated.tries = rise["tries"]


def _are_all_steps(steps: _LoggedSteps, summary: Stated) -> bool:
    """Whether the logged steps are all of a request's. Rotating a log may take the first away."""
    if steps.accepted != summary.accepted:
        return False
    return summary.drafted is None or steps.drafted >= summary.drafted


def _with_logged_steps(stated: Stated, steps: _LoggedSteps) -> Stated:
    """Give a request the counts of its logged steps, which may not be all that made its tokens."""
    stated.steps = steps.by_accepted.total()
    stated.accepted = steps.accepted
    stated.drafted = steps.drafted
    stated.survived = steps.survived()
    stated.tokens = None
    return stated
