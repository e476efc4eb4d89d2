from pathlib import Path
from typing import Annotated, Any

import typer

import tracing


def examples(out: Annotated[Path, typer.Option(help="The folder to write them in.")]) -> None:
    """Record the gallery's example traces again."""
    from tracing.bundled.gallery import EXAMPLES
    from tracing.cli.console import progress_bar, say

    with progress_bar() as progress:
        tracing.record(EXAMPLES[0].prompt, max_new_tokens=16, progress=progress)  # warms up
        for index, example in enumerate(EXAMPLES):
            progress(example.title, index / len(EXAMPLES))
            options: dict[str, Any] = {"max_new_tokens": 128} | example.options
            trace = tracing.record(example.prompt, **options)
            if trace.status != "complete":
                raise typer.Exit(130)
            trace.save(out / example.path.name)
    say(f"Saved {len(EXAMPLES)} traces in {out}.")
