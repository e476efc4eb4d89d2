"""A trace without its text.

One id for each token would be a substitution cipher, which long texts give away. So an id only
says which tokens are equal at one place, and whether they equal the text next to it.
"""

import re
import secrets
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from tracing.format.trace import Model, Output, Prompt, Redacted, Run, Step, Token, Trace
from tracing.request.models import NAMED_DRAFTERS
from tracing.runs.tables.header import header_of
from tracing.runs.tables.token_types import thinking, token_types

REMOVED = "(removed)"
# The answer's new ids are positions in it. Other tokens, and the prompt's, get ids from here on.
_FIRST_OTHER_ID = 1 << 22
_FIRST_PROMPT_ID = 1 << 30
_KEPT_ENGINE_ARGUMENTS = ("kv_cache_dtype", "quantization", "dtype")


class _NewIds:
    """The ids that take the place of a trace's tokens. Positions count within the answer."""

    def __init__(self, answer: Sequence[int]) -> None:
        self._answer = answer
        self._others = defaultdict[int, dict[int, int]](dict)  # by position, and then by token
        self.text: list[int] = []  # the answer in new ids
        for position in range(len(answer)):
            self.text.append(self._in_text(position))

    def _in_text(self, position: int) -> int:
        """A token's id is its position, unless it repeats one of the two tokens before it."""
        for earlier in (position - 1, position - 2):
            if earlier >= 0 and self._answer[earlier] == self._answer[position]:
                return self.text[earlier]
        return position

    def of(self, position: int, token: int) -> int:
        """The id of a token that is drafted or scored at this position."""
        for nearby in (position, position - 1, position + 1):
            if 0 <= nearby < len(self._answer) and self._answer[nearby] == token:
                return self.text[nearby]
        known = self._others[position]
        return known.setdefault(token, _FIRST_OTHER_ID + len(known))


def redacted(trace: Trace) -> Trace:
    """A copy of the trace with its figures, and with no text, path or private name."""
    header = header_of(trace)
    start = len(trace.prompt.token_ids)
    mark = secrets.randbelow(_FIRST_PROMPT_ID)  # at random, so that no two are taken for one prompt
    prompt_id = _FIRST_PROMPT_ID + mark
    new_ids = _NewIds(trace.output.token_ids)
    steps = [_step(step, step.position - start, new_ids) for step in trace.steps]
    used = sorted(set(new_ids.text).union(*(step.token_ids() for step in steps)))
    spellings = {token: _spelling(token) for token in used}
    spellings[prompt_id] = "·"
    excerpt = trace.excerpt
    if excerpt:
        excerpt = excerpt.model_copy(update={"tokens_before": 0})
    return Trace(
        kind=trace.kind,
        # The real hash would confirm a guess at the text.
        source=secrets.token_hex(32) if trace.source else trace.source,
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
        excerpt=excerpt,
        redacted=Redacted(
            types=token_types(trace, trace.output.token_ids),
            thinking=thinking(trace)[start:],
            loops=header.loops,
            lookup_steps=header.lookup_steps,
        ),
        tokens={token: Token(bytes=text.encode().hex()) for token, text in spellings.items()},
        steps=steps,
    )


def _spelling(new_id: int) -> str:
    return f" t{new_id}" if new_id < _FIRST_OTHER_ID else f"c{new_id - _FIRST_OTHER_ID}"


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


def _step(step: Step, anchor: int, new_ids: _NewIds) -> Step:
    """The step with new ids for its tokens. `anchor` is its position within the answer."""

    def in_slot(slot: int, tokens: Sequence[int]) -> list[int]:
        return [new_ids.of(anchor + 1 + slot, token) for token in tokens]

    def with_new_ids(tops: Sequence[Any]) -> list[Any]:
        """Copies of records that have `ids`, one for each slot."""
        return [
            top.model_copy(update={"ids": in_slot(slot, top.ids)}) for slot, top in enumerate(tops)
        ]

    # Other tokens are numbered as they are first met, so the order of these matters.
    changes: dict[str, Any] = {"anchor": new_ids.text[anchor]}
    if step.candidates:
        changes["candidates"] = [in_slot(slot, row) for slot, row in enumerate(step.candidates)]
    changes["path"] = [new_ids.of(anchor + 1 + slot, token) for slot, token in enumerate(step.path)]
    changes["emitted"] = new_ids.text[anchor + 1 : anchor + 1 + len(step.emitted)]
    if step.target_top:
        changes["target_top"] = with_new_ids(step.target_top)
    if step.inside:
        predictions = [with_new_ids(layer) for layer in step.inside.predictions]
        changes["inside"] = step.inside.model_copy(update={"predictions": predictions})
    return step.model_copy(update=changes)


def _run(run: Run) -> Run:
    values = _without_paths(run.model_dump(mode="json"))
    for name, value in values["engine_args"].items():
        if name not in _KEPT_ENGINE_ARGUMENTS and not isinstance(value, int | float):
            values["engine_args"][name] = REMOVED
    values["sampling"]["stop"] = [REMOVED] * len(run.sampling.stop)
    values["target"] = _model(run.target)
    values["drafter"] = _model(run.drafter) if run.drafter else None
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
