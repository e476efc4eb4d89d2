"""The `trace` command: recording one prompt, or a file of them."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dflash2.english import counted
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
from tracing.request.options import Options, resolve

if TYPE_CHECKING:
    from tracing.request.request import Request


@with_options()
def trace(
    given: Given,
    out: Annotated[
        Path,
        typer.Option(metavar="PATH", help="Where to save: a file, or with --prompts a folder."),
    ],
    prompt: PromptText = None,
    prompts: PromptsFile = None,
    messages: MessagesFile = None,
    skip_long: SkipLong = False,
) -> None:
    """Answer a prompt or a file of prompts, and save each answer's trace.

    To resume a file of prompts, run the same command again.

    A --server that was started without the tracing flags gives no traces. Its answers are then
    saved as a log, which `replay --prompts` turns into traces.
    """
    from tracing.cli.collect import collect_log
    from tracing.cli.console import tell
    from tracing.engines.listener import Listener
    from tracing.features.servers import is_stock
    from tracing.kinds.reading import read_prompts

    if (prompts is None) == (prompt is None and messages is None):
        raise UserError("Give either --prompt TEXT (or --messages FILE) or --prompts FILE.")
    options = resolve(given)
    requests = read_prompts(prompts, tell) if prompts else [one_request(prompt, messages)]
    if options.models.server and is_stock(options.models, Listener(tell=tell)):
        collect_log(requests, options, out, several=prompts is not None, skip_long=skip_long)
    elif prompts:
        _record_set(requests, options, out, skip_long)
    else:
        _record_one(requests[0], options, out)


def _record_one(request: "Request", options: Options, out: Path) -> None:
    """Answer one request, and save its trace even if the run failed or was interrupted."""
    from tracing.cli.console import listening, say, say_saved
    from tracing.features.record import record
    from tracing.format.disk import check_writable
    from tracing.format.failure import raise_if_failed
    from tracing.format.trace import Trace
    from tracing.runs.tables.trace_set import open_set
    from tracing.stats.summary import summarize

    check_writable(out)
    with listening() as listener:

        def count_tokens(growing: Trace) -> None:
            count = len(growing.output.token_ids)
            share = count / growing.run.sampling.max_new_tokens
            listener.progress(f"Writing token {count:,}", share)

        recorded = record(request, options, replace(listener, watch=count_tokens))
    recorded.save(out)
    say(recorded.output.text + (recorded.output.untraced or "") + "\n")
    say_saved("the trace", out, summarize(open_set(recorded)))
    raise_if_failed(recorded)
    if recorded.status == "cancelled":
        raise KeyboardInterrupt


def _record_set(requests: list["Request"], options: Options, out: Path, skip_long: bool) -> None:
    from tracing.cli.console import listening, say_saved
    from tracing.features.record import Destination, record_set

    with listening() as listener:
        saved = record_set(requests, options, Destination(out), listener)
    if saved.summary:
        say_saved(counted(len(saved.paths), "trace"), out, saved.summary)
    saved.raise_unless_whole(skip_long)
