"""Running a file of prompts into a folder, one trace a turn, so that it can be resumed."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from dflash2.errors import UserError
from dflash2.settings import Settings
from tracing.engines.asking import ask
from tracing.engines.interface import Engine
from tracing.engines.listener import NOBODY, Listener, Watch
from tracing.engines.model_cache import MODELS
from tracing.engines.preflight import leaves_room, outgrown, preflight, too_long_warning
from tracing.engines.provenance import sampling_of
from tracing.engines.recording import record_prompt
from tracing.features.record.folder_job import (
    Destination,
    SavedSet,
    SavedTraces,
    claim_destination,
    fill_folder,
    finished_trace,
    keep_tags_current,
    trace_names,
)
from tracing.format.trace import Prompt, Trace
from tracing.request.options import Options
from tracing.request.request import Request
from tracing.runs.folder import OtherSettings
from tracing.runs.sameness import prompt_set_settings, same_question


def record_set(
    requests: Sequence[Request],
    options: Options,
    destination: Destination,
    listener: Listener = NOBODY,
) -> SavedSet:
    """Answer every request that the folder does not hold yet. Request i gets the seed + i.

    Prompts that are too long are named first, and left out. It ends at an answer that is cut short.
    """
    return fill_folder(destination, listener, partial(_answer_all, requests, options, destination))


def _answer_all(
    requests: Sequence[Request], options: Options, destination: Destination, listener: Listener
) -> SavedTraces:
    folder = destination.folder
    names = trace_names(requests)
    with MODELS.engine(options, listener.progress) as engine:
        too_long = preflight(engine, requests, options, listener.progress, listener.tell)
        usable = [index for index in range(len(requests)) if index not in too_long]
        job_settings = prompt_set_settings(engine.describe(options.settings), options)
        usable_names = [names[index] for index in usable]
        claim_destination(destination, job_settings, usable_names, listener)
        if too_long:
            listener.warn(too_long_warning(too_long, requests, engine.context))
        for index in usable:
            listener.progress(f"Prompt {index + 1} of {len(requests)}", index / len(requests))
            request = requests[index]
            for turn, name in enumerate(names[index]):
                try:
                    prompt, settings = ask(engine, request, options, index)
                    if not leaves_room(engine, prompt):
                        listener.warn(outgrown(index, turn, engine.context))
                        break
                    trace = _turn(engine, prompt, settings, folder / name, listener.watch)
                except OtherSettings:
                    raise  # with its type, by which the library knows to try another folder
                except UserError as error:
                    raise UserError(f"Prompt {index + 1}: " + error.message) from None
                keep_tags_current(trace, folder / name, request, destination, listener)
                yield folder / name, trace
                request = request.next_turn(trace.output.text) or request


def _turn(
    engine: Engine, prompt: Prompt, settings: Settings, path: Path, watch: Watch | None
) -> Trace:
    """The trace of one turn: the finished one at `path`, or else a new one that is saved there.

    Prompts are checked one by one, so a file may be mended or extended past those done.
    """
    if (trace := finished_trace(path)) is None:
        trace = record_prompt(engine, prompt, settings, watch)
        trace.save(path)
    elif trace.kind != "run" or not same_question(trace.prompt, prompt):
        raise OtherSettings(f"{path} answers another prompt. Choose a new folder.")
    elif (trace.run.sampling, trace.run.seed) != (sampling_of(settings), settings.seed):
        raise OtherSettings(f"{path} was sampled with other options. Choose a new folder.")
    return trace
