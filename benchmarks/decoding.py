"""The decode loop against the authors', and against itself untraced."""

import time
from functools import partial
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

TOKENS = 96
PROMPT = example("arithmetic").prompt
SETTINGS = Settings(max_new_tokens=TOKENS)
END_TOKEN = 2  # the demo target's
WIDEST_VERIFY = 16
SETTLING_PASSES = 14  # until every layer has tried both layouts
TIMED_PASSES = 30


def decoding(work: Path) -> Rows:
    """Time a traced run against the authors' package, with our weights packed and unpacked."""
    drafter = DFlash2DraftModel.from_pretrained(asset("drafters", "dflash2"), dtype=torch.float32)
    target = load_target(DEMO_TARGET, device="cpu").model
    prompt_ids = torch.tensor([PROMPT.token_ids])

    def authors_answer() -> list[int]:
        text_ids = dflash_generate(drafter, target, prompt_ids, TOKENS, [END_TOKEN])
        return text_ids[0, prompt_ids.shape[1] :].tolist()

    for packed in (True, False):
        options = resolve({"device": "cpu", "engine_args": {"pack_weights": packed}})
        with MODELS.pytorch(options) as engine:
            traced_answer = partial(_traced_answer, engine)
            assert authors_answer() == traced_answer()
            # Their time over ours is our speed over theirs.
            times = in_turns(authors_answer, traced_answer, rounds=8)
            yield f"Traced over dflash 0.1.0, tokens a second, packed {packed}", ratio(*times)


def _traced_answer(engine: TransformersEngine) -> list[int]:
    return record_prompt(engine, PROMPT, SETTINGS).output.token_ids


@torch.inference_mode()
def layouts(work: Path) -> Rows:
    """Time a verify of each width on a packed copy of the demo target against an unpacked one."""
    packed_target = load_target(DEMO_TARGET, device="cpu")
    unpacked_target = load_target(DEMO_TARGET, device="cpu")
    pack(packed_target.model)
    packed = TargetState(packed_target, (), WIDEST_VERIFY)
    unpacked = TargetState(unpacked_target, (), WIDEST_VERIFY)
    for state in (packed, unpacked):
        state.prefill(torch.tensor(PROMPT.token_ids))

    for width in range(1, WIDEST_VERIFY + 1):
        packed_times = []
        unpacked_times = []
        for _ in range(SETTLING_PASSES + TIMED_PASSES):
            packed_times.append(_verify_seconds(packed, width))
            unpacked_times.append(_verify_seconds(unpacked, width))
        yield (
            f"A verify of width {width}, packed over unpacked",
            ratio(packed_times[SETTLING_PASSES:], unpacked_times[SETTLING_PASSES:]),
        )


def _verify_seconds(state: TargetState, width: int) -> float:
    started = time.perf_counter()
    state.verify(torch.tensor(PROMPT.token_ids[:width]))
    state.rollback(kept=1)
    return time.perf_counter() - started


def overhead(work: Path) -> Rows:
    """Time a traced run against the same run untraced."""
    with MODELS.pytorch(resolve({"device": "cpu"})) as engine:
        _traced_and_untraced_seconds(engine)  # warms up
        rounds = [_traced_and_untraced_seconds(engine) for _ in range(24)]
    traced_times, untraced_times = zip(*rounds, strict=True)
    yield "Tracing on over off, time", ratio(traced_times, untraced_times)


def _traced_and_untraced_seconds(engine: TransformersEngine) -> tuple[float, float]:
    """Return the seconds of a traced run and of an untraced one.

    They take turns step by step, since whole runs differ by more than tracing costs.
    """
    untraced_steps = generate(engine.target, engine.drafter, PROMPT.token_ids, SETTINGS)
    untraced_times = []

    def take_untraced_step(trace: object) -> None:
        started = time.perf_counter()
        next(untraced_steps)
        untraced_times.append(time.perf_counter() - started)

    started = time.perf_counter()
    record_prompt(engine, PROMPT, SETTINGS, take_untraced_step)
    elapsed = time.perf_counter() - started
    assert next(untraced_steps, None) is None
    return elapsed - sum(untraced_times), sum(untraced_times)
