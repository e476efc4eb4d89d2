from pathlib import Path
from typing import Annotated

import typer

from dflash2.errors import UserError
from tracing.cli.shared import (
    Given,
    MessagesFile,
    PromptsFile,
    PromptText,
    SkipLong,
    one_request,
    with_options,
)
from tracing.request.options import resolve


@with_options()
def trace(
    given: Given,
    out: Annotated[Path, typer.Option(help="A file for one prompt; a folder for a prompt file.")],
    prompt: PromptText = None,
    prompts: PromptsFile = None,
    messages: MessagesFile = None,
    skip_long: SkipLong = False,
) -> None:
    """Record traces. A prompt file's folder is resumed by running the command again.

    From a --server that has no tracing route, it collects a log for `replay --prompts`.
    """
    from tracing.analysis.statistics import summarize
    from tracing.cli.collect import collect_log
    from tracing.cli.console import progress_bar, read_set, say, tell, warn
    from tracing.figures.blocks import with_interval
    from tracing.format.disk import check_writable
    from tracing.format.trace import Trace
    from tracing.request.prompt_files import read_prompts
    from tracing.runner.batch import run_batch
    from tracing.runner.collect import is_stock
    from tracing.runner.preflight import refuse_if_any
    from tracing.runner.recording import record
    from tracing.tables.trace_set import open_set

    if (prompts is None) == (prompt is None and messages is None):
        raise UserError("Give either --prompt TEXT (or --messages FILE) or --prompts FILE.")
    options = resolve(given)
    requests = read_prompts(prompts, tell) if prompts else [one_request(prompt, messages)]
    if options.models.server and is_stock(options.models):
        collect_log(requests, options, out, prompts is not None, skip_long)
        return
    left_out: list[str] = []

    def leave_out(message: str) -> None:
        left_out.append(message)
        warn(message)

    with progress_bar() as progress:

        def watch(one: Trace) -> None:
            count = len(one.output.token_ids)
            progress(f"{count} tokens", count / one.run.sampling.max_new_tokens)

        if prompts is None:
            check_writable(out)
            last = record(requests[0], options, tell, progress, watch)
            last.save(out)
        else:
            paths = []
            for path, one in run_batch(requests, options, out, leave_out, tell, progress):
                paths.append(path)
                last = one
    if prompts is None:
        say(last.output.text + (last.output.untraced or "") + "\n")
    summary = summarize(open_set(last) if prompts is None else read_set(paths))
    length = with_interval(summary.acceptance_length, summary.acceptance_length_interval)
    count = f"{summary.traces} traces" if prompts else "the trace"
    say(f"Saved {count} in {out}: {summary.steps} steps, {length} tokens a step.")
    if last.status == "failed":
        raise UserError(f"The run failed, and its steps so far are saved. {last.run.error}")
    if last.status == "cancelled":
        raise typer.Exit(130)
    refuse_if_any(left_out, skip_long)
