"""The viewer's view model: a trace's steps, with everything that is derived from them.

A message replaces the viewer's steps from `first` on, and its notes from `notes_first` on. So a
running trace sends only what is new.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from pydantic_core import to_json

from dflash2.proposers import METHODS
from tracing.analysis.doctor import Finding
from tracing.analysis.sentences import sentence, step_outcomes
from tracing.analysis.whatif import with_and_without_selector
from tracing.format.tokens import label, pieces
from tracing.format.trace import Step, Trace
from tracing.tables.outcomes import (
    Outcome,
    acceptance_probability,
    outcomes,
    pick_values,
    step_length,
)
from tracing.tables.paths import ORACLE, successors
from tracing.tables.reduce import ACCEPTED, PATH
from tracing.tables.trace_set import TraceSet

ViewModel = dict[str, Any]
_METHOD_NAMES = {name: method.title for name, method in METHODS.items()} | {
    "eagle3": "EAGLE-3",
    "mtp": "MTP",
    "draft_model": "Draft model",
    "plain": "Plain decoding",
}


def method_name(method: str) -> str:
    return _METHOD_NAMES.get(method, method)


def encode(value: Any) -> str:
    return to_json(value, inf_nan_mode="strings", exclude_none=True).decode()


def whole(
    one: TraceSet, trace: Trace, findings: Sequence[Finding] = (), known: int = 0
) -> ViewModel:
    """A finished trace and the set that holds it alone, for a viewer that has `known` steps."""
    message = _message(trace, known, 0, step_outcomes(one, trace), running=False)
    head, notes = message["head"], message["notes"]
    for note, found in zip(notes, _paths(one), strict=True):
        note["paths"] = found
    if len(steps := with_and_without_selector(one)):
        gain = steps.on.mean() - steps.off.mean()
        head["figures"].append([f"{gain:+.2f}", "from the selector, in hindsight"])
    head["warnings"] = sum(finding.severity != "note" for finding in findings)
    head["worst"] = _worst(trace, notes)
    return message


def growing(trace: Trace, known: int) -> ViewModel:
    """The steps after the first `known`. Recent notes come again, as their hindsight has grown."""
    noted = max(0, known - trace.run.slots)
    return _message(trace, known, noted, outcomes(trace, noted), running=True)


def excerpt(trace: Trace, index: int) -> ViewModel:
    """One step alone, without its other paths."""
    return _message(trace, index, index, outcomes(trace, index, index + 1), running=False)


def _message(
    trace: Trace, first: int, notes_first: int, found: list[Outcome], running: bool
) -> ViewModel:
    end = notes_first + len(found)
    steps, noted = trace.steps[first:end], trace.steps[notes_first:end]
    used = set().union(*(step.token_ids() for step in steps), *(o.ahead for o in found))
    used |= {outcome.wanted for outcome in found if outcome.wanted is not None}
    return {
        "head": _head(trace, end, running),
        "labels": {token: label(token, trace.tokens[token]) for token in used},
        "first": first,
        "steps": steps,
        "texts": _texts(trace, steps),
        "notes_first": notes_first,
        "notes": [_note(trace, *pair) for pair in zip(noted, found, strict=True)],
    }


def _head(trace: Trace, count: int, running: bool) -> ViewModel:
    run, replay = trace.run, trace.kind == "replay"
    figures = []
    if count:
        mean = sum(step_length(trace, step) for step in trace.steps[:count]) / count
        figures.append([f"{mean:.2f}", "tokens a step" + ", in hindsight" * replay])
    figures.append([f"{count:,}", "step" if count == 1 else "steps"])
    about = [method_name(run.method) + " replay" * replay, run.target.name.rpartition("/")[2]]
    about.append(
        f"temperature {run.sampling.temperature:g}" if run.sampling.temperature else "greedy"
    )
    about += ["selector off"] * (run.candidate_walk and not run.selector)
    about += [run.engine] * (run.engine != "transformers")
    notices = [f"The run failed: {run.error}"] * (trace.status == "failed")
    notices += ["Stopped early; the steps so far are kept."] * (
        trace.status == "cancelled" and not running
    )
    if trace.output.untraced:
        notices.append(f"The answer went on: {trace.output.untraced}")
    if run.dropped:
        notices.append(f"{run.dropped} steps have no lattice: it did not pair with their verify.")
    if run.missing:
        where = "in a replay" if replay else "by this engine"
        notices.append(f"Not recorded {where}: {', '.join(run.missing)}.")
    return {
        "figures": figures,
        "about": " · ".join(about),
        "notices": notices,
        "prompt": trace.prompt.text,
        "prefill": "".join(pieces(trace.output.token_ids[:1], trace.tokens)),
        "candidate_walk": run.candidate_walk,
        "slots": run.slots,
        "sampled": run.sampling.temperature > 0 and not replay,
        "running": running,
    }


def _texts(trace: Trace, steps: list[Step]) -> list[list[tuple[str, str]]]:
    """Each step's pieces of running text, each with its source."""
    if not steps:
        return []
    start = steps[0].position + 1 - len(trace.prompt.token_ids)
    lead = trace.output.token_ids[max(0, start - 3) : start]  # a character may begin in these
    ids = [*lead, *(token for step in steps for token in step.emitted)]
    parts = iter(pieces(ids, trace.tokens)[len(lead) :])
    return [[(next(parts), _source(step, i)) for i in range(len(step.emitted))] for step in steps]


def _source(step: Step, index: int) -> str:
    if index < step.accepted:
        rescued = step.candidates and step.candidates[index][0] != step.path[index]
        return "rescue" if rescued else "draft"
    if index > step.accepted or not step.verified:
        return "plain"
    return "bonus" if step.accepted == step.verified else "correction"


def _note(trace: Trace, step: Step, outcome: Outcome) -> ViewModel:
    picks = (pick_values(step, slot) for slot in range(step.verified))
    return {
        "cause": outcome.cause,
        "length": outcome.length,
        "sentence": sentence(trace, step, outcome),
        "wanted": outcome.wanted,
        "rescues": outcome.rescues,
        "ahead": outcome.ahead,
        "chances": list(map(acceptance_probability, picks)),
        "next": successors(step.scores) if step.scores else None,
        "paths": {},
    }


def _paths(one: TraceSet) -> Iterator[ViewModel]:
    """For each step, each variant's path and how much of it the text accepts."""
    (steps,) = one.by_trace("steps", ["slots", *ACCEPTED.values()])
    (slots,) = one.by_trace("slots", list(PATH.values()))
    ids, end = slots.to_pydict(), 0
    for step in steps.to_pylist():
        start, end = end, end + step["slots"]
        yield {
            name: {
                "ids": [token for token in ids[PATH[name]][start:end] if token is not None],
                "accepted": step[column],
            }
            for name, column in ACCEPTED.items()
            if step[column] is not None
        }


def _worst(trace: Trace, notes: list[ViewModel]) -> int | None:
    """The step that left the most tokens in its lattice; of equals, the shortest."""

    def loss(index: int) -> tuple[int, int]:
        best = notes[index]["paths"].get(ORACLE, {"accepted": 0})["accepted"]
        return best - trace.steps[index].accepted, -notes[index]["length"]

    ended = [i for i, note in enumerate(notes) if note["cause"] != "stopped"]
    return max(ended, key=loss, default=None)
