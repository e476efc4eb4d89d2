from pathlib import Path
from typing import Annotated

import typer

import tracing
from dflash2.errors import UserError
from dflash2.settings import SAMPLING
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

_ALL = ("Models", "Drafting", "Sampling", "Prompt", "Engine")


@with_options(*_ALL, without=("draft_sampling", "seed", "max_new_tokens", "published_settings"))
def replay(
    given: Given,
    out: Annotated[Path, typer.Option(help="A file; a folder for a folder or for --prompts.")],
    trace: Annotated[
        Path | None,
        typer.Argument(metavar="[TRACE]", help="A trace, a folder, or an id from `runs`."),
    ] = None,
    prompt: PromptText = None,
    messages: MessagesFile = None,
    completion: Annotated[str | None, typer.Option(help="The logged answer to the prompt.")] = None,
    prompts: PromptsFile = None,
    skip_long: SkipLong = False,
) -> None:
    """Draft along every answer in a log, along one completion, or again on a trace.

    Options that are not given stay as the log or the trace had them.
    """
    asked = prompt is not None or messages is not None
    forms = [trace is not None, prompts is not None, asked]
    if sum(forms) != 1 or asked != (completion is not None):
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
    from tracing.cli.console import progress_bar, say, tell
    from tracing.format.disk import check_writable
    from tracing.runner.replay_log import replay_text

    check_writable(out)
    request = one_request(prompt, messages)
    with progress_bar() as progress:
        result = replay_text(request, completion, resolve(given), tell, progress)
    length = tracing.summarize(result).acceptance_length
    say(f"Saved {result.save(out)}: {length:.2f} tokens a step, in hindsight.")


def _replay_log(log: Path, given: Given, out: Path, skip_long: bool) -> None:
    from tracing.analysis.doctor.finding import Evidence
    from tracing.analysis.doctor.served import engine_or_drafter, other_text
    from tracing.analysis.statistics import summarize
    from tracing.cli.console import progress_bar, read_set, say, tell, warn
    from tracing.figures.blocks import with_interval
    from tracing.request.prompt_files import open_prompts
    from tracing.runner.replay_log import replay_log

    requests, left_out = open_prompts(log).to_replay(tell), list[str]()

    def leave_out(message: str) -> None:
        left_out.append(message)
        warn(message)

    with progress_bar() as progress:
        replays = replay_log(requests, resolve(given), out, leave_out, tell, progress)
        paths = [path for path, _ in replays]
    summary, evidence = summarize(traces := read_set(paths)), Evidence(traces)
    length = with_interval(summary.acceptance_length, summary.acceptance_length_interval)
    say(f"Saved {summary.traces} traces in {out}: {summary.steps} steps, {length} tokens a step.")
    for finding in (*other_text(evidence), *engine_or_drafter(evidence)):
        say(f"\n{finding.code}: {finding.evidence}\n  {finding.advice}")
    say(f"\nFor the rest of the findings: dflash2-lens doctor {out}")
    if left_out and not skip_long:
        raise UserError("Some answers are left out; the rest are saved. --skip-long accepts that.")


def _replay_traces(trace: Path, given: Given, out: Path) -> None:
    from tracing.analysis.doctor.across import engines
    from tracing.analysis.doctor.finding import Evidence
    from tracing.analysis.pooling import skipped_notes
    from tracing.analysis.scoreboard import Scoreboard
    from tracing.cli.compare import print_scoreboard
    from tracing.cli.console import progress_bar, read_set, say, tell
    from tracing.format.disk import check_writable
    from tracing.runner.replay_set import replay_set
    from tracing.store.library import path_of
    from tracing.tables.trace_set import open_set

    for name in sorted(given.keys() & {*SAMPLING, "template_args"}):
        flag = "template-arg" if name == "template_args" else name.replace("_", "-")
        raise UserError(f"A trace's text is already written, so --{flag} would change nothing.")
    if out.resolve() == (trace := path_of(trace)).resolve():
        raise UserError("--out would overwrite the source. Choose another place.")
    sources = read_set([trace], skipped_notes)
    if given and any(header.run.samples_drafts for header in sources.headers):
        tell(
            "The source's drafts were sampled, and a replay's are greedy. To see your change "
            "alone, compare this replay with one that changes nothing."
        )
    with progress_bar() as progress:
        if trace.is_dir():
            sources, replays = replay_set(sources, given, out, progress)
        else:
            check_writable(out)
            result = tracing.replay(sources.load(0), progress=progress, **given)
            replays = open_set(result.save(out))
    say(f"Saved {out}. A is the source and B the replay.")
    print_scoreboard(board := Scoreboard([sources, replays], [str(trace), str(out)]))
    for message in board.warnings:
        tell(message)
    for finding in engines(Evidence(sources + replays)):
        say(f"\n{finding.code}: {finding.evidence}")
