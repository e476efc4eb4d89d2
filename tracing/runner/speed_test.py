"""A quick timing of speculative against plain decoding, on this machine."""

import time
from dataclasses import replace

from dflash2.settings import Settings
from tracing.engines.interface import Progress
from tracing.request.options import Options
from tracing.request.request import Request
from tracing.runner.models import MODELS
from tracing.runner.warm_up import warm_up


def speed_test(text: str, options: Options, progress: Progress) -> tuple[float, float]:
    """Tokens a second without the drafter and with it, untraced, after a warm-up of each."""
    speeds: list[float] = []
    for models in (options.models.without_drafter(), options.models):
        with MODELS.engine(replace(options, models=models), progress) as engine:
            progress(f"Timing {'the drafter' if speeds else 'plain decoding'}", len(speeds) / 2)
            prompt = engine.chat.render(Request.of(text).messages)
            warm_up(engine, prompt, Settings(max_new_tokens=16))
            started = time.perf_counter()
            (answer,) = engine.answer([prompt], [Settings(max_new_tokens=96)], 1)
            speeds.append(len(answer.token_ids) / (time.perf_counter() - started))
    return speeds[0], speeds[1]
