"""The verdict that says whether drafting pays, or why two files cannot tell."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from dflash2.english import in_a_sentence
from tracing.counters.speeds import Speeds
from tracing.features.servers.changes import FEWEST_SAMPLES, SpeedChange, is_judged
from tracing.features.servers.speed_report import MEASURES, load_words

_MOST_LOADS_NAMED = 6
_MOST_CLAUSES = 4
_SAME_LOAD = "Speeds can be compared only at about the same load."
_LEADS = {  # by the verdict's kind
    # Of one file with a drafter and one without:
    "net win": "Drafting pays.",
    "net loss": "Drafting slows the server down.",
    # Of any other two:
    "faster": "The speed went up.",
    "slower": "The speed went down.",
    # Of either:
    "depends on the load": "Which is faster depends on the load.",
    "no clear difference": "There is no clear difference in speed.",
    "cannot tell": "These files cannot tell which is faster.",
}


class Side(NamedTuple):
    """One file of a comparison."""

    letter: str
    drafts: bool
    speeds: Speeds | None


@dataclass(frozen=True)
class PayVerdict:
    """The verdict on two files. Its `text` is its `lead`, and then its `detail`."""

    kind: str
    """The verdict as a code, such as "net win" or "cannot tell". `_LEADS` has them all."""
    text: str
    """The verdict in words."""

    @property
    def lead(self) -> str:
        """The first sentence, which gives the answer."""
        return _LEADS[self.kind]

    @property
    def detail(self) -> str:
        """The rest, which gives the figures or the reason."""
        return self.text.removeprefix(f"{self.lead} ")


def pay_verdict(before: Side, after: Side, changes: Sequence[SpeedChange]) -> PayVerdict:
    """Say what the changes of speed from one file to another mean."""
    judged = list(filter(is_judged, changes))
    if not judged:
        return _verdict("cannot tell", _why_not(before, after, changes))
    assert before.speeds and after.speeds
    tests_drafting = before.drafts != after.drafts and _is_same_setup(before.speeds, after.speeds)
    is_turned = tests_drafting and before.drafts  # the sentence is then about the first file
    subject, other = (before, after) if is_turned else (after, before)
    findings = [_finding(change, is_turned) for change in judged]
    kind = _kind({finding.word for finding in findings}, tests_drafting)
    speeds = f"{subject.letter} is {_joined(_clauses(findings))}."
    if tests_drafting:
        sides = f"{subject.letter} drafts, and {other.letter} shows no drafts."
        return _verdict(kind, f"{sides} {speeds}")
    why_not_drafting = _why_not_drafting(before, after)
    return _verdict(kind, f"Compared with {other.letter}, {speeds} {why_not_drafting}")


def _verdict(kind: str, detail: str) -> PayVerdict:
    return PayVerdict(kind, f"{_LEADS[kind]} {detail}")


def _is_same_setup(before: Speeds, after: Speeds) -> bool:
    """Whether the engine and the model are the same, as far as the files say."""
    if before.engine != after.engine:
        return False
    if before.models and after.models:
        return _short_name(before.models[0]) == _short_name(after.models[0])
    return True


def _short_name(model: str) -> str:
    return model.rstrip("/").rpartition("/")[2]


class _Finding(NamedTuple):
    word: str  # faster, slower, or that it is not clear
    size: float  # as a share of the other side's speed
    change: SpeedChange


def _finding(change: SpeedChange, is_turned: bool) -> _Finding:
    size = change.before / change.after - 1 if is_turned else change.change
    if change.outcome == "not clear":
        return _Finding("not clearly faster or slower", size, change)
    return _Finding("faster" if size > 0 else "slower", size, change)


def _clause_key(finding: _Finding) -> tuple[str, bool]:
    return finding.word, finding.change.request_rate is None


def _kind(words: set[str], tests_drafting: bool) -> str:
    if {"faster", "slower"} <= words:
        return "depends on the load"
    if "faster" in words:
        return "net win" if tests_drafting else "faster"
    if "slower" in words:
        return "net loss" if tests_drafting else "slower"
    return "no clear difference"


def _clauses(findings: Sequence[_Finding]) -> list[str]:
    """A clause for each load, or for alike neighbours if they are unclear or there are many."""
    runs = []
    for _, group in groupby(findings, key=_clause_key):
        run = list(group)
        if len(findings) > _MOST_CLAUSES or run[0].change.outcome == "not clear":
            runs.append(run)
        else:
            runs += [[finding] for finding in run]
    clauses = []
    last_unit = ""
    for run in runs:
        loads = _load_list([finding.change for finding in run])
        clause = f"{_size_words(run)}{run[0].word} at {loads}"
        unit = "a second" if run[0].change.request_rate else "at once"
        if unit != last_unit:
            clause += f" request {unit}" if loads == "1" else f" requests {unit}"
        last_unit = unit
        clauses.append(clause)
    return clauses


def _load_list(changes: Sequence[SpeedChange]) -> str:
    """Some loads, as "1, 4 and 8", or if there are many as "1 to 64"."""
    loads = [f"{change.request_rate or change.running:g}" for change in changes]
    if len(loads) > _MOST_LOADS_NAMED:
        return _span(loads)
    return in_a_sentence(loads)


def _size_words(findings: Sequence[_Finding]) -> str:
    """What stands before "faster" or "slower", such as "12% to 80% "; nothing if it is unclear."""
    if findings[0].change.outcome == "not clear":
        return ""
    sizes = sorted(abs(finding.size) for finding in findings)
    return _span([f"{size:.0%}" for size in sizes]) + " "


def _span(figures: Sequence[str]) -> str:
    return figures[0] if figures[0] == figures[-1] else f"{figures[0]} to {figures[-1]}"


def _joined(parts: Sequence[str]) -> str:
    """Some clauses, with a comma before the last "and", since a clause may hold an "and" too."""
    *others, last = parts
    return f"{', '.join(others)}, and {last}" if others else last


def _why_not_drafting(before: Side, after: Side) -> str:
    if before.drafts and after.drafts:
        return "Both draft. To see whether drafting pays, add a file from a server with no drafter."
    if not before.drafts and not after.drafts:
        return "Neither shows any drafts, so this says nothing about drafting."
    return "They are from different engines or models, so drafting may not be the cause."


def pooled_setups(speeds: Speeds) -> str | None:
    """What makes a file's speeds those of more than one setup, if anything does."""
    if len(speeds.models) > 1:
        return "several models"
    if speeds.starts > 1:
        return f"{speeds.starts:,} servers or restarts, whose settings may differ"
    return None


def _why_not(before: Side, after: Side, changes: Sequence[SpeedChange]) -> str:
    """Why no speed of two files could be judged."""
    if before.speeds is None and after.speeds is None:
        return (
            f"Neither {before.letter} nor {after.letter} holds speeds, and acceptance alone does "
            "not say whether drafting pays."
        )
    for side in (before, after):
        if fault := _fault_of(side):
            return fault
    assert before.speeds and after.speeds
    if any(change.outcome == "other traffic" for change in changes):
        return (
            f"Where {before.letter} and {after.letter} have the same load, their prompts or "
            "answers differ in length, which changes the speed too."
        )
    if changes:
        return (
            f"At each load that {before.letter} and {after.letter} share, one of them has fewer "
            f"than {FEWEST_SAMPLES} measurements of its speed."
        )
    return _why_unlike(before.letter, before.speeds, after.letter, after.speeds)


def _fault_of(side: Side) -> str | None:
    """Why a file's speeds can be compared with no others, if that is so."""
    if side.speeds is None:
        return f"{side.letter} holds no speeds, and acceptance alone does not say what is faster."
    if not side.speeds.by_load:
        return f"{side.letter} gives no speed, since its load was never steady."
    if pooled := pooled_setups(side.speeds):
        return f"{side.letter} holds {pooled}. Give each a file of its own."
    if not _loads_of(side.speeds):
        return f"{side.letter} does not show a steady number of running requests. {_SAME_LOAD}"
    return None


def _why_unlike(first: str, before: Speeds, second: str, after: Speeds) -> str:
    measures = [[speed.measure for speed in speeds.by_load] for speeds in (before, after)]
    if not set(measures[0]) & set(measures[1]):
        return (
            f"They measure different things. {first} has the speed of {MEASURES[measures[0][0]]}. "
            f"{second} has the speed of {MEASURES[measures[1][0]]}."
        )
    loads = [_loads_of(speeds) for speeds in (before, after)]
    if set(loads[0]) & set(loads[1]):
        return (
            f"Where {first} and {second} have the same load, they measure different kinds of speed."
        )
    named = ["; ".join(each[:_MOST_LOADS_NAMED]) for each in loads]
    return (
        f"{first} and {second} never ran at the same load (requests in {first}: {named[0]}, and in "
        f"{second}: {named[1]}). {_SAME_LOAD}"
    )


def _loads_of(speeds: Speeds) -> list[str]:
    known = [speed for speed in speeds.by_load if speed.running or speed.request_rate]
    return list(dict.fromkeys(load_words(speed.running, speed.request_rate) for speed in known))
