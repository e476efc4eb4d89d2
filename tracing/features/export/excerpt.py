"""A few steps of a trace, as a trace of their own."""

import re

from dflash2.english import quoted
from dflash2.errors import UserError
from tracing.features.export.whole_trace import whole_trace
from tracing.format.consistency import contradiction
from tracing.format.tokens import pieces
from tracing.format.trace import Excerpt, Output, Trace

_RANGE = re.compile(r"\s*(?P<first>\d{0,9})\s*(?:(?P<colon>:)\s*(?P<stop>\d{0,9}))?\s*")


def step_range(text: str, count: int) -> range:
    """The steps that A:B, A:, :B or A names. As in Python, B is left out, and may be too large."""
    match = _RANGE.fullmatch(text)
    if match is None or not text.strip():
        raise UserError(
            f"Give the steps as A:B, such as 14:19, or as one step's number, not {quoted(text)}."
        )
    first = int(match["first"] or 0)
    stop = int(match["stop"] or count) if match["colon"] else first + 1
    chosen = range(count)[first:stop]
    if not chosen:
        raise UserError(
            f"The range {text} holds no step. The trace has {count}, counted from 0, "
            "and B is left out."
        )
    return chosen


def excerpt(trace: Trace, chosen: range) -> Trace:
    """The chosen steps as a trace of their own, with the whole one's acceptance length and verdict.

    A replay's last drafts may match text past their step, so it may keep a few steps more.
    """
    if trace.redacted:
        raise UserError("A redacted trace cannot be cut. Cut the whole one, and redact that.")
    origin = trace.excerpt or Excerpt(
        first_step=0, steps=len(trace.steps), tokens_before=0, whole=whole_trace(trace)
    )
    for stop in range(chosen.stop, len(trace.steps) + 1):
        part = _cut(trace, origin, chosen.start, stop)
        if not contradiction(part):
            break
    return part


def _cut(trace: Trace, origin: Excerpt, first: int, stop: int) -> Trace:
    """Keep the steps from `first` up to `stop`. The answer before them moves into the prompt.

    `origin` says where `trace` lies in the whole answer, since it may be an excerpt itself.
    """
    steps = trace.steps[first:stop]
    text = trace.text_ids
    start = steps[0].position
    end = steps[-1].position + len(steps[-1].emitted) + 1
    moved = start - len(trace.prompt.token_ids)
    answer_pieces = pieces(trace.output.token_ids, trace.tokens)

    rendered = trace.prompt.rendered + "".join(answer_pieces[:moved])
    prompt = trace.prompt.model_copy(update={"token_ids": text[:start], "rendered": rendered})
    kept = zip(text[start:end], answer_pieces[moved:], strict=False)
    output = Output(
        text="".join(piece for token, piece in kept if not trace.tokens[token].special),
        token_ids=text[start:end],
        finish_reason=trace.output.finish_reason if stop == len(trace.steps) else None,
    )
    limit = max(trace.run.sampling.max_new_tokens - moved, end - start)
    sampling = trace.run.sampling.model_copy(update={"max_new_tokens": limit})
    used = set(text[:end]).union(*(step.token_ids() for step in steps))
    place = {"first_step": origin.first_step + first, "tokens_before": origin.tokens_before + moved}
    return trace.model_copy(
        update={
            "run": trace.run.model_copy(update={"sampling": sampling, "decode_seconds": None}),
            "prompt": prompt,
            "output": output,
            "logged": None,  # it counts the whole answer
            "own_steps": None,  # they need not begin or end with these steps
            "excerpt": origin.model_copy(update=place),
            "tokens": {token: trace.tokens[token] for token in sorted(used)},
            "steps": steps,
        }
    )
