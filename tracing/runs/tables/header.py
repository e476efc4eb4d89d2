"""A trace's own row: all that analyses need of it but its steps."""

from collections.abc import Sequence
from typing import Any, Literal

from dflash2.proposers.lookup import Lookup
from tracing.format.consistency import matching_prefix
from tracing.format.trace import Logged, Message, Part, Run, Status, Trace, content_hash
from tracing.runs.tables.steady_timing import steady_decoding

_LOOP_TAIL, _LOOP_GRAM = 48, 12


class Header(Part):
    kind: Literal["run", "replay"]
    source: str | None
    status: Status
    run: Run
    prompt_start: str  # of the last user message
    prompt_end: str  # of the text that the target read
    template_args: dict[str, Any]
    tags: dict[str, str]
    not_honoured: list[str]
    notices: list[str]
    logged: Logged | None
    finish_reason: str | None
    prompt_tokens: int
    tokens: int  # of output
    steps: int
    slots: int
    last_position: int  # the last anchor's; 0 with no steps
    loops: bool
    lookup_steps: int  # that n-gram lookup would take, with as many slots
    steady_tokens: int
    steady_seconds: float
    # The rest are hashes.
    fingerprint: str
    question: str  # the last user message
    asked: str  # the prompt without its earlier answers, which differ from run to run
    prompt: str  # its token ids
    text: str  # prompt + output
    conversation: str  # the messages, with the answer
    follows: str  # the conversation that this turn goes on from


def header_of(trace: Trace) -> Header:
    prompt, output = trace.prompt, trace.output
    steady_tokens, steady_seconds = steady_decoding(trace)
    answer = Message(role="assistant", content=output.text)
    return Header(
        kind=trace.kind,
        source=trace.source,
        status=trace.status,
        run=trace.run,
        prompt_start=prompt.text[:160],
        prompt_end=prompt.rendered[-40:],
        template_args=prompt.template_args,
        tags=prompt.tags,
        not_honoured=prompt.not_honoured,
        notices=prompt.notices,
        logged=trace.logged,
        finish_reason=output.finish_reason,
        prompt_tokens=len(prompt.token_ids),
        tokens=len(output.token_ids),
        steps=len(trace.steps),
        slots=sum(len(step.path) for step in trace.steps),
        last_position=trace.steps[-1].position if trace.steps else 0,
        loops=trace.redacted.loops if trace.redacted else loops(output.token_ids),
        lookup_steps=trace.redacted.lookup_steps if trace.redacted else _lookup_steps(trace),
        steady_tokens=steady_tokens,
        steady_seconds=steady_seconds,
        fingerprint=trace.fingerprint(),
        question=content_hash(prompt.text),
        asked=content_hash(
            prompt.text, [x.content for x in prompt.messages if x.role in ("user", "tool")][:-1]
        ),
        prompt=content_hash(prompt.token_ids),
        text=content_hash(trace.text_ids),
        conversation=_messages_hash([*prompt.messages, answer]),
        follows=_messages_hash(prompt.messages[:-1]),
    )


def _lookup_steps(trace: Trace) -> int:
    text, position, lookup, steps = trace.text_ids, len(trace.prompt.token_ids), Lookup(1, 3), 0
    while position < len(text) - 1:
        lookup.extend(text[len(lookup) : position])
        drafts = lookup.after(text[position], trace.run.verified)
        position += 1 + matching_prefix(drafts, text[position + 1 : position + 1 + len(drafts)])
        steps += 1
    return steps


def _messages_hash(messages: Sequence[Message]) -> str:
    return content_hash([(message.role, message.content) for message in messages])


def loops(ids: Sequence[int]) -> bool:
    """Whether every run of 12 tokens among the last 48 has occurred before in the answer."""
    if len(ids) <= _LOOP_TAIL:
        return False
    recent = ids[-1024:]
    grams = list(zip(*(recent[start:] for start in range(_LOOP_GRAM)), strict=False))
    tail = len(recent) - _LOOP_TAIL
    return all(grams.index(grams[start]) < start for start in range(tail, len(grams)))
