"""The published experiment on the user's own models. The results are saved after every chunk."""

import time
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from dflash2.errors import UserError
from dflash2.loading.model_files import weight_files, weights_hash
from dflash2.stop_strings import cut_at_stop
from tracing.engines.asking import ask
from tracing.engines.interface import Engine, Progress
from tracing.engines.listener import Listener
from tracing.engines.method_source import source_hash
from tracing.engines.model_cache import MODELS
from tracing.engines.preflight import Warn, leaves_room, preflight, too_long_warning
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
_WARM_UP_TOKENS = 64
_CHUNK_WAVES = 8  # with several requests at a time, a chunk has this many times that number


@dataclass
class _Chunk:
    """The answers to a few prompts, which are timed and saved together."""

    requests: list[RequestResult] = field(default_factory=list)
    seconds: float = 0.0
    outgrown: list[int] = field(default_factory=list)  # prompts whose later turns were too long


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
    remaining = [concurrency for concurrency in concurrencies if concurrency not in done]
    if not remaining:
        return
    with MODELS.engine(_with_room_for(max(concurrencies), options), progress) as engine:
        too_long = preflight(engine, questions, options, progress, listener.tell)
        if too_long.keys() - set(results.too_long):
            message = too_long_warning(too_long, questions, engine.context)
            _leave_out(results, too_long, message, listener.warn)
        usable = sorted(set(range(len(questions))) - set(results.too_long))
        for concurrency in remaining:
            arm = _arm(results, engine, options, concurrency)
            progress(f"{drafter}: warming up", None)
            _prepare(arm, engine, questions[usable[0]], options)
            while arm.prompts_done < len(questions):
                progress(
                    f"{drafter} at concurrency {concurrency}: prompt {arm.prompts_done + 1}",
                    arm.prompts_done / len(questions),
                )
                _add_next_chunk(arm, engine, questions, usable, options)
                results.save(folder / RESULTS)


def _prepare(arm: Arm, engine: Engine, question: Request, options: Options) -> None:
    """Warm the engine up on a short answer, and time a step's phases if the arm lacks them."""
    prompt, _ = ask(engine, question, options)
    tokens = min(_WARM_UP_TOKENS, options.settings.max_new_tokens)
    brief = replace(options.settings, max_new_tokens=tokens)
    warm_up(engine, prompt, brief, arm.concurrency)
    if not arm.phases and options.models.engine == "transformers":
        _time_phases(arm, engine, prompt, replace(options, settings=brief))


def _add_next_chunk(
    arm: Arm, engine: Engine, questions: Sequence[Request], usable: list[int], options: Options
) -> None:
    """Answer the arm's next few prompts, as far as they are `usable`, and add them to it."""
    size = 1 if arm.concurrency == 1 else arm.concurrency * _CHUNK_WAVES
    start = arm.prompts_done
    end = min(len(questions), start + size)
    indices = usable[bisect_left(usable, start) : bisect_left(usable, end)]
    chunk = _answer(
        engine, {index: questions[index] for index in indices}, options, arm.concurrency
    )
    arm.requests = arm.requests + chunk.requests
    arm.outgrown = arm.outgrown + chunk.outgrown
    arm.seconds += chunk.seconds
    arm.prompts_done = end


def measure_micro(results: Results, options: Options, folder: Path, progress: Progress) -> None:
    """Time the drafter's parts at the published shape, on random data, and save the timings."""
    from dflash2.model.devices import dtype_name, pick_device, pick_dtype
    from dflash2.timing import microbench

    MODELS.free()
    device = pick_device(options.models.device)
    dtype = pick_dtype(options.models.dtype, device)
    timings = []
    for row in microbench.published_shape(device, dtype):
        progress("Timing {part} at batch {batch}".format_map(row), None)
        timings.append(Timing(**row))
    results.micro = timings
    results.micro_device = f"{device.type} in {dtype_name(dtype)}"
    results.save(folder / RESULTS)


def _leave_out(results: Results, too_long: dict[int, int], message: str, warn: Warn) -> None:
    """Leave these prompts out of every arm, since all arms must answer the same ones."""
    if any(request.prompt in too_long for arm in results.arms for request in arm.requests):
        raise UserError(
            f"{message} An earlier drafter answered some of them, so the figures would not "
            "compare. Give all one limit with --engine-arg max_model_len, in a new folder."
        )
    results.too_long = sorted({*results.too_long, *too_long})
    warn(message)


def _check_unchanged(results: Results, options: Options) -> None:
    """Refuse a local drafter whose weights or source have changed since its arms were measured.

    Finished arms load no model, so this looks at the drafter's files.
    """
    name = options.models.drafter
    source = options.models.drafter_source
    hashes = {
        arm.run.drafter.hash for arm in results.arms if arm.drafter == name and arm.run.drafter
    }
    if (method := options.models.own_method) and hashes - {source_hash(method)}:
        raise _changed(name)
    if not source or hashes <= {None}:
        return
    folder = Path(source).expanduser()
    is_local = all(file.exists() for file in weight_files(folder))
    if is_local and hashes != {weights_hash(folder)}:
        raise _changed(name)


def _changed(drafter: str) -> UserError:
    return UserError(f"{drafter} has changed since this benchmark began. Choose a new folder.")


def _with_room_for(concurrency: int, options: Options) -> Options:
    """The options for an engine that takes this many requests at a time.

    vLLM is started for only a few, unless it is told of more.
    """
    if concurrency <= DEFAULT_SEQUENCES:
        return options
    arguments = {"max_num_seqs": concurrency} | options.models.engine_args
    return replace(options, models=replace(options.models, engine_args=arguments))


def _arm(results: Results, engine: Engine, options: Options, concurrency: int) -> Arm:
    """The arm that the results hold for this drafter and concurrency, or else a new one in them."""
    name = options.models.drafter
    run = engine.describe(options.settings)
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


def _answer(
    engine: Engine, conversations: dict[int, Request], options: Options, concurrency: int
) -> _Chunk:
    """Answer all first turns, then all second ones, and so on. A key is a prompt's number."""
    chunk = _Chunk()
    while conversations:
        prompts = {}
        settings = {}
        for index, request in conversations.items():
            prompt, its_settings = ask(engine, request, options, index)
            if leaves_room(engine, prompt):
                prompts[index] = prompt
                settings[index] = its_settings
            else:
                chunk.outgrown.append(index)
        answers = []
        started = time.perf_counter()
        if prompts:
            answers = engine.answer(list(prompts.values()), list(settings.values()), concurrency)
        chunk.seconds += time.perf_counter() - started

        next_turns = {}
        for index, answer in zip(prompts, answers, strict=True):
            request = conversations[index]
            text, _ = cut_at_stop(engine.chat.decode(answer.token_ids), settings[index].stop)
            chunk.requests.append(
                RequestResult(
                    prompt=index,
                    tokens=len(answer.token_ids),
                    steps=answer.steps,
                    correct=is_correct(text, request.answer),
                    loops=loops(answer.token_ids),
                )
            )
            if follow_up := request.next_turn(text):
                next_turns[index] = follow_up
        conversations = next_turns
    return chunk


def _time_phases(arm: Arm, engine: Engine, prompt: Prompt, options: Options) -> None:
    """Give the arm the mean seconds of each phase of a step, from one traced answer."""
    from dflash2.timing.microbench import convolution_seconds

    trace = record_prompt(engine, prompt, options.settings)
    if trace.status == "cancelled":
        raise KeyboardInterrupt
    widths = {trace.run.slots}
    if trace.run.is_own_method:  # its steps may differ in width, and in their phases
        widths = {len(step.path) for step in trace.steps}
    steps = [timings for width in widths for timings in steady_timings(trace, width)]
    for phase in dict.fromkeys(phase for timings in steps for phase in timings):
        arm.phases[phase] = sum(timings.get(phase, 0) for timings in steps) / len(steps)
    if (drafter := getattr(engine, "drafter", None)) and drafter.config.conv_kernel_size:
        arm.convolution_seconds = convolution_seconds(drafter, arm.run.slots + 1)
