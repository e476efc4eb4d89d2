"""Running a file of prompts into a folder, one trace a turn, so that it can be resumed."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from dflash2.errors import UserError
from dflash2.settings import Settings
from tracing.engines.interface import Engine, Progress, silent
from tracing.engines.provenance import sampling_of
from tracing.format.files import load
from tracing.format.trace import Prompt, Trace, content_hash
from tracing.request.options import OPTIONS, Options
from tracing.request.prompt_files import Tell
from tracing.request.request import Request
from tracing.runner.asking import ask
from tracing.runner.models import MODELS
from tracing.runner.preflight import Warn, described, fits, outgrown, preflight
from tracing.runner.recording import Watch, record_prompt
from tracing.store.folder import claim, locked, run_settings

_FIRST_MARKED = {
    *("models", "target", "drafter", "revision", "drafter_revision", "device", "dtype"),
    *("drafter_dtype", "trust_remote_code", "allow_pickle", "overrides", "engine", "engine_args"),
    *("server", "settings", "temperature", "top_p", "top_k", "seed", "max_new_tokens"),
    *("block_size", "selector", "draft_sampling", "system", "reasoning", "raw"),
}


def run_batch(
    requests: Sequence[Request],
    options: Options,
    folder: Path,
    warn: Warn,
    tell: Tell,
    progress: Progress = silent,
    watch: Watch | None = None,
    name: str | None = None,
) -> Iterator[tuple[Path, Trace]]:
    """Yield each trace once it is on disk. The batch ends at one that was cut short.

    `warn` is told of the prompts that are too long, which are left out; `tell`, of all else.
    """
    files = trace_names(requests)
    with locked(folder), MODELS.engine(options, progress) as engine:
        too_long = preflight(engine, requests, options, progress, tell)
        claim(folder, identity(engine, options), name)
        check_holds_only(folder, (own for index, own in enumerate(files) if index not in too_long))
        if too_long:
            warn(described(too_long, requests, engine.context))
        for index in (index for index in range(len(requests)) if index not in too_long):
            progress(f"Prompt {index + 1} of {len(requests)}", index / len(requests))
            request = requests[index]
            for turn, path in enumerate(folder / file for file in files[index]):
                try:
                    prompt, settings = ask(engine, request, options, index)
                    if not fits(engine, prompt):
                        warn(outgrown(index, turn, engine.context))
                        break
                    trace = _turn(engine, prompt, settings, path, watch)
                except UserError as error:
                    raise UserError(f"Prompt {index + 1}: " + error.message) from None
                yield path, trace
                if trace.status != "complete":
                    return
                request = request.next_turn(trace.output.text) or request


def trace_names(requests: Sequence[Request]) -> list[list[str]]:
    """For each request, a name for each turn."""
    digits = max(4, len(str(len(requests))))
    return [
        [
            f"{i:0{digits}}.json",
            *(f"{i:0{digits}}_{t + 2:02}.json" for t in range(len(q.follow_ups))),
        ]
        for i, q in enumerate(requests)
    ]


def check_holds_only(folder: Path, names: Iterable[list[str]]) -> None:
    if {path.name for path in folder.glob("*.json")}.difference(*names):
        raise UserError(f"{folder} holds traces of other prompts. Choose a new folder.")


def _turn(
    engine: Engine, prompt: Prompt, settings: Settings, path: Path, watch: Watch | None
) -> Trace:
    """Prompts are checked one by one, so a file may be mended or extended past those done."""
    if (trace := finished(path)) is None:
        trace = record_prompt(engine, prompt, settings, watch)
        trace.save(path)
    elif trace.kind != "run" or _asked(trace.prompt) != _asked(prompt):
        raise UserError(f"{path} answers another prompt. Choose a new folder.")
    elif (trace.run.sampling, trace.run.seed) != (sampling_of(settings), settings.seed):
        raise UserError(f"{path} was sampled with other options. Choose a new folder.")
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


def finished(path: Path) -> Trace | None:
    try:
        trace = load(path)
    except UserError:
        return None
    return trace if trace.status == "complete" else None
