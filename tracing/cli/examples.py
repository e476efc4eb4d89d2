from pathlib import Path
from typing import Annotated, Any

import typer

import tracing


def examples(
    out: Annotated[Path, typer.Option(help="The folder to write them in.")],
    lattices_only: Annotated[
        bool, typer.Option("--lattices-only", help="Keep the folder's traces as they are.")
    ] = False,
) -> None:
    """Record the gallery's example traces again, with their lattices for exact what-if."""
    from tracing.bundled.gallery import EXAMPLES, WITH_INSIDES, WITH_LATTICES
    from tracing.cli.console import progress_bar, say
    from tracing.features.whatif import save_lattices

    with progress_bar() as progress:
        tracing.record(EXAMPLES[0].prompt, max_new_tokens=16, progress=progress)  # warms up
        for index, example in enumerate(() if lattices_only else EXAMPLES):
            progress(example.title, index / len(EXAMPLES))
            options: dict[str, Any] = {"max_new_tokens": 128} | example.options
            trace = tracing.record(example.prompt, **options)
            if trace.status != "complete":
                raise typer.Exit(130)
            trace = tracing.inside(trace) if example.name in WITH_INSIDES else trace
            trace.save(out / example.path.name)
        files = [out / one.path.name for one in EXAMPLES if one.name in WITH_LATTICES]
        save_lattices(files, out, progress)
    say(f"Saved {len(EXAMPLES)} traces in {out}.")
