from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from dflash2.errors import UserError
from tracing.analysis.statistics import summarize
from tracing.cli.console import progress_bar, say
from tracing.cli.shared import Given, MessagesFile, PromptText, conversation, with_options
from tracing.figures.blocks import with_interval
from tracing.format.disk import check_writable
from tracing.format.trace import Trace
from tracing.request.options import resolve
from tracing.request.prompt_files import read_prompts
from tracing.runner.batch import run_batch
from tracing.runner.recording import record


@with_options()
def trace(
    given: Given,
    out: Annotated[Path, typer.Option(help="A file for one prompt; a folder for a prompt file.")],
    prompt: PromptText = None,
    prompts: Annotated[
        Path | None, typer.Option(help="Text, CSV, TSV, JSON or JSON Lines.")
    ] = None,
    messages: MessagesFile = None,
) -> None:
    """Record traces. A prompt file's folder is resumed by running the command again."""
    if (prompts is None) == (prompt is None and messages is None):
        raise UserError("Give either --prompt TEXT (or --messages FILE) or --prompts FILE.")
    options = resolve(given)
    last: list[Trace] = []

    def recorded() -> Iterator[Trace]:
        with progress_bar() as progress:
            if prompts is not None:
                for _, one in run_batch(read_prompts(prompts), options, out, progress):
                    last[:] = [one]
                    yield one
                return

            def watch(one: Trace) -> None:
                count = len(one.output.token_ids)
                progress(f"{count} tokens", count / options.settings.max_new_tokens)

            check_writable(out)
            last.append(record(conversation(prompt, messages), options, progress, watch))
            last[0].save(out)
            yield last[0]

    summary = summarize(recorded())
    if prompts is None:
        say(last[0].output.text + (last[0].output.untraced or "") + "\n")
    length = with_interval(summary.acceptance_length, summary.acceptance_length_interval)
    count = f"{summary.traces} traces" if prompts else "the trace"
    say(f"Saved {count} in {out}: {summary.steps} steps, {length} tokens a step.")
    if last[0].status == "failed":
        raise UserError(f"The run failed, and its steps so far are saved. {last[0].run.error}")
    if last[0].status == "cancelled":
        raise typer.Exit(130)
