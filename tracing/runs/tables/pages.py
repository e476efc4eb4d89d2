"""Reading a trace a few steps at a time. A long one is cached in pages, so none is parsed whole."""

from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
from pydantic_core import from_json, to_json

from tracing.format.trace import Part, Step, Token, Trace, dumps
from tracing.runs.tables import cache

PAGE_STEPS = 8
LONG_STEPS = 256  # a shorter trace opens whole in a tenth of a second


class _Page(Part):
    steps: list[Step]
    tokens: dict[int, Token]


def cache_pages(key: str | None, trace: Trace) -> bool:
    """Cache a long trace in pages, and return whether that was done.

    Row 0 is the trace without its steps, and each later row is a page.
    """
    if key is None or len(trace.steps) <= LONG_STEPS:
        return False

    def tokens(ids: Sequence[int] | set[int]) -> dict[int, Token]:
        return {token: trace.tokens[token] for token in ids}

    shown = trace.text_ids if trace.excerpt else trace.output.token_ids
    rows = [dumps(trace.model_copy(update={"steps": [], "tokens": tokens(shown)}))]
    for first in range(0, len(trace.steps), PAGE_STEPS):
        steps = trace.steps[first : first + PAGE_STEPS]
        used = tokens(set().union(*(step.token_ids() for step in steps)))
        rows.append(to_json(_Page(steps=steps, tokens=used), inf_nan_mode="strings"))
    table = pa.table({"json": pa.array(rows, pa.large_binary())})
    return cache.write(key, {"pages": table}, rows_a_group=1)


def cached_text(path: Path) -> tuple[str, Trace] | None:
    """The key of a file's pages, and its trace without the steps; None if they are not cached."""
    key = cache.key_of([path])
    if key is None:
        return None
    row = _row(key, 0)
    return (key, Trace.model_validate(row)) if row else None


def cached_page(key: str, text: Trace, number: int) -> Trace | None:
    """The trace `text` with the steps of one page; None if that page is no longer cached."""
    row = _row(key, number + 1)
    if row is None:
        return None
    page = _Page.model_validate(row)
    return text.model_copy(update={"steps": page.steps, "tokens": text.tokens | page.tokens})


def _row(key: str, number: int) -> object:
    table = cache.read(key, "pages", None, group=number)
    return None if table is None else from_json(table["json"][0].as_py())
