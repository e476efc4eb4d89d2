"""A trace without its text.

Whoever has the models can work a token out from numbers that depend on it: DSpark's `scores` less
its `unary`, for one, depend on two token ids alone. So no score, logit or probability is kept.
What analyses need of them is worked out first, and kept as ranks, flags and totals.

One id for each token would be a substitution cipher, which long texts give away. So the answer's
tokens are named by their position, and other candidates by their rank.
"""

import hashlib
import re
import secrets
from collections.abc import Iterator, Sequence
from typing import Any

from tracing.format.trace import (
    Model,
    Output,
    Prompt,
    Redacted,
    RedactedStep,
    Run,
    Step,
    Token,
    Trace,
)
from tracing.request.models import NAMED_DRAFTERS
from tracing.runs.tables.answer_parts import thinking
from tracing.runs.tables.outcomes import cause_in_the_numbers, rank_of
from tracing.runs.tables.paths import ORACLE
from tracing.runs.tables.reduce import PATH
from tracing.runs.tables.trace_set import TraceSet, open_set
from tracing.stats.drafts import totals_of

REMOVED = "(removed)"
# The answer's new ids are positions in it. A draft that is no candidate gets this id, and a
# candidate gets this plus its rank.
_OTHER_ID = 1 << 22
_FIRST_PROMPT_ID = 1 << 30
_KEPT_ENGINE_ARGUMENTS = ("kv_cache_dtype", "quantization", "dtype")
_KEPT_STEP_COLUMNS = ("scored", "overflowed", "target_nans", "impossible", "near_ties", "part")


def redacted_set(traces: TraceSet) -> TraceSet:
    """The set with every trace redacted. It holds one whole trace at a time."""
    marks = [_new_mark() for _ in traces.headers]
    return traces.rewritten(lambda number: redacted(traces.load(number), marks[number]))


def _new_mark() -> int:
    """A number that names a redacted trace. It is random, so that no two pass for one prompt."""
    return secrets.randbelow(_FIRST_PROMPT_ID)


def redacted(trace: Trace, mark: int | None = None) -> Trace:
    """A copy of the trace that keeps its figures, without its text, scores or private names.

    `mark` becomes its title and its prompt's id. It is random unless given.
    """
    if mark is None:
        mark = _new_mark()
    prompt_id = _FIRST_PROMPT_ID + mark
    new_ids = _NewIds(trace)
    steps = [_step(step, new_ids) for step in trace.steps]
    used = sorted(set(new_ids.text).union(*(step.token_ids() for step in steps)))
    spellings = {token: _spelling(token) for token in used}
    spellings[prompt_id] = "·"
    excerpt = trace.excerpt
    if excerpt:
        whole = excerpt.whole.without_text() if excerpt.whole else None
        excerpt = excerpt.model_copy(update={"tokens_before": 0, "whole": whole})
    return Trace(
        kind=trace.kind,
        # The real hash would confirm a guess at the text.
        source=hashlib.sha256(str(mark).encode()).hexdigest() if trace.source else None,
        status=trace.status,
        run=_run(trace.run),
        prompt=_prompt(trace.prompt, f"Redacted {mark:08x}", prompt_id),
        output=Output(
            text="".join(spellings[token] for token in new_ids.text),
            token_ids=new_ids.text,
            finish_reason=trace.output.finish_reason,
            untraced=_removed_if_any(trace.output.untraced),
        ),
        logged=trace.logged,
        own_steps=trace.own_steps,
        excerpt=excerpt,
        redacted=_worked_out_beforehand(trace),
        tokens={token: Token(bytes=text.encode().hex()) for token, text in spellings.items()},
        steps=steps,
    )


class _NewIds:
    """The ids that take the place of a trace's tokens. Places count from the answer's start.

    They say which draft or candidate is the answer's token at its own place. They also say which
    wrong draft is the token before or after its place, since that shows a shifted block.
    """

    def __init__(self, trace: Trace) -> None:
        self.start = len(trace.prompt.token_ids)
        self._answer = dict(enumerate(trace.output.token_ids))  # the real ids, by place
        self.text = list(range(len(self._answer)))  # the answer in new ids
        # A draft has one id, so if it is to equal both its neighbours, they must share theirs.
        for place in sorted(self._wrong_drafts_equal_to_both_neighbours(trace)):
            self.text[place + 1] = self.text[place - 1]

    def _wrong_drafts_equal_to_both_neighbours(self, trace: Trace) -> Iterator[int]:
        """Yield each place whose draft is wrong, and is both the token before and the one after."""
        for step in trace.steps:
            first_place = step.position + 1 - self.start
            for place, draft in enumerate(step.path, first_place):
                is_wrong = draft != self._answer.get(place)
                is_previous = draft == self._answer.get(place - 1)
                is_next = draft == self._answer.get(place + 1)
                if is_wrong and is_previous and is_next:
                    yield place

    def in_slot(self, step: Step, slot: int) -> tuple[int, list[int]]:
        """The new ids of a slot's draft and of its candidates."""
        place = step.position + 1 + slot - self.start
        draft = step.path[slot]
        candidates = step.candidates[slot] if step.candidates else []
        ids: dict[int, int] = {}
        if place in self._answer:
            ids[self._answer[place]] = self.text[place]
        for neighbour in (place - 1, place + 1):
            if self._answer.get(neighbour) == draft:
                ids.setdefault(draft, self.text[neighbour])
        for rank, token in enumerate(candidates, 1):
            ids.setdefault(token, _OTHER_ID + rank)
        return ids.get(draft, _OTHER_ID), [ids[token] for token in candidates]


def _step(step: Step, new_ids: _NewIds) -> Step:
    """A step with new ids and no numbers. It is built anew, so that no new field slips through."""
    anchor = step.position - new_ids.start
    slots = [new_ids.in_slot(step, slot) for slot in range(len(step.path))]
    return Step(
        position=step.position,
        anchor=new_ids.text[anchor],
        path=[draft for draft, _ in slots],
        verified=step.verified,
        accepted=step.accepted,
        emitted=new_ids.text[anchor + 1 : anchor + 1 + len(step.emitted)],
        candidates=[candidates for _, candidates in slots] if step.candidates else None,
        timings=step.timings,
    )


def _spelling(new_id: int) -> str:
    if new_id < _OTHER_ID:
        return f" t{new_id}"
    rank = new_id - _OTHER_ID
    return f"c{rank}" if rank else "other"


def _worked_out_beforehand(trace: Trace) -> Redacted:
    """What the analyses would have read from the trace's text and from its numbers."""
    tables = open_set(trace)
    (header,) = tables.headers
    (steps,) = tables.by_trace("steps", _KEPT_STEP_COLUMNS)
    (slots,) = tables.by_trace(
        "slots", ["reached", "predictable", "drafted_favourite", *PATH.values()]
    )
    kept_steps = []
    first_slot = 0
    for index, (step, counts) in enumerate(zip(trace.steps, steps.to_pylist(), strict=True)):
        rows = slots.slice(first_slot, len(step.path)).to_pylist()
        first_slot += len(step.path)
        reached = [(slot, row) for slot, row in enumerate(rows) if row["reached"]]
        predictable = [slot for slot, row in reached if row["predictable"]]
        missed = [slot for slot in predictable if not rows[slot]["drafted_favourite"]]
        kept = RedactedStep(
            cause=cause_in_the_numbers(trace, index),
            paths=_paths_as_ranks(step, rows),
            predictable=predictable,
            predictable_missed=missed,
            **counts,
        )
        kept_steps.append(kept)
    return Redacted(
        thinking=thinking(trace),
        loops=header.loops,
        lookup_steps=header.lookup_steps,
        steps=kept_steps,
        totals=totals_of(tables),
    )


def _paths_as_ranks(step: Step, slot_rows: Sequence[dict[str, Any]]) -> dict[str, list[int]]:
    """The other paths through a step's lattice. The oracle's follows from the ranks themselves."""
    paths = {}
    for name, column in PATH.items():
        ranks = [rank_of(step, slot, row[column]) for slot, row in enumerate(slot_rows)]
        known = [rank for rank in ranks if rank is not None]
        if name != ORACLE and known and known == ranks:
            paths[name] = known
    return paths


def _removed_if_any(text: str | None) -> str | None:
    return REMOVED if text else text


def _prompt(prompt: Prompt, title: str, token: int) -> Prompt:
    """A prompt of the same length, which repeats one token."""
    template_args = {}
    if isinstance(thinks := prompt.template_args.get("enable_thinking"), bool):
        template_args["enable_thinking"] = thinks
    return Prompt(
        text=title,
        template_args=template_args,
        not_honoured=[REMOVED] * len(prompt.not_honoured),
        notices=[REMOVED] * len(prompt.notices),
        rendered=title,
        token_ids=[token] * len(prompt.token_ids),
    )


def _run(run: Run) -> Run:
    values = _without_paths(run.model_dump(mode="json"))
    for name, value in values["engine_args"].items():
        if name not in _KEPT_ENGINE_ARGUMENTS and not isinstance(value, int | float):
            values["engine_args"][name] = REMOVED
    values["sampling"]["stop"] = [REMOVED] * len(run.sampling.stop)
    values["seed"] = 0  # the real one tells which tokens a sampler's noise favoured at each place
    values["target"] = _model(run.target)
    values["drafter"] = _model(run.drafter) if run.drafter else None
    if run.is_own_method:
        values["drafter_settings"] = {}  # they are its author's, and may hold text or token ids
    values["error"] = _removed_if_any(run.error)
    return Run.model_validate(values)


def _model(model: Model) -> Model:
    """The model without its name, unless that is a hub's or the project's own."""
    on_the_hub = model.revision and re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", model.name)
    public = on_the_hub or model.name in NAMED_DRAFTERS
    return model if public else model.model_copy(update={"name": REMOVED})


def _without_paths(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_paths(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_without_paths, value))
    return REMOVED if isinstance(value, str) and re.search(r"[/\\]", value) else value
