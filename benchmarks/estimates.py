"""The what-if estimates against real runs of the demo pair: estimates.py PROMPTS [N]"""

import sys
import time

import tracing
from dflash2 import Settings
from tracing.request.options import resolve
from tracing.request.prompt_files import read_prompts
from tracing.runner.models import MODELS

TOKENS = 128


def speed(questions: list, drafter: str, block_size: int | None = None) -> float:
    """Tokens a second after the prefill, untraced."""
    tokens = seconds = 0.0
    with MODELS.pytorch(resolve({"drafter": drafter})) as engine:
        for question in questions:
            prompt = engine.chat.render(question.messages)
            for sign, count in ((1, TOKENS), (-1, 1)):
                started = time.perf_counter()
                (answer,) = engine.answer(
                    [prompt], [Settings(max_new_tokens=count, block_size=block_size)], 1
                )
                tokens += sign * len(answer.token_ids)
                seconds += sign * (time.perf_counter() - started)
    return tokens / seconds


def main(path: str, count: int) -> None:
    questions = read_prompts(path)[:count]
    traces = [tracing.record(question.text, max_new_tokens=TOKENS) for question in questions]
    frames = tracing.whatif(tracing.calibrate(traces))
    variants, blocks = frames["variants"].set_index("variant"), frames["blocks"].set_index("drafts")

    def real(**options: object) -> float:
        """Walking along a greedy answer gives the steps that a run would."""
        runs = [
            tracing.replay(prompt=t.prompt.text, completion=t.output.text, **options)
            for t in traces
        ]
        return sum(len(run.output.token_ids) - 1 for run in runs) / sum(
            len(run.steps) for run in runs
        )

    length = "acceptance length"
    rows = {
        "Acceptance length, selector off": (variants[length]["selector off"], real(selector=False)),
        "Acceptance length, K = 4": (
            variants[length]["K = 4"],
            real(overrides={"selector_top_k": 4}),
        ),
        "Acceptance length, 3 drafts": (blocks[length][3], real(block_size=4)),
        "Acceptance length, 5 drafts": (blocks[length][5], real(block_size=6)),
    }
    plain = speed(questions, "none")
    for drafts in (3, 7):
        rows[f"Speed-up, {drafts} drafts"] = (
            blocks["speed-up"][drafts],
            speed(questions, "demo", drafts + 1) / plain,
        )
    print("| | Estimated | Real | Error |\n|---|---|---|---|")
    for name, (estimate, truth) in rows.items():
        print(f"| {name} | {estimate:.2f} | {truth:.2f} | {estimate / truth - 1:+.0%} |")


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 8)
