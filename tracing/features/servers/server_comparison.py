"""Comparing servers' files: before and after, or with and without a drafter."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from string import ascii_uppercase

import pandas as pd

from dflash2.errors import UserError
from tracing.counters.readings import CounterFile
from tracing.counters.speeds import Speeds
from tracing.features.servers.changes import (
    FEWEST_SAMPLES,
    AcceptanceChange,
    Length,
    SpeedChange,
    acceptance_change,
    is_judged,
    speed_changes,
)
from tracing.features.servers.counter_summary import (
    CounterSummary,
    accepted_a_step,
    summarize_counters,
)
from tracing.features.servers.pay_verdict import PayVerdict, Side, pay_verdict, pooled_setups
from tracing.features.servers.speed_report import load_words
from tracing.format.readable import one_field_a_line
from tracing.stats.large_drop import LargeDrop


@dataclass(frozen=True)
class ComparedFile:
    """One file's own figures. Those of drafting are None if it counts no drafts."""

    letter: str
    """Its letter in the comparison: A for the first."""
    file: str
    """The file's name."""
    engine: str
    """The engine that wrote it."""
    form: str
    """What the file is: "log", "metrics", "responses" or "benchmark"."""
    drafts: bool
    """Whether the file shows that the server had a drafter."""
    acceptance_length: float | None
    """Tokens a step."""
    over_all_steps: bool | None
    """If False, the acceptance length counts only the steps that drafted."""
    acceptance_rate: float | None
    """The share of the drafts that were accepted."""
    speeds: Speeds | None
    """Its speeds by load. None if it gives none."""


@dataclass(frozen=True)
class FilePair:
    """A file measured against an earlier one. Both are named by their letters."""

    before: str
    """The earlier file's letter."""
    after: str
    """The later file's letter."""
    verdict: PayVerdict
    """Which is faster, or why the files cannot tell."""
    acceptance: AcceptanceChange | None
    """The change in tokens a step. None unless both count the same kind of steps."""
    speeds: list[SpeedChange]
    """The change in speed at each load that both have."""


@dataclass(frozen=True)
class ServerComparison:
    """Servers' logs, metrics or benchmarks side by side."""

    verdict: str
    """The verdicts on all the pairs, as one text."""
    files: list[ComparedFile]
    """Each file's own figures."""
    pairs: list[FilePair]
    """Each later file, measured against an earlier one."""
    warnings: list[str]
    """What could not be compared, and why."""

    _repr_pretty_ = one_field_a_line

    def frames(self) -> dict[str, pd.DataFrame]:
        """Return the frames `files`, `verdicts`, `acceptance` and `speeds`, by name."""
        verdicts = []
        acceptance = []
        speeds = []
        for pair in self.pairs:
            letters = {"against": pair.before, "letter": pair.after}
            verdicts.append(letters | asdict(pair.verdict))
            if pair.acceptance:
                acceptance.append(letters | asdict(pair.acceptance))
            speeds += [letters | asdict(change) for change in pair.speeds]
        return {
            "files": pd.DataFrame(map(asdict, self.files)).drop(columns="speeds"),
            "verdicts": pd.DataFrame(verdicts),
            "acceptance": pd.DataFrame(acceptance),
            "speeds": pd.DataFrame(speeds),
        }


def compare_servers(files: Sequence[CounterFile]) -> ServerComparison:
    """Measure each file against the first earlier one that shares a load with it, or else A."""
    if not 2 <= len(files) <= len(ascii_uppercase):
        raise UserError(
            f"A comparison takes from 2 to {len(ascii_uppercase)} of a server's files, such as a "
            "log with a drafter and one without."
        )
    summaries = [summarize_counters(file) if file.readings else None for file in files]
    compared = list(map(_compared_file, ascii_uppercase, files, summaries))
    lengths = list(map(_lengths_of, files, summaries))
    pairs = []
    warnings = []
    for first, second in _pairing(compared):
        before = compared[first]
        after = compared[second]
        changes = _speed_changes(before, after)
        acceptance = _acceptance_change(lengths[first], lengths[second])
        if before.drafts and after.drafts and acceptance is None:
            warnings.append(
                f"The acceptance of {before.letter} and {after.letter} is not compared, since one "
                "counts all steps and the other only those that drafted, or one counts no steps."
            )
        verdict = pay_verdict(_side(before), _side(after), changes)
        pairs.append(FilePair(before.letter, after.letter, verdict, acceptance, changes))
    text = " ".join(pair.verdict.text for pair in pairs)
    return ServerComparison(text, compared, pairs, warnings)


def _compared_file(letter: str, file: CounterFile, summary: CounterSummary | None) -> ComparedFile:
    return ComparedFile(
        letter=letter,
        file=file.name,
        engine=file.engine,
        form=file.form,
        drafts=summary is not None or bool(file.speeds and file.speeds.shows_drafter),
        acceptance_length=summary.acceptance_length if summary else None,
        over_all_steps=summary.over_all_steps if summary else None,
        acceptance_rate=summary.acceptance_rate if summary else None,
        speeds=file.speeds,
    )


def _side(file: ComparedFile) -> Side:
    return Side(file.letter, file.drafts, file.speeds)


def _pairing(files: Sequence[ComparedFile]) -> list[tuple[int, int]]:
    """The places of the files to compare. So a sweep may have a file for each load and setup."""
    base_of = {}
    for place, file in enumerate(files):
        bases = [base for base in range(place) if _speed_changes(files[base], file)]
        if bases:
            base_of[place] = bases[0]
    return [
        (base_of.get(place, 0), place)
        for place in range(1, len(files))
        if place in base_of or place not in base_of.values()
    ]


def _speed_changes(before: ComparedFile, after: ComparedFile) -> list[SpeedChange]:
    if before.speeds is None or after.speeds is None:
        return []
    if pooled_setups(before.speeds) or pooled_setups(after.speeds):
        return []
    return speed_changes(before.speeds, after.speeds)


def _lengths_of(file: CounterFile, summary: CounterSummary | None) -> list[Length]:
    """A file's acceptance lengths: over all steps, and over those that drafted, where known."""
    if summary is None or summary.acceptance_length is None:
        return []
    estimate = accepted_a_step(file.readings) if summary.readings >= FEWEST_SAMPLES else None
    if estimate:
        estimate = replace(estimate, value=summary.acceptance_length)
    lengths = [Length(summary.acceptance_length, estimate, summary.steps, summary.over_all_steps)]
    if summary.over_all_steps and summary.engine_length is not None:
        lengths.append(Length(summary.engine_length, None, summary.drafting_steps, False))
    return lengths


def _acceptance_change(befores: list[Length], afters: list[Length]) -> AcceptanceChange | None:
    """The change in the first kind of length that both files have."""
    for before in befores:
        for after in afters:
            if before.over_all_steps == after.over_all_steps:
                return acceptance_change(before, after)
    return None


def server_drops(comparison: ServerComparison, percent: float) -> list[LargeDrop]:
    """The acceptance lengths, and the speeds at a like load, that fell by over `percent`.

    A pair in which neither can be judged is refused, since the gate could not fail on it.
    """
    drops = []
    for pair in comparison.pairs:
        figures: list[tuple[str, SpeedChange | AcceptanceChange]] = [
            (f"speed (requests: {load_words(change.running, change.request_rate)})", change)
            for change in pair.speeds
        ]
        if pair.acceptance:
            figures.append(("acceptance length", pair.acceptance))
        judged = [(name, change) for name, change in figures if is_judged(change)]
        if not judged:
            raise UserError(
                f"The gate has nothing to test: {pair.after} has neither an acceptance "
                f"length nor a speed that can be compared with {pair.before}'s."
            )
        for name, change in judged:
            if -100 * change.change > percent:
                fails = change.outcome == "lower"
                outcome = "fails" if fails else "passes, since that may be chance"
                text = (
                    f"{pair.after}'s {name} is {-change.change:.1%} below {pair.before}'s, which "
                    f"is more than the {percent:g}% allowed. The gate {outcome}."
                )
                drops.append(LargeDrop(fails, text))
    return drops
