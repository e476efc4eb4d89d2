"""The calls that take files in, give them out, or delete them."""

import base64
import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from dflash2.errors import UserError
from tracing.counters.files import counters_in
from tracing.counters.readings import CounterFile
from tracing.features.bench.saved_benchmarks import add_benchmark
from tracing.features.compare.hard_prompts import prompt_file
from tracing.features.export import shared_part, write_export
from tracing.features.lesson import lesson_page
from tracing.features.servers.saved_counters import add_counters
from tracing.format.tokens import pieces
from tracing.format.trace import dumps
from tracing.runs.library import slug
from tracing.runs.tables.trace_set import open_set
from tracing.ui import gradio_internals
from tracing.ui.workspace import Workspace

Format = Literal[
    "json", "inside.json", "html", "steps.csv", "slots.csv", "steps.parquet", "slots.parquet"
]


@contextmanager
def uploaded(own: Workspace, paths: Sequence[str]) -> Iterator[list[Path]]:
    """Gradio's copies of some uploads, deleted afterwards whether or not they could be read.

    Visitors who send the same file share one copy, so theirs are left to expire.
    """
    copies = [Path(path) for path in paths]
    if not copies or not all(map(gradio_internals.is_upload, copies)):
        raise UserError("The upload did not arrive. Choose the file again.")
    try:
        yield copies
    finally:
        for copy in () if own.site.shared else copies:
            copy.unlink(missing_ok=True)


def open_files(own: Workspace, paths: list[str]) -> dict[str, str]:
    """Traces become one run. Gives the address of that, or of an engine's counters."""
    with uploaded(own, paths) as copies:
        copies.sort(key=lambda path: path.name)
        found = [] if own.site.shared else _counters_among(copies)
        if not found:
            return {
                "view": "set" if len(copies) > 1 else "inspect",
                "run": own.store.add_files(copies),
            }
        if len(found) < len(copies):
            raise UserError("Open an engine's counters apart from other files.")
        names = list(map(add_counters, found))
        return {"view": "counters", "log": names[0]} if len(names) == 1 else {"view": "runs"}


def _counters_among(copies: list[Path]) -> list[CounterFile]:
    """A damaged trace among others is skipped later, with its name."""
    found: list[CounterFile] = []
    for copy in copies:
        with suppress(*[UserError] * (len(copies) > 1)):
            found += filter(None, [counters_in(copy)])
    return found


def open_traces(own: Workspace, paths: list[str], apart: bool = False) -> list[str]:
    """The id of the run that they make, or if `apart` of each one's own run."""
    with uploaded(own, paths) as copies:
        copies.sort(key=lambda path: path.name)
        if apart and len(copies) > 2:
            raise UserError("Choose two files, for A and B, or one for B.")
        return [own.store.add_files(x) for x in ([[one] for one in copies] if apart else [copies])]


def open_benchmark(own: Workspace, path: str) -> str:
    with uploaded(own, [path]) as (copy,):
        if own.site.shared:
            raise UserError("Only the app's owner can open a benchmark.")
        return add_benchmark(copy)


def download(
    own: Workspace, scope: str, format: Format, steps: str | None = None, redact: bool = False
) -> dict[str, str]:
    """The file goes to the browser directly, so that no copy stays on the server."""
    place, file = scope.replace(":", "-"), io.BytesIO()
    if format == "json" and steps is None and not redact and (trace := own.growing(scope)):
        trace.output.text = "".join(pieces(trace.output.token_ids, trace.tokens))
        return _sent(f"{slug(trace.prompt.text)}-{place}-so-far.json", dumps(trace))
    opened = own.scope(scope)
    found, (table, _, ending) = own.experiments(opened), format.rpartition(".")
    traces = open_set(found.seen) if table == "inside" and found.seen else opened.traces
    traces = traces.calibrated(found.verify_seconds) if found.verify_seconds else traces
    write_export(shared_part(traces, steps, redact), file, f".{ending}", table)
    title = opened.run.name if len(traces) > 1 else traces.headers[0].prompt_start
    words = [
        "redacted" if redact else slug(title),
        place if len(opened.whole) > 1 else opened.run.id,
    ]
    words += [table, f"steps-{slug(steps)}" if steps else ""]
    return _sent(f"{'-'.join(filter(None, words))}.{ending}", file.getvalue())


def download_hard(own: Workspace, scopes: list[str]) -> dict[str, str]:
    return _sent("hard-prompts.jsonl", prompt_file(own.scoreboard(scopes).hard_traces()))


def download_lesson(own: Workspace) -> dict[str, str]:
    return _sent("lesson.html", lesson_page().encode())


def _sent(name: str, data: bytes) -> dict[str, str]:
    return {"name": name, "base64": base64.b64encode(data).decode()}


def delete(own: Workspace, run: str) -> None:
    if own.site.view_only:
        raise UserError("This app only views, so it deletes nothing.")
    if run not in (one.id for one in own.store.own()):
        raise UserError("Only a saved run can be deleted, and that is not one.")
    own.store.delete(own.store.find(run))


def sign_out(own: Workspace) -> None:
    if own.site.shared:
        own.clear()


CALLS = (
    sign_out,
    open_files,
    open_traces,
    open_benchmark,
    download,
    download_hard,
    download_lesson,
    delete,
)
