from pathlib import Path
from typing import Annotated

import typer

import tracing
from dflash2.errors import UserError
from tracing.cli.shared import Given, MessagesFile, PromptText, conversation, with_options


@with_options("Models", "Drafting", "Prompt", "Engine", without=("draft_sampling",))
def replay(
    given: Given,
    out: Annotated[Path, typer.Option(help="A file; a folder if TRACE is one.")],
    trace: Annotated[
        Path | None,
        typer.Argument(metavar="[TRACE]", help="A trace, a folder, or an id from `runs`."),
    ] = None,
    prompt: PromptText = None,
    messages: MessagesFile = None,
    completion: Annotated[str | None, typer.Option(help="The logged answer to the prompt.")] = None,
) -> None:
    """Draft again at a trace's own anchors and text, or along a logged completion.

    Options that are not given stay as the trace had them.
    """
    from tracing.analysis.compare import compare
    from tracing.analysis.doctor.across import engines
    from tracing.analysis.doctor.finding import Evidence
    from tracing.analysis.pooling import skipped_notes
    from tracing.cli.compare import print_comparison
    from tracing.cli.console import progress_bar, read_set, say
    from tracing.format.disk import check_writable
    from tracing.runner.replay_set import replay_set
    from tracing.store.library import path_of
    from tracing.tables.trace_set import open_set

    logged = completion is not None and (prompt is not None or messages is not None)
    if (trace is None) != logged or (trace and (prompt or messages or completion)):
        raise UserError("Give either a TRACE, or --prompt (or --messages) with --completion.")
    if trace is None:
        check_writable(out)
        with progress_bar() as progress:
            turns = conversation(prompt, messages)
            result = tracing.replay(prompt=turns, completion=completion, progress=progress, **given)
        length = tracing.summarize(result).acceptance_length
        say(f"Saved {result.save(out)}: {length:.2f} tokens a step, in hindsight.")
        return
    if out.resolve() == (trace := path_of(trace)).resolve():
        raise UserError("--out would overwrite the source. Choose another place.")
    sources = read_set([trace], skipped_notes)
    with progress_bar() as progress:
        if trace.is_dir():
            sources, replays = replay_set(sources, given, out, progress)
        else:
            check_writable(out)
            result = tracing.replay(sources.load(0), progress=progress, **given)
            replays = open_set(result.save(out))
    say(f"Saved {out}. A is the source and B the replay.")
    print_comparison(compare(sources, replays))
    for finding in engines(Evidence(sources + replays)):
        say(f"\n{finding.code}: {finding.evidence}")
