"""What to tell the user when memory runs out in spite of the plan."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from dflash2.advice import Advice, Use
from dflash2.errors import UserError
from tracing.engines.model_cache import out_of_memory


@contextmanager
def if_memory_runs_out(advice: Advice) -> Iterator[None]:
    """Turn a lack of memory within the block into an error with this advice."""
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        if not out_of_memory(error):
            raise
        raise UserError(advice) from None


def while_answering(batch_sizes: Sequence[int]) -> Advice:
    problem = "Memory ran out while the target gave its answers. Those that were saved are kept. "
    batch_size = max(batch_sizes, default=1)
    if batch_size > 1:
        return Advice(problem, "Run it again with ", Use("batch_size", batch_size // 2), ".")
    return Advice(
        problem,
        "Close other programs, leave the longest texts out, or lower ",
        Use("max_new_tokens"),
        ".",
    )


def while_training(answers_folder: Path) -> Advice:
    return Advice(
        "Memory ran out while the drafter trained. Close other programs, and run the "
        "same command to go on. Or start anew in another ",
        Use("out"),
        " with a lower ",
        Use("max_new_tokens"),
        ", or with fewer ",
        Use("anchors"),
        " and the same answers: ",
        Use("answers", answers_folder),
        ".",
    )
