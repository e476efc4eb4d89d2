"""Running a file of prompts into a folder, one trace a turn, so that it can be resumed."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from dflash2.errors import UserError
from dflash2.settings import Settings
from tracing.engines.interface import Engine
from tracing.engines.listener import NOBODY, Listener, Watch
from tracing.engines.provenance import sampling_of
from tracing.format.trace import Prompt, Trace, content_hash
from tracing.request.options import OPTIONS, Options
from tracing.request.request import Request
from tracing.runner.asking import ask
from tracing.runner.folder_job import (
    Destination,
    SavedSet,
    SavedTraces,
    check_holds_only,
    fill_folder,
    finished,
    trace_names,
)
from tracing.runner.models import MODELS
from tracing.runner.preflight import described, fits, outgrown, preflight
from tracing.runner.recording import record_prompt
from tracing.store.folder import OtherSettings, claim, run_settings

_FIRST_MARKED = {
    *("models", "target", "drafter", "revision", "drafter_revision", "device", "dtype"),
    *("drafter_dtype", "trust_remote_code", "allow_pickle", "overrides", "engine", "engine_args"),
    *("server", "settings", "temperature", "top_p", "top_k", "seed", "max_new_tokens"),
    *("block_size", "selector", "draft_sampling", "system", "reasoning", "raw"),
}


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
        claim(folder, identity(engine, options), destination.name)
        check_holds_only(folder, (names[index] for index in usable))
        if too_long:
            listener.warn(described(too_long, requests, engine.context))
        for index in usable:
            listener.progress(f"Prompt {index + 1} of {len(requests)}", index / len(requests))
            request = requests[index]
            for turn, name in enumerate(names[index]):
                try:
                    prompt, settings = ask(engine, request, options, index)
                    if not fits(engine, prompt):
                        listener.warn(outgrown(index, turn, engine.context))
                        break
                    trace = _turn(engine, prompt, settings, folder / name, listener.watch)
                except OtherSettings:
                    raise
                except UserError as error:
                    raise UserError(f"Prompt {index + 1}: " + error.message) from None
                yield folder / name, trace
                request = request.next_turn(trace.output.text) or request


def _turn(
    engine: Engine, prompt: Prompt, settings: Settings, path: Path, watch: Watch | None
) -> Trace:
    """Prompts are checked one by one, so a file may be mended or extended past those done."""
    if (trace := finished(path)) is None:
        trace = record_prompt(engine, prompt, settings, watch)
        trace.save(path)
    elif trace.kind != "run" or _asked(trace.prompt) != _asked(prompt):
        raise OtherSettings(f"{path} answers another prompt. Choose a new folder.")
    elif (trace.run.sampling, trace.run.seed) != (sampling_of(settings), settings.seed):
        raise OtherSettings(f"{path} was sampled with other options. Choose a new folder.")
    return trace


def _asked(prompt: Prompt) -> list[Any]:
    """Not the rendered text: a template may put the day's date in it."""
    return [prompt.text, prompt.messages, prompt.tools, prompt.template_args]


def identity(engine: Engine, options: Options) -> dict[str, Any]:
    return (
        asdict(options.settings) | run_settings(engine.describe(options.settings)) | options.asking
    )


def prompts_hash(requests: Sequence[Request]) -> str:
    """A request that is only messages hashes as it always has, so that its folder resumes."""

    def parts(q: Request) -> list[Any]:
        more = [q.tools, q.template_args, q.options, q.raw]
        return [[m.model_dump() for m in q.messages], q.follow_ups, *more * any(more)]

    return content_hash(list(map(parts, requests)))


def overriding(requests: Sequence[Request], options: Options) -> dict[str, list[str]]:
    """The options that were chosen over the requests' own, as an entry for a folder's settings."""
    names = sorted(options.chosen & {name for request in requests for name in request.options})
    return {"overriding": names} if names else {}


def job_mark(requests: Sequence[Request], options: Options) -> str:
    """Ends the name of a prompt set's folder in the library, so that the set can be resumed.

    An option that is newer than the first marks counts only when it is not at its default.
    """

    def marked(values: dict[str, Any]) -> dict[str, Any]:
        return {
            key: marked(value) if key in ("models", "settings") else value
            for key, value in values.items()
            if key in _FIRST_MARKED or value != OPTIONS[key].default
        }

    values = {key: value for key, value in asdict(options).items() if key != "chosen"}
    return content_hash(prompts_hash(requests), marked(values) | overriding(requests, options))[:8]
