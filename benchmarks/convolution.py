"""What the demo drafter's convolution is worth: python -m benchmarks.convolution PROMPTS WORK

PROMPTS and WORK are the folders of demo_quality.py, whose prompts, answers and method this shares.
It writes each answer's counts into the bundled examples, where the lesson reads them.
"""

import sys
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from torch import Tensor

from benchmarks.demo_quality import greedy_answers, print_table, walk
from dflash2 import Hooks, atomic
from dflash2.training.answers import Answer
from tracing.bundled.assets import asset
from tracing.bundled.convolution import COUNTS_FILE, Counts, CountsBySet, Drafting
from tracing.engines.model_cache import MODELS
from tracing.features.lesson.convolution_figures import figures
from tracing.report.blocks import with_interval
from tracing.request.options import resolve


def count_repeats(tokens: Sequence[int]) -> int:
    return sum(before == token for before, token in pairwise(tokens))


def draft_along(answers: list[Answer], ablate: str | None) -> Drafting:
    """Have the demo drafter draft each answer as a run would, and count what it does."""
    drafting = Drafting(steps=[], slots=[], repeats=[])
    with MODELS.pytorch(resolve({"drafter": "demo", "ablate": ablate})) as engine:
        assert engine.proposer is not None
        for answer in answers:
            hooks = Hooks()
            logits: list[Tensor] = []
            with hooks.attach("head", logits.append):
                steps = walk(engine.target, engine.proposer, answer, selector=True, hooks=hooks)
            blocks = [block.argmax(-1).tolist() for block in logits]
            drafting.steps.append(len(steps))
            drafting.slots.append(sum(len(block) - 1 for block in blocks))
            drafting.repeats.append(sum(map(count_repeats, blocks)))
    return drafting


def count(answers: list[Answer]) -> Counts:
    outputs = [answer.tokens[answer.prompt_length :].tolist() for answer in answers]
    return Counts(
        tokens=[len(output) - 1 for output in outputs],
        repeats=[count_repeats(output) for output in outputs],
        on=draft_along(answers, None),
        off=draft_along(answers, "convolution"),
    )


def print_figures(counts: CountsBySet) -> None:
    sets = [figures(counts.gsm8k), figures(counts.general)]
    rows = {
        "Tokens a step, on": [f"{measured.length_on:.2f}" for measured in sets],
        "Tokens a step, off": [f"{measured.length_off:.2f}" for measured in sets],
        "On less off": [
            with_interval(measured.gain, measured.gain_interval, "+") for measured in sets
        ],
        "Slots that repeat, on": [f"{measured.repeats_on:.1%}" for measured in sets],
        "Slots that repeat, off": [f"{measured.repeats_off:.1%}" for measured in sets],
        "The answers' tokens that repeat": [f"{measured.repeats_in_text:.1%}" for measured in sets],
    }
    print_table(["GSM8K", "General"], rows)


def main(folder: Path, work: Path) -> None:
    counts = CountsBySet(
        gsm8k=count(greedy_answers(folder, work, "gsm8k")),
        general=count(greedy_answers(folder, work, "own-general")),
    )
    atomic.write(asset("examples", COUNTS_FILE), f"{counts.model_dump_json()}\n".encode())
    print_figures(counts)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
