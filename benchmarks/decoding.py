"""The decode loop against the authors', and against itself untraced."""

import time
from pathlib import Path

import torch
from dflash.model import DFlash2DraftModel, dflash_generate

from benchmarks.timing import Rows, in_turns, ratio
from dflash2 import Settings, generate, load_target
from dflash2.model.weight_layout import pack
from dflash2.rollback import TargetState
from tracing.bundled.assets import asset
from tracing.bundled.gallery import example
from tracing.bundled.published import DEMO_TARGET
from tracing.engines.model_cache import MODELS
from tracing.engines.pytorch import TransformersEngine
from tracing.engines.recording import record_prompt
from tracing.request.options import resolve

COUNT, WIDEST = 96, 16
SETTLING = 14  # passes, until every layer has tried both layouts
PROMPT, SETTINGS = example("arithmetic").prompt, Settings(max_new_tokens=COUNT)


def decoding(work: Path) -> Rows:
    theirs = DFlash2DraftModel.from_pretrained(asset("drafters", "dflash2"), dtype=torch.float32)
    model, ids = load_target(DEMO_TARGET, device="cpu").model, torch.tensor([PROMPT.token_ids])
    for packed in (True, False):
        options = resolve({"device": "cpu", "engine_args": {"pack_weights": packed}})
        with MODELS.pytorch(options) as engine:
            sides = (
                lambda: dflash_generate(theirs, model, ids, COUNT, [2])[0, ids.shape[1] :].tolist(),
                lambda: record_prompt(engine, PROMPT, SETTINGS).output.token_ids,
            )
            assert sides[0]() == sides[1]()
            yield (
                f"Traced over dflash 0.1.0, tokens a second, packed {packed}",
                ratio(*in_turns(*sides, rounds=8)),
            )


@torch.inference_mode()
def layouts(work: Path) -> Rows:
    """Two copies of the demo target verify so many tokens after the prompt, in turns."""
    packed, plain = (load_target(DEMO_TARGET, device="cpu") for _ in range(2))
    pack(packed.model)
    states = [TargetState(target, (), WIDEST) for target in (packed, plain)]
    for state in states:
        state.prefill(torch.tensor(PROMPT.token_ids))

    def verify(state: TargetState, width: int) -> float:
        started = time.perf_counter()
        state.verify(torch.tensor(PROMPT.token_ids[:width]))
        state.rollback(kept=1)
        return time.perf_counter() - started

    for width in range(1, WIDEST + 1):
        rounds = [[verify(state, width) for state in states] for _ in range(SETTLING + 30)]
        times = map(list, zip(*rounds[SETTLING:], strict=True))
        yield f"A verify of width {width}, packed over unpacked", ratio(*times)


def overhead(work: Path) -> Rows:
    with MODELS.pytorch(resolve({"device": "cpu"})) as engine:
        rounds = [_traced_and_not(engine) for _ in range(25)][1:]
    yield "Tracing on over off, time", ratio([on for on, _ in rounds], [off for _, off in rounds])


def _traced_and_not(engine: TransformersEngine) -> tuple[float, float]:
    """Two runs take turns step by step, since whole runs differ by more than tracing costs."""
    untraced, times = generate(engine.target, engine.drafter, PROMPT.token_ids, SETTINGS), []

    def take_turn(trace: object) -> None:
        started = time.perf_counter()
        next(untraced)
        times.append(time.perf_counter() - started)

    started = time.perf_counter()
    record_prompt(engine, PROMPT, SETTINGS, take_turn)
    both = time.perf_counter() - started
    assert next(untraced, None) is None
    return both - sum(times), sum(times)
