"""The `examples` command: recording the bundled examples again."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import tracing

if TYPE_CHECKING:
    from tracing.bundled.gallery import Example

_INTERRUPTED = 130  # the exit status after Ctrl-C


def examples(
    out: Annotated[Path, typer.Option(help="The folder to write them in.")],
    lattices_only: Annotated[
        bool, typer.Option("--lattices-only", help="Keep the folder's traces as they are.")
    ] = False,
) -> None:
    """Record the gallery's example traces again, with their lattices for exact what-if."""
    from tracing.bundled.gallery import EXAMPLES, WITH_LATTICES
    from tracing.cli.console import progress_bar, say
    from tracing.features.whatif import save_lattices

    with progress_bar() as progress:
        tracing.record(EXAMPLES[0].prompt, max_new_tokens=16, progress=progress)  # warms up
        if not lattices_only:
            for index, example in enumerate(EXAMPLES):
                progress(example.title, index / len(EXAMPLES))
                _record(example).save(out / example.path.name)
        files = [out / example.path.name for example in EXAMPLES if example.name in WITH_LATTICES]
        save_lattices(files, out, progress)
    say(f"Saved {len(EXAMPLES)} traces in {out}.")


def _record(example: "Example") -> "tracing.Trace":
    from tracing.bundled.gallery import WITH_INSIDES

    options: dict[str, Any] = {"max_new_tokens": 128} | example.options
    trace = tracing.record(example.prompt, **options)
    if trace.status != "complete":
        raise typer.Exit(_INTERRUPTED)
    return tracing.inside(trace) if example.name in WITH_INSIDES else trace
