"""Uploads, and the calls that give files out."""

import base64
import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from dflash2.errors import UserError
from tracing.features.compare.hard_prompts import prompt_file
from tracing.features.export import Opening, write_export
from tracing.features.lesson import lesson_page
from tracing.format.trace import dumps
from tracing.runs.library import slug
from tracing.runs.tables.trace_set import open_set
from tracing.ui import gradio_internals
from tracing.ui.jobs import spelt_answer
from tracing.ui.workspace import Workspace

Format = Literal[
    "json", "inside.json", "html", "steps.csv", "slots.csv", "steps.parquet", "slots.parquet"
]


@contextmanager
def uploaded(workspace: Workspace, paths: Sequence[str]) -> Iterator[list[Path]]:
    """Gradio's copies of some uploads, deleted afterwards whether or not they could be read.

    Visitors who send the same file share one copy, so theirs are left to expire.
    """
    copies = [Path(path) for path in paths]
    if not copies or not all(map(gradio_internals.is_upload, copies)):
        raise UserError("The upload did not arrive. Choose the file again.")
    try:
        yield copies
    finally:
        if not workspace.site.shared:
            for copy in copies:
                copy.unlink(missing_ok=True)


def download(
    workspace: Workspace,
    scope: str,
    format: Format,
    steps: str | None = None,
    redact: bool = False,
    opening: Opening | None = None,
    charts: bool = True,
) -> dict[str, str]:
    """Export a scope. The file goes to the browser directly, so no copy stays on the server."""
    scope_in_name = scope.replace(":", "-")
    if format == "json" and steps is None and not redact:
        growing = workspace.growing(scope)
        if growing:
            growing.output.text = spelt_answer(growing)
            return _sent(f"{slug(growing.prompt.text)}-{scope_in_name}-so-far.json", dumps(growing))

    opened = workspace.scope(scope)
    experiments = workspace.experiments(opened)
    table, _, ending = format.rpartition(".")
    traces = opened.traces
    if table == "inside" and experiments.with_insides:
        traces = open_set(experiments.with_insides)
    if experiments.verify_seconds:
        traces = traces.calibrated(experiments.verify_seconds)
    file = io.BytesIO()
    write_export(traces, file, f".{ending}", table, steps, redact, opening, charts)

    title = opened.run.name if len(traces) > 1 else traces.headers[0].prompt_start
    words = [
        "redacted" if redact else slug(title),
        scope_in_name if len(opened.whole) > 1 else opened.run.id,
        table,
        f"steps-{slug(steps)}" if steps else "",
        "" if charts else "no-charts",
    ]
    stem = "-".join(word for word in words if word)
    return _sent(f"{stem}.{ending}", file.getvalue())


def download_hard(workspace: Workspace, scopes: list[str]) -> dict[str, str]:
    """The worst prompts of a scoreboard, as a prompt file."""
    return _sent("hard-prompts.jsonl", prompt_file(workspace.scoreboard(scopes).hard_traces()))


def download_lesson(workspace: Workspace) -> dict[str, str]:
    return _sent("lesson.html", lesson_page().encode())


def _sent(name: str, data: bytes) -> dict[str, str]:
    """A file as the page takes it."""
    return {"name": name, "base64": base64.b64encode(data).decode()}


CALLS = (download, download_hard, download_lesson)
