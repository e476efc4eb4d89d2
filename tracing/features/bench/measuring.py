"""The published experiment on the user's own models. The results are saved after every chunk."""

import time
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from dflash2.errors import UserError
from dflash2.loading.model_files import weight_files, weights_hash
from dflash2.stop_strings import cut_at_stop
from tracing.engines.asking import ask
from tracing.engines.interface import Engine, Progress
from tracing.engines.listener import Listener
from tracing.engines.model_cache import MODELS
from tracing.engines.preflight import Warn, described, fits, preflight
from tracing.engines.recording import record_prompt
from tracing.engines.target_hash import target_hash
from tracing.engines.vllm.protocol import DEFAULT_SEQUENCES
from tracing.features.bench.arms import is_correct
from tracing.features.bench.warm_up import warm_up
from tracing.format.results import Arm, RequestResult, Results, Timing, load_results
from tracing.format.trace import Prompt
from tracing.request.options import Options
from tracing.request.request import Request
from tracing.runs.folder import claim
from tracing.runs.sameness import benchmark_settings, same_model
from tracing.runs.tables.header import loops
from tracing.runs.tables.steady_timing import steady_timings

RESULTS = "results.json"
_WARM_UP_TOKENS, _CHUNK_WAVES = 64, 8


def open_results(
    folder: Path, dataset: str, questions: Sequence[Request], options: Options, listener: Listener
) -> Results:
    """What a locked folder holds so far. Only drafters and concurrencies may be added to it."""
    weights = target_hash(options.models, listener.progress)
    claim(folder, benchmark_settings(questions, options, weights), listener.tell)
    if (folder / RESULTS).exists():
        return load_results(folder / RESULTS)
    return Results(format="dflash2-bench", version=1, dataset=dataset, prompts=len(questions))


def measure(
    results: Results,
    questions: Sequence[Request],
    options: Options,
    concurrencies: Sequence[int],
    folder: Path,
    listener: Listener,
) -> None:
    """Finish the arms of one drafter. The listener is warned first of any prompts left out."""
    progress = listener.progress
    drafter = options.models.drafter
    _check_unchanged(results, options)
    done = {
        arm.concurrency
        for arm in results.arms
        if arm.drafter == drafter and arm.prompts_done == len(questions)
    }
    if done >= set(concurrencies):
        return
    with MODELS.engine(_with_room_for(max(concurrencies), options), progress) as engine:
        too_long = preflight(engine, questions, options, progress, listener.tell)
        if too_long.keys() - set(results.too_long):
            _leave_out(
                results, too_long, described(too_long, questions, engine.context), listener.warn
            )
        usable = sorted(set(range(len(questions))) - set(results.too_long))
        for concurrency in (c for c in concurrencies if c not in done):
            arm = _arm(results, engine, options, concurrency)
            progress(f"{drafter}: warming up", None)
            first, _ = ask(engine, questions[usable[0]], options)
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
                indices = usable[bisect_left(usable, start) : bisect_left(usable, end)]
                requests, seconds, outgrown = _chunk(
                    engine, questions, indices, options, concurrency
                )
                arm.requests, arm.outgrown = arm.requests + requests, arm.outgrown + outgrown
                arm.seconds, arm.prompts_done = arm.seconds + seconds, end
                results.save(folder / RESULTS)


def measure_micro(results: Results, options: Options, folder: Path, progress: Progress) -> None:
    from dflash2.model.devices import dtype_name, pick_device, pick_dtype
    from dflash2.timing import microbench

    MODELS.free()
    device, timings = pick_device(options.models.device), []
    dtype = pick_dtype(options.models.dtype, device)
    for row in microbench.published_shape(device, dtype):
        progress("Timing {part} at batch {batch}".format_map(row), None)
        timings.append(Timing(**row))
    results.micro, results.micro_device = timings, f"{device.type} in {dtype_name(dtype)}"
    results.save(folder / RESULTS)


def _leave_out(results: Results, too_long: dict[int, int], message: str, warn: Warn) -> None:
    """All arms must answer the same prompts."""
    if any(request.prompt in too_long for arm in results.arms for request in arm.requests):
        raise UserError(
            f"{message} An earlier arm answered some of them, so the arms would not compare. Give "
            "all one limit with --engine-arg max_model_len, in a new folder."
        )
    results.too_long = sorted({*results.too_long, *too_long})
    warn(message)


def _check_unchanged(results: Results, options: Options) -> None:
    """Finished arms load no model, so look at a local drafter's files."""
    name, source = options.models.drafter, options.models.drafter_source
    hashes = {a.run.drafter.hash for a in results.arms if a.drafter == name and a.run.drafter}
    folder = Path(source or "").expanduser()
    present = source and hashes - {None} and all(map(Path.exists, weight_files(folder)))
    if present and hashes != {weights_hash(folder)}:
        raise _changed(name)


def _changed(drafter: str) -> UserError:
    return UserError(f"{drafter} has changed since this benchmark began. Choose a new folder.")


def _with_room_for(concurrency: int, options: Options) -> Options:
    """vLLM is started for only a few requests at a time, unless it is told of more."""
    if concurrency <= DEFAULT_SEQUENCES:
        return options
    arguments = {"max_num_seqs": concurrency} | options.models.engine_args
    return replace(options, models=replace(options.models, engine_args=arguments))


def _arm(results: Results, engine: Engine, options: Options, concurrency: int) -> Arm:
    name, run = options.models.drafter, engine.describe(options.settings)
    for arm in results.arms:
        if not same_model(arm.run.target, run.target) or arm.run.device != run.device:
            raise UserError(
                "The folder's results are from another target or device. Choose a new folder."
            )
        if (arm.drafter, arm.concurrency) == (name, concurrency):
            if not same_model(arm.run.drafter, run.drafter):
                raise _changed(name)
            return arm
    results.arms.append(Arm(drafter=name, concurrency=concurrency, run=run))
    return results.arms[-1]


def _chunk(
    engine: Engine,
    questions: Sequence[Request],
    indices: list[int],
    options: Options,
    concurrency: int,
) -> tuple[list[RequestResult], float, list[int]]:
    """All first turns, then all second ones, and so on. Also gives those that grew too long."""
    talks = {index: questions[index] for index in indices}
    requests, seconds, outgrown = [], 0.0, []
    while talks:
        asked = {index: ask(engine, talk, options, index) for index, talk in talks.items()}
        outgrown += [index for index, (prompt, _) in asked.items() if not fits(engine, prompt)]
        talks = {index: talk for index, talk in talks.items() if index not in outgrown}
        prompts, settings = [asked[i][0] for i in talks], [asked[i][1] for i in talks]
        started = time.perf_counter()
        answers = engine.answer(prompts, settings, concurrency) if prompts else []
        seconds += time.perf_counter() - started
        for index, answer in zip(list(talks), answers, strict=True):
            ids, request = answer.token_ids, talks[index]
            text, _ = cut_at_stop(engine.chat.decode(ids), asked[index][1].stop)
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
            if follow_up := request.next_turn(text):
                talks[index] = follow_up
            else:
                del talks[index]
    return requests, seconds, outgrown


def _time_phases(arm: Arm, engine: Engine, prompt: Prompt, options: Options) -> None:
    from dflash2.timing.microbench import convolution_seconds

    trace = record_prompt(engine, prompt, options.settings)
    if trace.status == "cancelled":
        raise KeyboardInterrupt
    if timed := steady_timings(trace, trace.run.slots):
        arm.phases = {phase: sum(one[phase] for one in timed) / len(timed) for phase in timed[0]}
    if (drafter := getattr(engine, "drafter", None)) and drafter.config.conv_kernel_size:
        arm.convolution_seconds = convolution_seconds(drafter, arm.run.slots + 1)
