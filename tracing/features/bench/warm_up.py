"""Getting compiling and tuning out of the way before an engine is timed."""

from dataclasses import replace

from dflash2.settings import Settings
from tracing.engines.interface import Engine
from tracing.format.trace import Prompt

_MOST_WIDTHS = 16


def warm_up(engine: Engine, prompt: Prompt, settings: Settings, concurrency: int = 1) -> None:
    """Answer once at this concurrency, and once with each shortened block.

    The transformers engine shortens its block near the length limit, and a new width may compile.
    """
    run = engine.describe(settings)
    runs = [settings] * concurrency
    if run.engine == "transformers":
        widths = range(1, min(run.slots, _MOST_WIDTHS))
        runs += [replace(settings, max_new_tokens=width + 1) for width in widths]
    engine.answer([prompt] * len(runs), runs, concurrency)
