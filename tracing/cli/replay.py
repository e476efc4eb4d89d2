from pathlib import Path
from typing import Annotated

import typer

import tracing
from dflash2.errors import UserError
from tracing.analysis.doctor.across import engines
from tracing.analysis.doctor.finding import Evidence
from tracing.cli.compare import print_comparison
from tracing.cli.console import progress_bar, say
from tracing.cli.shared import Given, MessagesFile, PromptText, conversation, with_options
from tracing.format.disk import check_writable
from tracing.format.files import load, trace_files


@with_options("Models", "Drafting", "Prompt", "Engine", without=("draft_sampling",))
def replay(
    given: Given,
    out: Annotated[Path, typer.Option(help="A file; a folder if TRACE is one.")],
    trace: Annotated[
        Path | None, typer.Argument(metavar="[TRACE]", help="A trace, or a folder.")
    ] = None,
    prompt: PromptText = None,
    messages: MessagesFile = None,
    completion: Annotated[str | None, typer.Option(help="The logged answer to the prompt.")] = None,
) -> None:
    """Draft again at a trace's own anchors and text, or along a logged completion.

    Options that are not given stay as the trace had them.
    """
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
    if out.resolve() == trace.resolve():
        raise UserError("--out would overwrite the source. Choose another place.")
    paths, sources, results = trace_files([trace]), [], []
    places = [out / path.name for path in paths] if trace.is_dir() else [out]
    if trace.is_dir() and set(out.glob("*.json")) - set(places):
        raise UserError(f"{out} already holds other *.json files. Choose a new folder.")
    with progress_bar() as progress:
        for path, place in zip(paths, places, strict=True):
            check_writable(place)
            source = load(path)
            if source.steps or not trace.is_dir():
                sources.append(source)
                results.append(tracing.replay(source, progress=progress, **given))
                results[-1].save(place)
    say(f"Saved {out}. A is the source and B the replay.")
    print_comparison(sources, results)
    for finding in engines(Evidence([*sources, *results])):
        say(f"\n{finding.code}: {finding.evidence}")
