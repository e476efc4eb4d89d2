"""The published experiment on the user's own models. The results are saved after every chunk."""

import time
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

from dflash2.errors import UserError
from tracing.analysis.bench import is_correct
from tracing.analysis.statistics import loops
from tracing.analysis.timing import steady_timings
from tracing.engines.interface import Engine, Progress
from tracing.engines.vllm.protocol import DEFAULT_SEQUENCES
from tracing.format import disk
from tracing.format.results import Arm, RequestResult, Results, Timing, load_results
from tracing.format.trace import Message, Prompt, content_hash
from tracing.request.options import Options
from tracing.request.request import Request
from tracing.runner.batch import claim, prompts_hash
from tracing.runner.models import MODELS
from tracing.runner.recording import record_prompt
from tracing.runner.warm_up import warm_up

RESULTS = "results.json"
_WARM_UP_TOKENS, _CHUNK_WAVES = 64, 8


def open_results(
    folder: Path, dataset: str, questions: Sequence[Request], options: Options
) -> Results:
    """What the folder holds so far. Drafters and concurrencies may be added to it; nothing else."""
    disk.check_writable(folder / RESULTS)
    models = {
        k: v
        for k, v in asdict(options.models).items()
        if k not in ("drafter", "drafter_revision", "engine_args")
    }
    hashed = {
        "prompts": prompts_hash(questions),
        "engine_args": content_hash(options.models.engine_args),
    }
    claim(folder, models | asdict(options.settings) | options.asking | hashed)
    if (folder / RESULTS).exists():
        return load_results(folder / RESULTS)
    return Results(format="dflash2-bench", version=1, dataset=dataset, prompts=len(questions))


def measure(
    results: Results,
    questions: Sequence[Request],
    options: Options,
    concurrencies: Sequence[int],
    folder: Path,
    progress: Progress,
) -> None:
    """Finish the arms of one drafter."""
    drafter = options.models.drafter
    done = {
        arm.concurrency
        for arm in results.arms
        if arm.drafter == drafter and arm.prompts_done == len(questions)
    }
    if done >= set(concurrencies):
        return
    with MODELS.engine(_with_room_for(max(concurrencies), options), progress) as engine:
        for concurrency in (c for c in concurrencies if c not in done):
            arm = _arm(results, engine, options, concurrency)
            progress(f"{drafter}: warming up", None)
            first = engine.chat.render(questions[0].messages, **options.asking)
            brief = replace(
                options.settings,
                max_new_tokens=min(_WARM_UP_TOKENS, options.settings.max_new_tokens),
            )
            warm_up(engine, first, brief, concurrency)
            if not arm.phases and options.models.engine == "transformers":
                _time_phases(arm, engine, first, replace(options, settings=brief))
            while (start := arm.prompts_done) < len(questions):
                progress(
                    f"{drafter} at concurrency {concurrency}: prompt {start + 1}",
                    start / len(questions),
                )
                end = min(
                    len(questions), start + (1 if concurrency == 1 else concurrency * _CHUNK_WAVES)
                )
                requests, seconds = _chunk(
                    engine, questions, range(start, end), options, concurrency
                )
                arm.requests, arm.seconds, arm.prompts_done = (
                    arm.requests + requests,
                    arm.seconds + seconds,
                    end,
                )
                results.save(folder / RESULTS)


def measure_micro(results: Results, options: Options, folder: Path, progress: Progress) -> None:
    from dflash2 import microbench
    from dflash2.devices import dtype_name, pick_device, pick_dtype

    MODELS.free()
    device, timings = pick_device(options.models.device), []
    dtype = pick_dtype(options.models.dtype, device)
    for row in microbench.published_shape(device, dtype):
        progress("Timing {part} at batch {batch}".format_map(row), None)
        timings.append(Timing(**row))
    results.micro, results.micro_device = timings, f"{device.type} in {dtype_name(dtype)}"
    results.save(folder / RESULTS)


def _with_room_for(concurrency: int, options: Options) -> Options:
    """vLLM is started for only a few requests at a time, unless it is told of more."""
    if concurrency <= DEFAULT_SEQUENCES:
        return options
    arguments = {"max_num_seqs": concurrency} | options.models.engine_args
    return replace(options, models=replace(options.models, engine_args=arguments))


def _arm(results: Results, engine: Engine, options: Options, concurrency: int) -> Arm:
    name, run = options.models.drafter, engine.describe(options.settings)
    for arm in results.arms:
        if arm.run.target != run.target or arm.run.device != run.device:
            raise UserError(
                "The folder's results are from another target or device. Choose a new folder."
            )
        if (arm.drafter, arm.concurrency) == (name, concurrency):
            if arm.run.drafter != run.drafter:
                raise UserError(
                    f"{name} has changed since this benchmark began. Choose a new folder."
                )
            return arm
    results.arms.append(Arm(drafter=name, concurrency=concurrency, run=run))
    return results.arms[-1]


def _chunk(
    engine: Engine,
    questions: Sequence[Request],
    indices: range,
    options: Options,
    concurrency: int,
) -> tuple[list[RequestResult], float]:
    """All first turns, then all second turns, and so on."""
    talks = {index: list(questions[index].messages) for index in indices}
    requests, seconds, turn = [], 0.0, 0
    while talks:
        prompts = [engine.chat.render(talk, **options.asking) for talk in talks.values()]
        settings = [
            replace(options.settings, seed=options.settings.seed + index) for index in talks
        ]
        started = time.perf_counter()
        answers = engine.answer(prompts, settings, concurrency)
        seconds += time.perf_counter() - started
        for index, answer in zip(list(talks), answers, strict=True):
            ids, request = answer.token_ids, questions[index]
            text = engine.chat.decode(ids)
            correct = is_correct(text, request.answer)
            requests.append(
                RequestResult(
                    prompt=index,
                    tokens=len(ids),
                    steps=answer.steps,
                    correct=correct,
                    loops=loops(ids),
                )
            )
            if turn < len(request.follow_ups):
                talks[index].append(Message(role="assistant", content=text))
                talks[index].append(Message(role="user", content=request.follow_ups[turn]))
            else:
                del talks[index]
        turn += 1
    return requests, seconds


def _time_phases(arm: Arm, engine: Engine, prompt: Prompt, options: Options) -> None:
    from dflash2.microbench import convolution_seconds

    trace = record_prompt(engine, prompt, options.settings)
    if trace.status == "cancelled":
        raise KeyboardInterrupt
    if timed := steady_timings(trace, trace.run.slots):
        arm.phases = {phase: sum(one[phase] for one in timed) / len(timed) for phase in timed[0]}
    if (drafter := getattr(engine, "drafter", None)) and drafter.config.conv_kernel_size:
        arm.convolution_seconds = convolution_seconds(drafter, arm.run.slots + 1)
