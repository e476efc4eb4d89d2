"""The viewer's view model, typed in assets/viewer/types.d.ts.

A trace is sent in three parts, so that a long one shows at once: its `head`; an `outline` with the
text and a bar for each step; and `pages` of steps, as they are needed.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from pydantic_core import to_json

from tracing.format.tokens import label, pieces
from tracing.format.trace import Message, Step, Trace
from tracing.report.inside_view import inside_view
from tracing.report.names import described
from tracing.report.sentences import rescued_slots, sentence, step_outcomes
from tracing.runs.tables.outcomes import (
    Outcome,
    acceptance_probability,
    outcomes,
    pick_values,
    step_length,
)
from tracing.runs.tables.paged_trace import PagedTrace
from tracing.runs.tables.pages import PAGE_STEPS
from tracing.runs.tables.paths import ORACLE, successors
from tracing.runs.tables.reduce import ACCEPTED, PATH
from tracing.runs.tables.trace_set import TraceSet
from tracing.stats.hindsight import variants, with_and_without_selector
from tracing.stats.summary import summarize

ViewModel = dict[str, Any]


class _Bar(NamedTuple):
    """What the outline needs of a step."""

    position: int
    accepted: int
    verified: int
    length: int
    cause: str
    rescues: tuple[int, ...]


def encode(value: Any) -> str:
    return to_json(value, inf_nan_mode="strings", exclude_none=True).decode()


def head(trace: PagedTrace) -> ViewModel:
    one = trace.one
    summary = summarize(one)
    found = _head(trace.text, trace.header.steps, summary.acceptance_length, running=False)
    if summary.acceptance_rate is not None:
        found["figures"].insert(1, [f"{summary.acceptance_rate:.0%}", "of drafts"])
    if len(steps := with_and_without_selector(one)):
        gain = steps.on.mean() - steps.off.mean()
        found["figures"].append([f"{gain:+.2f}", "from the selector, in hindsight"])
    return found | {"worst": _worst(one), "variants": variants(one).variant.tolist()}


def outline(trace: PagedTrace) -> ViewModel:
    (steps,), rescues = trace.one.by_trace("steps", _Bar._fields[:-1]), rescued_slots(trace.one)
    rows = enumerate(zip(*steps.to_pydict().values(), strict=True))
    bars = [_Bar._make((*row, rescues.get(index, ()))) for index, row in rows]
    return _outline(trace.text, 0, bars)


def page(trace: PagedTrace, number: int) -> ViewModel:
    found = steps_page(trace.one, trace.page(number), number * PAGE_STEPS)
    paths = _paths(trace.one, found["first"], len(found["steps"]))
    return found | {"notes": [x | {"paths": y} for x, y in zip(found["notes"], paths, strict=True)]}


def steps_page(one: TraceSet, part: Trace, first: int) -> ViewModel:
    """`part` has only some steps of the set's one trace, from `first` on. No other paths."""
    return _page(part, first, part.steps, step_outcomes(one, part, first))


def whole(trace: PagedTrace) -> ViewModel:
    """All its parts, for a page that has no server to ask."""
    count = -(-trace.header.steps // PAGE_STEPS)
    pages = [page(trace, number) for number in range(count)]
    return {"head": head(trace), "outline": outline(trace), "pages": pages}


def growing(trace: Trace, known: int) -> ViewModel:
    """A trace that is being written: its head, and its outline after the first `known` steps."""
    steps = trace.steps[known:]
    bars = [
        _Bar(step.position, step.accepted, step.verified, x.length, x.cause, x.rescues)
        for step, x in zip(steps, outcomes(trace, known), strict=True)
    ]
    mean = sum(step_length(trace, step) for step in trace.steps) / max(1, len(trace.steps))
    return {
        "head": _head(trace, len(trace.steps), mean or None, running=True),
        "outline": _outline(trace, known, bars),
    }


def growing_page(trace: Trace, number: int) -> ViewModel:
    first, last = number * PAGE_STEPS, (number + 1) * PAGE_STEPS
    return _page(trace, first, trace.steps[first:last], outcomes(trace, first, last))


def manner(trace: Trace) -> ViewModel:
    """What drawing any of its steps must know of a trace."""
    run = trace.run
    return {
        "about": described(run, trace.kind),
        "slots": run.slots,
        "sampled": run.sampling.temperature > 0 and trace.kind == "run",
    }


def _head(trace: Trace, count: int, length: float | None, running: bool) -> ViewModel:
    run, replay = trace.run, trace.kind == "replay"
    figures = [[f"{length:.2f}", "tokens a step" + ", in hindsight" * replay]] if length else []
    figures.append([f"{count:,}", "step" if count == 1 else "steps"])
    notices = [f"The run failed: {run.error}"] * (trace.status == "failed")
    if trace.status == "cancelled" and not running:
        notices.append("Stopped early; the steps so far are kept.")
    notices += [f"Not honoured: {name}." for name in trace.prompt.not_honoured[:4]]
    notices += [" ".join(trace.prompt.notices[:6])] * bool(trace.prompt.notices)
    if part := trace.excerpt:
        notices.append(
            f"An excerpt: step 0 here is step {part.first_step:,} of a trace with {part.steps:,}."
        )
    if trace.redacted:
        notices.append(
            "Redacted: t12 stands for a token of the answer, and c3 for another candidate."
        )
    if trace.output.untraced:
        notices.append(f"The answer went on: {trace.output.untraced}")
    if run.dropped:
        notices.append(f"{run.dropped} steps have no lattice: it did not pair with their verify.")
    if lacking := [name for name in ("candidates", "scores") if name in run.missing]:
        notices.append(f"This engine did not record the {' or the '.join(lacking)}.")
    return manner(trace) | {
        "figures": figures,
        "notices": notices,
        "prompt": trace.prompt.text,
        "earlier": _earlier(trace.prompt.messages),
        "steps": count,
        "pageSteps": PAGE_STEPS,
        "running": running,
        "worst": None,
        "variants": [],
    }


def _earlier(messages: list[Message]) -> list[Message]:
    """All but the prompt, which is shown by itself. After a tool's result, all."""
    return messages[:-1] if messages and messages[-1].role == "user" else messages


def _outline(trace: Trace, first: int, bars: Sequence[_Bar]) -> ViewModel:
    """Each token of `texts` has a letter in `sources`."""
    output, prompt = trace.output.token_ids, len(trace.prompt.token_ids)
    starts = [*(bar.position + 1 - prompt for bar in bars), len(output)]
    earlier = trace.excerpt.tokens_before if trace.excerpt else 0
    lead = max(0, starts[0] - 3)  # a character may begin in these
    parts = pieces(output[lead:], trace.tokens)
    texts = [parts[start - lead : end - lead] for start, end in pairwise(starts)]
    return {
        "first": first,
        "prefill": "".join(
            pieces(trace.prompt.token_ids[prompt - earlier :] + output[:1], trace.tokens)
        ),
        "lengths": [bar.length for bar in bars],
        "causes": [bar.cause for bar in bars],
        "texts": texts,
        "sources": [_sources(bar, len(own)) for bar, own in zip(bars, texts, strict=True)],
    }


def _sources(bar: _Bar, count: int) -> str:
    """d: an accepted draft. r: a rescue. c: a correction. b: a bonus. p: plain."""
    drafts = "".join("r" if slot in bar.rescues else "d" for slot in range(bar.accepted))
    last = "p" if not bar.verified else "b" if bar.accepted == bar.verified else "c"
    return (drafts + last).ljust(count, "p")[:count]


def _page(trace: Trace, first: int, steps: list[Step], found: list[Outcome]) -> ViewModel:
    used = set().union(*(step.token_ids() for step in steps), *(x.ahead for x in found))
    used |= {outcome.wanted for outcome in found if outcome.wanted is not None}
    return {
        "first": first,
        "labels": {token: label(token, trace.tokens[token]) for token in used},
        "steps": [x.model_copy(update={"inside": None}) if x.inside else x for x in steps],
        "notes": [_note(trace, *pair) for pair in zip(steps, found, strict=True)],
    }


def _note(trace: Trace, step: Step, outcome: Outcome) -> ViewModel:
    picks = (pick_values(step, slot) for slot in range(step.verified))
    return {
        "cause": outcome.cause,
        "sentence": sentence(trace, step, outcome),
        "wanted": outcome.wanted,
        "rescues": outcome.rescues,
        "ahead": outcome.ahead,
        "chances": list(map(acceptance_probability, picks)),
        "next": successors(step.scores) if step.scores else None,
        "paths": {},
        "inside": inside_view(trace, step),
    }


def _paths(one: TraceSet, first: int, count: int) -> Iterator[ViewModel]:
    """For each of these steps, each variant's path and how much of it the text accepts."""
    (steps,) = one.by_trace("steps", ["slots", *ACCEPTED.values()])
    (slots,) = one.by_trace("slots", list(PATH.values()))
    start = int(steps["slots"].to_numpy()[:first].sum())
    for step in steps.slice(first, count).to_pylist():
        ids, start = slots.slice(start, step["slots"]).to_pydict(), start + step["slots"]
        yield {
            name: {"ids": _present(ids[PATH[name]]), "accepted": step[column]}
            for name, column in ACCEPTED.items()
            if step[column] is not None
        }


def _present(tokens: Iterable[int | None]) -> list[int]:
    return [token for token in tokens if token is not None]


def _worst(one: TraceSet) -> int | None:
    """The step that left the most tokens in its lattice; of equals, the shortest."""
    steps = one.steps("accepted", "length", "cause", ACCEPTED[ORACLE])
    steps = steps[~steps.cause.isin(["stopped", "plain"])]
    steps = steps.assign(lost=steps[ACCEPTED[ORACLE]].fillna(0) - steps.accepted)
    ranked = steps.sort_values(["lost", "length"], ascending=[False, True])
    return int(ranked.step.iloc[0]) if len(ranked) else None


def one_step(trace: PagedTrace, index: int) -> ViewModel:
    part, place = trace.page(index // PAGE_STEPS), index % PAGE_STEPS
    part = part.model_copy(update={"steps": part.steps[place : place + 1]})
    return {"manner": manner(part), "page": steps_page(trace.one, part, index)}
