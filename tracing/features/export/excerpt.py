"""A few steps of a trace, as a trace of their own."""

import re

from dflash2.errors import UserError
from tracing.format.consistency import contradiction
from tracing.format.tokens import pieces
from tracing.format.trace import Excerpt, Output, Trace


def step_range(text: str, count: int) -> range:
    """From A:B, A:, :B or A. As in Python, B is left out, and may lie past the end."""
    if (
        not (found := re.fullmatch(r"\s*(\d{0,9})\s*(?:(:)\s*(\d{0,9}))?\s*", text))
        or not text.strip()
    ):
        raise UserError(
            f"Give the steps as A:B, such as 14:19, or as one step's number, not {text[:20]!r}."
        )
    first = int(found[1] or 0)
    chosen = range(count)[first : int(found[3] or count) if found[2] else first + 1]
    if not chosen:
        raise UserError(
            f"The range {text} holds no step. The trace has {count}, counted from 0, "
            "and B is left out."
        )
    return chosen


def excerpt(trace: Trace, chosen: range) -> Trace:
    """A replay's last drafts may match text past its step, so it may keep a few steps more."""
    for stop in range(chosen.stop, len(trace.steps) + 1):
        if not contradiction(part := _cut(trace, chosen.start, stop)):
            break
    return part


def _cut(trace: Trace, first: int, stop: int) -> Trace:
    steps, text, earlier = trace.steps[first:stop], trace.text_ids, trace.excerpt
    start, end = steps[0].position, steps[-1].position + len(steps[-1].emitted) + 1
    moved, to_the_end = start - len(trace.prompt.token_ids), stop == len(trace.steps)
    if trace.redacted:
        raise UserError("A redacted trace cannot be cut. Cut the whole one, and redact that.")
    parts = pieces(trace.output.token_ids, trace.tokens)
    shown = [
        x
        for i, x in enumerate(parts[moved : moved + end - start], start)
        if not trace.tokens[text[i]].special
    ]
    reason = trace.output.finish_reason if to_the_end else None
    limit = max(trace.run.sampling.max_new_tokens - moved, end - start)
    sampling = trace.run.sampling.model_copy(update={"max_new_tokens": limit})
    asked = {"token_ids": text[:start], "rendered": trace.prompt.rendered + "".join(parts[:moved])}
    used = set(text[:end]).union(*(step.token_ids() for step in steps))
    return trace.model_copy(
        update={
            "run": trace.run.model_copy(update={"sampling": sampling, "decode_seconds": None}),
            "prompt": trace.prompt.model_copy(update=asked),
            "output": Output(text="".join(shown), token_ids=text[start:end], finish_reason=reason),
            "logged": None,  # it counts the whole answer
            "excerpt": Excerpt(
                first_step=first + (earlier.first_step if earlier else 0),
                steps=earlier.steps if earlier else len(trace.steps),
                tokens_before=moved + (earlier.tokens_before if earlier else 0),
            ),
            "tokens": {token: trace.tokens[token] for token in sorted(used)},
            "steps": steps,
        }
    )
