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
_OTHERS, _PROMPTS = 1 << 22, 1 << 30  # where the ids that are not the answer's begin
_KEPT_ENGINE_ARGUMENTS = ("kv_cache_dtype", "quantization", "dtype")


class _Names:
    """New ids. Positions count within the output."""

    def __init__(self, output: Sequence[int]) -> None:
        self._output, self.text = output, list[int]()
        for position, token in enumerate(output):
            same = [at for at in (position - 1, position - 2) if at >= 0 and output[at] == token]
            self.text.append(self.text[same[0]] if same else position)
        self._others = defaultdict[int, dict[int, int]](dict)

    def of(self, position: int, token: int) -> int:
        for at in (position, position - 1, position + 1):
            if 0 <= at < len(self._output) and self._output[at] == token:
                return self.text[at]
        known = self._others[position]
        return known.setdefault(token, _OTHERS + len(known))


def redacted(trace: Trace) -> Trace:
    header, start, mark = header_of(trace), len(trace.prompt.token_ids), secrets.randbelow(_PROMPTS)
    names, prompt, output = _Names(trace.output.token_ids), trace.prompt, trace.output
    steps = [_step(step, step.position - start, names) for step in trace.steps]
    used = sorted(set(names.text).union(*(step.token_ids() for step in steps)))
    spelled = {x: f" t{x}" if x < _OTHERS else f"c{x - _OTHERS}" for x in used} | {
        _PROMPTS + mark: "·"
    }
    title = f"Redacted {mark:08x}"  # at random, so that no two are taken for one prompt
    return Trace(
        kind=trace.kind,
        source=trace.source and secrets.token_hex(32),  # a hash would confirm a guess at the text
        status=trace.status,
        run=_run(trace.run),
        prompt=Prompt(
            text=title,
            template_args={
                k: x
                for k, x in prompt.template_args.items()
                if k == "enable_thinking" and isinstance(x, bool)
            },
            not_honoured=[REMOVED] * len(prompt.not_honoured),
            notices=[REMOVED] * len(prompt.notices),
            rendered=title,
            token_ids=[_PROMPTS + mark] * start,
        ),
        output=Output(
            text="".join(spelled[token] for token in names.text),
            token_ids=names.text,
            finish_reason=output.finish_reason,
            untraced=output.untraced and REMOVED,
        ),
        logged=trace.logged,
        excerpt=trace.excerpt and trace.excerpt.model_copy(update={"tokens_before": 0}),
        redacted=Redacted(
            types=token_types(trace, output.token_ids),
            thinking=thinking(trace)[start:],
            loops=header.loops,
            lookup_steps=header.lookup_steps,
        ),
        tokens={token: Token(bytes=text.encode().hex()) for token, text in spelled.items()},
        steps=steps,
    )


def _step(step: Step, anchor: int, names: _Names) -> Step:
    def rows(ids: Sequence[Sequence[int]]) -> list[list[int]]:
        return [[names.of(anchor + 1 + slot, x) for x in row] for slot, row in enumerate(ids)]

    def tops(parts: Sequence[Any]) -> list[Any]:
        pairs = zip(parts, rows([part.ids for part in parts]), strict=True)
        return [part.model_copy(update={"ids": ids}) for part, ids in pairs]

    inside = step.inside
    changes = {
        "anchor": names.text[anchor],
        "candidates": step.candidates and rows(step.candidates),
        "path": [row[0] for row in rows([[token] for token in step.path])],
        "emitted": names.text[anchor + 1 : anchor + 1 + len(step.emitted)],
        "target_top": step.target_top and tops(step.target_top),
        "inside": inside
        and inside.model_copy(update={"predictions": list(map(tops, inside.predictions))}),
    }
    return step.model_copy(update=changes)


def _run(run: Run) -> Run:
    values = _without_paths(run.model_dump(mode="json"))
    values["engine_args"] = {
        key: x if key in _KEPT_ENGINE_ARGUMENTS or isinstance(x, int | float) else REMOVED
        for key, x in values["engine_args"].items()
    }
    values["sampling"]["stop"] = [REMOVED] * len(run.sampling.stop)
    models = {"target": _model(run.target), "drafter": run.drafter and _model(run.drafter)}
    return Run.model_validate(values | models | {"error": run.error and REMOVED})


def _model(model: Model) -> Model:
    """A name stays if it is a hub's, or the project's own."""
    on_the_hub = model.revision and re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", model.name)
    public = on_the_hub or model.name in NAMED_DRAFTERS
    return model if public else model.model_copy(update={"name": REMOVED})


def _without_paths(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_paths(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_without_paths, value))
    return REMOVED if isinstance(value, str) and re.search(r"[/\\]", value) else value
