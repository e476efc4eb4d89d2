"""The `fetch` command: downloading the models."""

from functools import partial

from tracing.cli.shared import Given, with_options
from tracing.request.options import resolve


@with_options("Models", without=("device", "dtype", "drafter_dtype"))
def fetch(given: Given) -> None:
    """Download the target and the drafter now, to use them offline later."""
    from tracing.cli.console import progress_bar, say
    from tracing.engines import fetching

    models = resolve(given).models
    with progress_bar() as progress:
        fetched = fetching.fetch(models, progress, partial(say, stderr=True))
    for name, folder in fetched:
        say(f"{name} is ready in {folder}")
    if models.own_method:
        say(f"{models.drafter} was not run. If it loads a drafter, fetch that one by its own name.")
