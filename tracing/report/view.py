"""The viewer's view model, typed in assets/viewer/types/trace.d.ts.

A trace is sent in three parts, so that a long one shows at once: its `head`; an `outline` with the
text and a bar for each step; and `pages` of steps, as they are needed.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from pydantic_core import to_json

from dflash2.english import counted
from tracing.format.tally import tally_of
from tracing.format.tokens import label, pieces
from tracing.format.trace import Message, Step, Tally, Trace
from tracing.report.inside_view import inside_view
from tracing.report.names import described, pair_scorer
from tracing.report.sentences import rescued_slots, sentence, step_outcomes
from tracing.report.text_before import text_before_anchor
from tracing.runs.methods import drafts_a_block
from tracing.runs.tables.outcomes import (
    Outcome,
    acceptance_probability,
    outcomes,
    pick_values,
)
from tracing.runs.tables.paged_trace import PagedTrace
from tracing.runs.tables.pages import PAGE_STEPS
from tracing.runs.tables.paths import BASELINE, ORACLE, successors
from tracing.runs.tables.reduce import ACCEPTED, PATH
from tracing.runs.tables.trace_set import TraceSet
from tracing.stats.headline import length_notes, other_anchors_note
from tracing.stats.hindsight import variants, with_and_without_selector
from tracing.stats.pooling import OLDER_REDACTION
from tracing.stats.summary import summarize

ViewModel = dict[str, Any]
Figure = list[str]  # a value, and the words after it
_REDACTED = (
    "Redacted: t12 stands for token 12 of the answer, and c3 for a slot's third candidate. "
    "Scores and probabilities are removed."
)
_OLDER_REDACTED = (
    f"{OLDER_REDACTION} t12 stands for a token of the answer, and c3 for another candidate."
)
_MOST_NOT_HONOURED = 4
_MOST_PROMPT_NOTICES = 6
_LEAD_TOKENS = 3  # a character of four bytes may begin this many tokens before its end


class _Bar(NamedTuple):
    """What the outline needs of a step."""

    position: int
    accepted: int
    verified: int
    length: int
    cause: str
    rescues: tuple[int, ...]


def encode(value: Any) -> str:
    """A view model as JSON. A model's fields that are None are left out."""
    return to_json(value, inf_nan_mode="strings", exclude_none=True).decode()


def head(trace: PagedTrace) -> ViewModel:
    """What stands above a finished trace: its figures, its notices and its prompt."""
    tables = trace.trace_set
    shown = _head(trace.text, trace.header.steps, _figures(tables), running=False)
    shown["notices"] += length_notes(tables)
    other_paths = variants(tables).variant.tolist()
    if not trace.header.run.candidate_walk:
        other_paths = [name for name in other_paths if name != BASELINE]  # it has no walk
    return shown | {
        "worst": _worst(tables),
        "variants": other_paths,
        "selectorGain": _selector_gain(tables),
    }


def _figures(tables: TraceSet) -> list[Figure]:
    """The headline of the one trace in `tables`. It has no figure of an excerpt's chosen steps."""
    (header,) = tables.headers
    tally = header.tally
    if header.excerpt:
        chosen = [f"{header.steps:,}", f"of its {counted(header.excerpt.steps, 'step')} shown"]
        if header.excerpt.whole is None:
            return [["Unknown", "tokens a step in the whole trace"], chosen]
        return [_length_figure(tally, " in the whole trace"), chosen]
    if not tally.steps:
        return [_steps_figure(0)]
    if other_anchors_note(tables):  # so the recorded steps' figures are not a run's
        shown = [f"{header.steps:,}", "shown, starting where the original run's did"]
        return [_length_figure(tally), _steps_figure(tally.steps), shown]

    figures = [_length_figure(tally)]
    if (rate := summarize(tables).acceptance_rate) is not None:
        figures.append([f"{rate:.0%}", "of drafts accepted"])
    figures.append(_steps_figure(tally.steps))
    return figures


def _selector_gain(tables: TraceSet) -> float | None:
    """The tokens a step that transition scores add, in hindsight. Only a whole run tells it."""
    (header,) = tables.headers
    if header.excerpt or other_anchors_note(tables):
        return None
    steps = with_and_without_selector(tables)
    if steps.empty:
        return None
    return float(steps.on.mean() - steps.off.mean())


def _length_figure(tally: Tally, where: str = "") -> Figure:
    estimated = ", estimated" if tally.estimate else ""
    return [f"{tally.length:.2f}", f"tokens a step{where}{estimated}"]


def _steps_figure(count: int) -> Figure:
    return [f"{count:,}", "step" if count == 1 else "steps"]


def outline(trace: PagedTrace) -> ViewModel:
    """A finished trace's text, and a bar for each of its steps."""
    (steps,) = trace.trace_set.by_trace(
        "steps", ("position", "accepted", "verified", "length", "cause")
    )
    rescues = rescued_slots(trace.trace_set)
    rows = zip(*steps.to_pydict().values(), strict=True)
    bars = [_Bar._make((*row, rescues.get(index, ()))) for index, row in enumerate(rows)]
    return _outline(trace.text, 0, bars)


def page(trace: PagedTrace, number: int) -> ViewModel:
    """A page of a finished trace's steps, with the paths that other ways of drafting would take."""
    first = number * PAGE_STEPS
    shown = steps_page(trace.trace_set, trace.page(number), first)
    paths = _paths(trace.trace_set, first, len(shown["steps"]))
    for note, paths_of_step in zip(shown["notes"], paths, strict=True):
        note["paths"] = paths_of_step
    return shown


def steps_page(tables: TraceSet, part: Trace, first: int) -> ViewModel:
    """A page of steps, with no other paths.

    `tables` is a set of one trace, and `part` holds some of that trace's steps, from `first` on.
    """
    return _page(part, first, part.steps, step_outcomes(tables, part, first))


def whole(trace: PagedTrace) -> ViewModel:
    """All three parts of a trace, for a page that has no server to ask."""
    count = math.ceil(trace.header.steps / PAGE_STEPS)
    pages = [page(trace, number) for number in range(count)]
    return {"head": head(trace), "outline": outline(trace), "pages": pages}


def growing(trace: Trace, known: int) -> ViewModel:
    """A trace that is being written: its head, and its outline after the first `known` steps."""
    bars = [
        _Bar(
            step.position,
            step.accepted,
            step.verified,
            outcome.length,
            outcome.cause,
            outcome.rescues,
        )
        for step, outcome in zip(trace.steps[known:], outcomes(trace, known), strict=True)
    ]
    figures = [_steps_figure(len(trace.steps))]
    if trace.steps:
        figures.insert(0, _length_figure(tally_of(trace)))
    return {
        "head": _head(trace, len(trace.steps), figures, running=True),
        "outline": _outline(trace, known, bars),
    }


def growing_page(trace: Trace, number: int) -> ViewModel:
    """A page of the steps of a trace that is being written."""
    first = number * PAGE_STEPS
    end = first + PAGE_STEPS
    return _page(trace, first, trace.steps[first:end], outcomes(trace, first, end))


def manner(trace: Trace) -> ViewModel:
    """What drawing any of its steps must know of a trace."""
    run = trace.run
    return {
        "about": described(run, trace.kind),
        "draftsInOnePass": drafts_a_block(run),
        "pairScorer": pair_scorer(run),
        "slots": run.slots,
        "sampled": run.sampling.temperature > 0 and trace.kind == "run",
        "redacted": trace.redacted is not None,
    }


def _head(trace: Trace, count: int, figures: list[Figure], running: bool) -> ViewModel:
    return manner(trace) | {
        "figures": figures,
        "notices": _notices(trace, running),
        "prompt": trace.prompt.text,
        "earlier": _earlier(trace.prompt.messages),
        "steps": count,
        "pageSteps": PAGE_STEPS,
        "running": running,
        "worst": None,
        "selectorGain": None,
        "variants": [],
    }


def _notices(trace: Trace, running: bool) -> list[str]:
    """What a reader must know of a trace: how it ended, and what it leaves out."""
    run = trace.run
    notices = []
    if trace.status == "failed":
        notices.append(f"The run failed: {run.error}")
    if trace.status == "cancelled" and not running:
        notices.append(_why_unfinished(trace))
    for name in trace.prompt.not_honoured[:_MOST_NOT_HONOURED]:
        notices.append(f"Not honoured: {name}.")
    if trace.prompt.notices:
        notices.append(" ".join(trace.prompt.notices[:_MOST_PROMPT_NOTICES]))
    if part := trace.excerpt:
        notices.append(
            f"An excerpt: step 0 here is step {part.first_step:,} of a trace with "
            f"{counted(part.steps, 'step')}. The charts count only the steps shown."
        )
    if trace.redacted:
        notices.append(_OLDER_REDACTED if trace.redacted.is_older_form else _REDACTED)
    if trace.output.untraced:
        notices.append(f"Recording failed here, and the answer went on: {trace.output.untraced}")
    if run.dropped:
        notices.append(
            f"The lattice of {counted(run.dropped, 'step')} is missing: the engine's record of it "
            "was lost, or did not match the drafts that the target checked."
        )
    if lacking := [name for name in ("candidates", "scores") if name in run.missing]:
        notices.append(f"This engine did not record the {' or the '.join(lacking)}.")
    return notices


def _why_unfinished(trace: Trace) -> str:
    """Say why a cancelled trace ends before its answer does.

    A run's decoding time is noted when it ends, so a copy that was saved meanwhile has none. Nor
    has a replay or an excerpt, so those do not tell which it was.
    """
    if trace.run.decode_seconds is not None:
        return "Stopped early; the steps so far are kept."
    if trace.kind == "run" and not trace.excerpt:
        return (
            "Saved while the answer was still being written, so it has only the steps until then."
        )
    return "The trace is unfinished: its run was stopped, or was still going when it was saved."


def _earlier(messages: list[Message]) -> list[Message]:
    """The messages before the prompt, which is shown by itself. After a tool's result, all."""
    return messages[:-1] if messages and messages[-1].role == "user" else messages


def _outline(trace: Trace, first: int, bars: Sequence[_Bar]) -> ViewModel:
    """The outline of the steps from `first` on. Each token of `texts` has a letter in `sources`."""
    output = trace.output.token_ids
    prompt_length = len(trace.prompt.token_ids)
    # Where in the output each step's tokens begin, and then where the last ones end.
    starts = [*(bar.position + 1 - prompt_length for bar in bars), len(output)]
    lead = max(0, starts[0] - _LEAD_TOKENS)
    parts = pieces(output[lead:], trace.tokens)
    texts = [parts[start - lead : end - lead] for start, end in pairwise(starts)]
    # An excerpt keeps the answer's earlier tokens at the end of its prompt.
    earlier = trace.excerpt.tokens_before if trace.excerpt else 0
    before_the_steps = trace.prompt.token_ids[prompt_length - earlier :] + output[:1]
    return {
        "first": first,
        "prefill": "".join(pieces(before_the_steps, trace.tokens)),
        "lengths": [bar.length for bar in bars],
        "causes": [bar.cause for bar in bars],
        "texts": texts,
        "sources": [_sources(bar, len(text)) for bar, text in zip(bars, texts, strict=True)],
    }


def _sources(bar: _Bar, count: int) -> str:
    """A letter for each of a step's `count` tokens, which says where it came from.

    d: an accepted draft. r: a rescue. c: a correction. b: a bonus. p: plain.
    """
    drafts = "".join("r" if slot in bar.rescues else "d" for slot in range(bar.accepted))
    if not bar.verified:
        last = "p"
    elif bar.accepted == bar.verified:
        last = "b"
    else:
        last = "c"
    return (drafts + last).ljust(count, "p")[:count]


def _page(trace: Trace, first: int, steps: list[Step], endings: list[Outcome]) -> ViewModel:
    used = set().union(
        *(step.token_ids() for step in steps), *(outcome.ahead for outcome in endings)
    )
    used |= {outcome.wanted for outcome in endings if outcome.wanted is not None}
    return {
        "first": first,
        "labels": {token: label(token, trace.tokens[token]) for token in used},
        "steps": [_without_inside(step) for step in steps],  # the notes have it
        "notes": [
            _note(trace, step, outcome) for step, outcome in zip(steps, endings, strict=True)
        ],
    }


def _without_inside(step: Step) -> Step:
    return step.model_copy(update={"inside": None}) if step.inside else step


def _note(trace: Trace, step: Step, outcome: Outcome) -> ViewModel:
    """What the viewer says of a step, beyond what the step itself holds."""
    picks = (pick_values(step, slot) for slot in range(step.verified))
    return {
        "cause": outcome.cause,
        "sentence": sentence(trace, step, outcome),
        "before": text_before_anchor(trace, step),
        "wanted": outcome.wanted,
        "rescues": outcome.rescues,
        "ahead": outcome.ahead,
        "chances": list(map(acceptance_probability, picks)),
        "next": successors(step.scores) if step.scores else None,
        "paths": {},
        "inside": inside_view(trace, step),
    }


def _paths(tables: TraceSet, first: int, count: int) -> Iterator[ViewModel]:
    """For each of these steps, each variant's path and how much of it the text accepts."""
    (steps,) = tables.by_trace("steps", ["slots", *ACCEPTED.values()])
    (slots,) = tables.by_trace("slots", list(PATH.values()))
    start = int(steps["slots"].to_numpy()[:first].sum())
    for step in steps.slice(first, count).to_pylist():
        ids = slots.slice(start, step["slots"]).to_pydict()
        start += step["slots"]
        yield {
            name: {"ids": _present(ids[PATH[name]]), "accepted": step[column]}
            for name, column in ACCEPTED.items()
            if step[column] is not None
        }


def _present(tokens: Iterable[int | None]) -> list[int]:
    return [token for token in tokens if token is not None]


def _worst(tables: TraceSet) -> int | None:
    """The step that left the most tokens in its lattice; of equals, the shortest."""
    steps = tables.steps("accepted", "length", "cause", ACCEPTED[ORACLE])
    steps = steps[~steps.cause.isin(["stopped", "plain"])]
    steps = steps.assign(lost=steps[ACCEPTED[ORACLE]].fillna(0) - steps.accepted)
    ranked = steps.sort_values(["lost", "length"], ascending=[False, True])
    return int(ranked.step.iloc[0]) if len(ranked) else None


def one_step(trace: PagedTrace, index: int) -> ViewModel:
    """All that is needed to draw one step alone."""
    number, place = divmod(index, PAGE_STEPS)
    part = trace.page(number)
    part = part.model_copy(update={"steps": part.steps[place : place + 1]})
    return {"manner": manner(part), "page": steps_page(trace.trace_set, part, index)}
