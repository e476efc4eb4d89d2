"""What `trace --server` does with a server that has no tracing route."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from dflash2.english import counted
from dflash2.errors import UserError
from tracing.cli.console import listening, print_tables, say, tell
from tracing.counters.files import COLLECTED
from tracing.features.servers import collect, counters_table
from tracing.request.options import Options
from tracing.request.request import Request


def collect_log(
    requests: Sequence[Request], options: Options, out: Path, several: bool, skip_long: bool
) -> None:
    """Ask the server, save its answers as a log, and print the command that replays it."""
    log = out / COLLECTED if several and out.suffix != ".jsonl" else out
    tell("The server has no tracing route, so its answers and counters are collected as a log.")
    with listening() as listener:
        collected = collect(requests, options, log, listener)
    say(f"Saved {counted(collected.answers, 'answer')} in {log}.")
    if collected.counters:
        print_tables([counters_table(collected.counters)])
    say(f"\nNext, replay them with the server's own models:\n  {_replay_command(log, options)}")
    unanswered = collected.refused + collected.failed
    if collected.failed or (collected.refused and not skip_long):
        message = f"{counted(unanswered, 'request')} got no answer; the rest are saved. "
        message += "The same command asks again for what is missing."
        if not collected.failed:
            message += " To accept the server's refusals, add --skip-long."
        raise UserError(message)


def _replay_command(log: Path, options: Options) -> str:
    """The command that replays a log, with TARGET or DRAFTER for a model that was not named."""
    words = ["dflash2-lens", "replay", "--prompts", str(log)]
    for role in ("target", "drafter"):
        named = getattr(options.models, role) if role in options.chosen else role.upper()
        words += [f"--{role}", named]
    words += ["--out", str(log.with_name(f"{log.stem}-replay"))]
    return shlex.join(words)
