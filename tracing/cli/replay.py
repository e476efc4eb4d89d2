"""The `replay` command: drafting along texts that are already written."""

from pathlib import Path
from typing import Annotated

import typer

import tracing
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
from tracing.request.options import resolve


@with_options(without=("draft_sampling", "seed", "max_new_tokens", "published_settings"))
def replay(
    given: Given,
    out: Annotated[
        Path,
        typer.Option(
            metavar="PATH", help="Where to save: a file for one answer, or a folder for several."
        ),
    ],
    trace: Annotated[
        Path | None,
        typer.Argument(metavar="TRACE", help="A trace, a folder, or an id from `runs`."),
    ] = None,
    prompt: PromptText = None,
    messages: MessagesFile = None,
    completion: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="The answer to --prompt or --messages, as text."),
    ] = None,
    prompts: PromptsFile = None,
    skip_long: SkipLong = False,
) -> None:
    """Run a drafter along answers that are already written, to see how much it would guess.

    The answers come from a TRACE, from a log (--prompts), or from --prompt with --completion.
    Options that are not given stay as the log or the trace had them.
    """
    has_prompt = prompt is not None or messages is not None
    forms = [trace is not None, prompts is not None, has_prompt]
    if sum(forms) != 1 or has_prompt != (completion is not None):
        raise UserError(
            "Give either a TRACE, or --prompt (or --messages) with --completion, or --prompts LOG."
        )
    if trace is not None:
        _replay_traces(trace, given, out)
    elif prompts is not None:
        _replay_log(prompts, given, out, skip_long)
    else:
        _replay_completion(prompt, messages, completion or "", given, out)


def _replay_completion(
    prompt: str | None, messages: Path | None, completion: str, given: Given, out: Path
) -> None:
    from tracing.cli.console import listening, say
    from tracing.features.record import replay_text
    from tracing.format.disk import check_writable

    check_writable(out)
    request = one_request(prompt, messages)
    with listening() as listener:
        replayed = replay_text(request, completion, resolve(given), listener)
    length = tracing.summarize(replayed).acceptance_length
    saved = replayed.save(out)
    say(f"Saved {saved}: {length:.2f} tokens a step along this text.")


def _replay_log(log: Path, given: Given, out: Path, skip_long: bool) -> None:
    from tracing.cli.console import listening, say, say_saved, tell
    from tracing.cli.doctor import say_finding
    from tracing.features.doctor import against_the_server
    from tracing.features.record import Destination, replay_log
    from tracing.kinds.reading import read_answers

    requests = read_answers(log, tell)
    with listening() as listener:
        saved = replay_log(requests, resolve(given), Destination(out), listener)
    if saved.summary:
        say_saved(counted(len(saved.paths), "trace"), out, saved.summary)
    if saved.traces and saved.status == "complete":
        for finding in against_the_server(saved.traces):
            say_finding(finding)
        say(f"\nFor the rest of the findings: dflash2-lens doctor {out}")
    saved.raise_unless_whole(skip_long)


def _replay_traces(trace: Path, given: Given, out: Path) -> None:
    """Replay a trace or a folder of them, and print the replay against its source."""
    from tracing.cli.compare import print_scoreboard
    from tracing.cli.console import listening, read_set, say, tell
    from tracing.cli.doctor import say_finding
    from tracing.features.compare import Scoreboard
    from tracing.features.doctor import between_engines
    from tracing.features.record import replay_set, replay_trace
    from tracing.format.disk import check_writable
    from tracing.runs.library import path_of
    from tracing.runs.tables.trace_set import open_set
    from tracing.stats.pooling import file_notes

    trace = path_of(trace)
    if out.resolve() == trace.resolve():
        raise UserError("--out would overwrite the source. Choose another place.")
    sources = read_set([trace], file_notes)
    with listening() as listener:
        if trace.is_dir():
            replayed = replay_set(sources, given, out, listener)
            sources = replayed.sources
            replays = replayed.replays
        else:
            check_writable(out)
            saved = replay_trace(sources.load(0), given, listener).save(out)
            replays = open_set(saved)
    say(f"Saved {out}. A is the source and B the replay.")
    board = Scoreboard([sources, replays], [str(trace), str(out)])
    print_scoreboard(board)
    for message in board.warnings:
        tell(message)
    for finding in between_engines(sources + replays):
        say_finding(finding, with_advice=False)
