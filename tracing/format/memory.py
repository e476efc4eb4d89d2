"""The memory that a file takes once it is open. Every limit on what a file becomes counts this.

It is an estimate, made before the memory is spent: first from the JSON's punctuation, and then
from what a trace's tables and views will hold.
"""

import math
from collections import Counter
from collections.abc import Sequence

from pydantic_core import to_json

from dflash2.errors import UserError
from tracing.format.tokens import label, token_text
from tracing.format.trace import Trace

# What a file may take: a base, and so many times the bytes of its records (steps or requests).
# Recorded steps take 9 to 20 times theirs.
BASE_ALLOWANCE = 256 << 20
ALLOWANCE_PER_BYTE = 24

# Roughly what each thing takes on 64-bit CPython, in bytes.
_PER_JSON_BYTE = 2  # the file, and the texts in it
_PER_MARK = {b"{": 400, b"[": 80, b",": 32, b":": 64, b'"': 14}
_PER_STEP = 2000  # its row in the tables, and what the viewer says of it
_PER_SLOT = 400  # its row in the tables
_PER_TEXT_TOKEN = 400  # its n-grams, while the tables are made
_PER_SPELLED_BYTE = 8  # it is copied on its way into a table or a reply
_PER_SETTING = 3000  # the traces of a set are compared setting by setting
_PER_NAME_CHARACTER = 8  # of a setting's dotted name

_SHORT_HEX = 32  # a token of 16 bytes or fewer is covered by what its id is counted at
_NOT_MARKS = bytes(set(range(256)) - {ord(mark) for mark in _PER_MARK})
_CHUNK_BYTES = 1 << 20


def allowance(text: bytes, record_keys: Sequence[bytes]) -> int:
    """The memory that a file may take, given some keys that its records have.

    Only its records make a recorded file large, so only the stretch that holds them earns more.
    """
    keys = [key for key in record_keys if key in text]
    start = min(map(text.find, keys), default=0)
    end = max(map(text.rfind, keys), default=0)
    return BASE_ALLOWANCE + ALLOWANCE_PER_BYTE * (end - start)


def text_allowance(trace: Trace) -> int:
    """The memory that a trace may take in addition, for a long prompt or answer.

    A recorded trace holds in full the text that its tokens spell, so that text earns as steps do.
    """
    characters = len(trace.prompt.rendered) + len(trace.output.text)
    return _PER_TEXT_TOKEN * len(trace.text_ids) + ALLOWANCE_PER_BYTE * characters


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


def json_sizes(text: bytes) -> dict[str, int]:
    """The memory that some JSON takes once it is parsed, by cause. The JSON need not be valid."""
    values = 0
    in_string = False
    unescaped = _without_escaped_quotes(text)
    for start in range(0, len(unescaped), _CHUNK_BYTES):
        marks = unescaped[start : start + _CHUNK_BYTES].translate(None, _NOT_MARKS)
        # The stretches between quotes lie inside and outside strings by turns.
        stretches = marks.split(b'"')
        quotes = len(stretches) - 1
        outside = b"".join(stretches[1::2] if in_string else stretches[::2])
        values += sum(outside.count(mark) * size for mark, size in _PER_MARK.items())
        values += quotes * _PER_MARK[b'"']
        if quotes % 2:
            in_string = not in_string
    return {"its length": _PER_JSON_BYTE * len(text), "the number of values in its JSON": values}


def _without_escaped_quotes(text: bytes) -> bytes:
    """Some JSON in which every quote begins or ends a string."""
    if b"\\" not in text:
        return text
    end = text.rfind(b"\\") + 2  # the steps come last and have no escapes, so this saves time
    start = text[:end].replace(b"\\\\", b"").replace(b'\\"', b"")
    return start + memoryview(text)[end:]


def table_sizes(trace: Trace) -> dict[str, int]:
    """The memory that a trace's tables and views take beside the trace itself, by cause."""
    settings = [dict(trace.run), trace.prompt.template_args, trace.prompt.tags]
    return {
        "its settings": sum(map(_settings_size, settings)),
        "the number of its steps": _PER_STEP * len(trace.steps),
        "the number of its drafts": _PER_SLOT * sum(len(step.path) for step in trace.steps),
        "the number of its tokens": _PER_TEXT_TOKEN * len(trace.text_ids),
        "the length of its tokens' spellings": _PER_SPELLED_BYTE * _spelled_bytes(trace),
    }


def _settings_size(value: object, name_length: int = 0) -> int:
    """The memory of nested settings once each stands alone, under its whole dotted name."""
    size = _PER_SETTING + _PER_NAME_CHARACTER * name_length
    if isinstance(value, dict):
        size += sum(_settings_size(inner, name_length + len(key)) for key, inner in value.items())
    return size


def _spelled_bytes(trace: Trace) -> int:
    """The bytes that a trace's long tokens spell, counted at every place that shows one."""
    long_ids = [key for key, token in trace.tokens.items() if len(token.bytes) > _SHORT_HEX]
    if not long_ids:
        return 0
    as_text, as_label = _uses(trace, set(long_ids))
    total = 0
    for token_id in long_ids:
        token = trace.tokens[token_id]
        total += as_text[token_id] * len(to_json(token_text(token)))
        total += as_label[token_id] * len(to_json(label(token_id, token)))
    return total


def _uses(trace: Trace, ids: set[int]) -> tuple[Counter[int], Counter[int]]:
    """How often each of these tokens is shown as text, and how often as a label."""
    text = trace.text_ids
    as_text = Counter(text)
    as_label: Counter[int] = Counter()
    for step in trace.steps:
        committed = text[step.position + 1 : step.position + 1 + len(step.path)]
        as_text.update(step.path + committed)  # in the table of slots
        as_label.update(ids & step.token_ids().union(committed))
        if step.inside:
            as_label.update(committed)
            for layer in step.inside.predictions:
                as_label.update(token for prediction in layer for token in prediction.ids)
    return as_text, as_label
