"""The memory that a file takes once it is open. Every limit on what a file becomes counts this.

It is an estimate, made before the memory is spent: first from the JSON's punctuation, and then
from what a trace's tables and views will hold.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import chain

from dflash2.errors import UserError
from tracing.format.tokens import label
from tracing.format.trace import Step, Trace

# What a file may take: a base, and so many times the bytes of its records (steps or requests).
# Recorded steps take 9 to 20 times theirs.
BASE_ALLOWANCE = 256 << 20
ALLOWANCE_PER_BYTE = 24

# What each thing takes, in bytes, as measured on 64-bit CPython.
_PER_JSON_BYTE = 2  # the file, and the texts in it
_PER_MARK = {b"{": 400, b"[": 80, b",": 32, b":": 64, b'"': 14}
_PER_STEP = 2000  # its row in the tables, and what the viewer says of it
_PER_SLOT = 400  # its row in the tables
_PER_TEXT_TOKEN = 400  # its n-grams, while the tables are made
_PER_LABEL_BYTE = 8  # it is copied on its way into a table or a reply
_SHORT_HEX = 32  # a token of 16 bytes or fewer is covered by what its id is counted at

_NOT_MARKS = bytes(set(range(256)) - {ord(mark) for mark in _PER_MARK})
_CHUNK_BYTES = 1 << 20


def allowance(text: bytes, record_keys: Sequence[bytes]) -> int:
    """The memory that a file may take, given some keys that only its records have.

    Only its records make a recorded file large, so only the stretch that holds them earns more.
    """
    keys = [key for key in record_keys if key in text]
    start = min(map(text.find, keys), default=0)
    end = max(map(text.rfind, keys), default=0)
    return BASE_ALLOWANCE + ALLOWANCE_PER_BYTE * (end - start)


def json_sizes(text: bytes) -> dict[str, int]:
    """The memory that some JSON takes once it is parsed, by cause. The JSON need not be valid."""
    values = 0
    in_string = False
    unescaped = _without_escaped_quotes(text)
    for start in range(0, len(unescaped), _CHUNK_BYTES):
        marks = unescaped[start : start + _CHUNK_BYTES].translate(None, _NOT_MARKS)
        quotes = marks.count(b'"')
        # The stretches between quotes lie inside and outside strings by turns.
        stretches = marks.split(b'"')
        outside = b"".join(stretches[1::2] if in_string else stretches[::2])
        values += sum(outside.count(mark) * size for mark, size in _PER_MARK.items())
        values += quotes * _PER_MARK[b'"']
        if quotes % 2:
            in_string = not in_string
    return {"its length": _PER_JSON_BYTE * len(text), "the number of values in its JSON": values}


def table_sizes(trace: Trace) -> dict[str, int]:
    """The memory that a trace's tables and views take beside the trace itself, by cause."""
    slots = sum(len(step.path) for step in trace.steps)
    return {
        "the number of its steps": _PER_STEP * len(trace.steps),
        "the number of its drafts": _PER_SLOT * slots,
        "the number of its tokens": text_size(trace),
        "the length of its tokens' spellings": _PER_LABEL_BYTE * _long_label_bytes(trace),
    }


def text_size(trace: Trace) -> int:
    """The memory that the tokens of a trace's prompt and output take while it is analysed."""
    return _PER_TEXT_TOKEN * (len(trace.prompt.token_ids) + len(trace.output.token_ids))


def check(sizes: dict[str, int], limit: int, name: str) -> int:
    """Return the sum of the sizes. If it is over the limit, refuse, and name the largest."""
    total = sum(sizes.values())
    if total > limit:
        cause = max(sizes, key=sizes.__getitem__)
        raise UserError(
            f"{name} would take about {math.ceil(total / 2**20):,} MiB of memory once open, "
            f"mainly because of {cause}. The limit for it is {limit >> 20:,} MiB."
        )
    return total


def _without_escaped_quotes(text: bytes) -> bytes:
    """Some JSON in which every quote begins or ends a string."""
    end = text.rfind(b"\\") + 2  # the steps come last and have no escapes, so this saves time
    start = text[:end].replace(b"\\\\", b"").replace(b'\\"', b"")
    return start + memoryview(text)[end:]


def _long_label_bytes(trace: Trace) -> int:
    """The bytes of the labels of long tokens, counted at every place that shows one."""
    lengths = {
        token_id: len(label(token_id, token).encode())
        for token_id, token in trace.tokens.items()
        if len(token.bytes) > _SHORT_HEX
    }
    if not lengths:
        return 0
    text = trace.text_ids
    shown = chain(text, chain.from_iterable(_shown_ids(step, text) for step in trace.steps))
    return sum(map(lengths.__getitem__, filter(lengths.__contains__, shown)))


def _shown_ids(step: Step, text: list[int]) -> Iterator[int]:
    """The ids that a step spells out, each as often as it does."""
    drafted = step.path
    committed = text[step.position + 1 : step.position + 1 + len(drafted)]
    rows = [step.token_ids(), drafted, committed]
    if step.inside:
        for layer in step.inside.predictions:
            rows += [prediction.ids for prediction in layer]
    return chain.from_iterable(rows)
