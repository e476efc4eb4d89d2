"""A trace's own row: all that analyses need of it but its steps."""

from collections.abc import Sequence
from typing import Any, Literal

from dflash2.proposers.lookup import Lookup
from tracing.format.consistency import matching_prefix
from tracing.format.tally import tally_of
from tracing.format.trace import (
    Excerpt,
    Logged,
    Message,
    Part,
    Run,
    Status,
    Tally,
    Totals,
    Trace,
    content_hash,
)
from tracing.runs.tables.steady_timing import steady_decoding

_PROMPT_START_LENGTH = 160
_PROMPT_END_LENGTH = 40
_LOOP_TAIL = 48  # the last tokens, which must all be repeats
_LOOP_GRAM = 12  # the length of a run that counts as a repeat
_LOOP_WINDOW = 1024  # the last tokens, among which a run is sought
_FEWEST_ROUNDS = 3  # of a cycle that counts as a loop


class Header(Part):
    """A trace's settings, sizes and hashes."""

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
    excerpt: Excerpt | None
    own_steps: list[int] | None
    tally: Tally  # what its acceptance length is counted from
    redaction: Literal["current", "older"] | None  # the form in which it is redacted, if it is
    totals: Totals | None  # of the drafts whose figures redaction took out of the rows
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
    """A trace's header. What a redacted trace's text would tell is taken from what it kept."""
    prompt = trace.prompt
    output = trace.output
    inputs = [message.content for message in prompt.messages if message.role in ("user", "tool")]
    steady_tokens, steady_seconds = steady_decoding(trace)
    answer = Message(role="assistant", content=output.text)
    return Header(
        kind=trace.kind,
        source=trace.source,
        status=trace.status,
        run=trace.run,
        prompt_start=prompt.text[:_PROMPT_START_LENGTH],
        prompt_end=prompt.rendered[-_PROMPT_END_LENGTH:],
        template_args=prompt.template_args,
        tags=prompt.tags,
        not_honoured=prompt.not_honoured,
        notices=prompt.notices,
        logged=trace.logged,
        excerpt=trace.excerpt,
        own_steps=trace.own_steps,
        tally=tally_of(trace),
        redaction=_redaction(trace),
        totals=trace.redacted.totals if trace.redacted else None,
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
        asked=content_hash(prompt.text, inputs[:-1]),
        prompt=content_hash(prompt.token_ids),
        text=content_hash(trace.text_ids),
        conversation=_messages_hash([*prompt.messages, answer]),
        follows=_messages_hash(prompt.messages[:-1]),
    )


def _redaction(trace: Trace) -> Literal["current", "older"] | None:
    if trace.redacted is None:
        return None
    return "older" if trace.redacted.is_older_form else "current"


def _lookup_steps(trace: Trace) -> int:
    """The steps that n-gram lookup would take along a trace's text, with as many drafts a step."""
    text = trace.text_ids
    position = len(trace.prompt.token_ids)
    lookup = Lookup(1, 3)  # matches of one to three tokens
    steps = 0
    while position < len(text) - 1:
        lookup.extend(text[len(lookup) : position])
        drafts = lookup.after(text[position], trace.run.verified)
        position += 1 + matching_prefix(drafts, text[position + 1 : position + 1 + len(drafts)])
        steps += 1
    return steps


def _messages_hash(messages: Sequence[Message]) -> str:
    return content_hash([(message.role, message.content) for message in messages])


def loops(ids: Sequence[int]) -> bool:
    """Whether an answer loops: it ends in repeats, or most of it is one short cycle."""
    return _ends_in_repeats(ids) or _is_mostly_one_cycle(ids)


def _is_mostly_one_cycle(ids: Sequence[int]) -> bool:
    """Whether over half of an answer, however short, is one cycle that goes round and round."""
    if len(ids) > 1 and len(set(ids)) == 1:
        return True
    recent = ids[-_LOOP_WINDOW:]
    for period in range(1, _LOOP_GRAM + 1):
        length = period  # of the stretch that has this period and ends here
        for place in range(period, len(recent)):
            length = length + 1 if recent[place] == recent[place - period] else period
            if length >= _FEWEST_ROUNDS * period and length > len(recent) / 2:
                return True
    return False


def _ends_in_repeats(ids: Sequence[int]) -> bool:
    """Whether every run of 12 tokens among the last 48 has occurred before in the answer."""
    if len(ids) <= _LOOP_TAIL:
        return False
    recent = ids[-_LOOP_WINDOW:]
    grams = list(zip(*(recent[start:] for start in range(_LOOP_GRAM)), strict=False))
    tail_start = len(recent) - _LOOP_TAIL
    return all(grams.index(grams[start]) < start for start in range(tail_start, len(grams)))
