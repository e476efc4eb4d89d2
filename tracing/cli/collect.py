"""What `trace --server` does with a server that has no tracing route."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from dflash2.errors import UserError
from tracing.analysis.counters import summarize_counters
from tracing.cli.console import print_tables, progress_bar, say, tell, warn
from tracing.counters.files import COLLECTED, read_counters
from tracing.figures.counters import counters_table
from tracing.request.options import Options
from tracing.request.request import Request
from tracing.runner.collect import collect

_NO_COUNTERS = (
    "The server gave no counters, so a replay will show the drafter but cannot judge the engine. "
    "Check that the server drafts. vLLM needs to be otherwise idle, or from 0.35 on "
    "--per-request-spec-decode-metrics summary."
)


def collect_log(
    requests: Sequence[Request], options: Options, out: Path, several: bool, skip_long: bool
) -> None:
    log = out / COLLECTED if several and out.suffix != ".jsonl" else out
    tell("The server has no tracing route, so its answers and counters are collected as a log.")
    refused: list[str] = []
    with progress_bar() as progress:
        answered = collect(requests, options, log, refused.append, tell, progress)
    for message in refused:
        warn(message)
    if not answered:
        raise UserError(f"The server answered no request. To try again, delete {log}.")
    say(f"Saved {answered} answer{'s' * (answered > 1)} in {log}.")
    try:
        print_tables([counters_table(summarize_counters(read_counters(log)))])
    except UserError:
        warn(_NO_COUNTERS)
    words = ["dflash2-lens", "replay", "--prompts", str(log)]
    for role in ("target", "drafter"):
        named = getattr(options.models, role) if role in options.chosen else role.upper()
        words += [f"--{role}", named]
    words += ["--out", str(log.with_name(f"{log.stem}-replay"))]
    say(f"\nNext, replay them with the server's own models:\n  {shlex.join(words)}")
    if refused and not skip_long:
        raise UserError(
            "The server refused some requests; the rest are saved. --skip-long accepts that."
        )
