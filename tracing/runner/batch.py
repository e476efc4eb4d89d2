"""Running a file of prompts into a folder, one trace a turn, so that it can be resumed."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from dflash2.errors import UserError
from dflash2.settings import Settings
from tracing.engines.interface import Engine, Progress, silent
from tracing.format.files import load
from tracing.format.trace import Message, Prompt, Trace, content_hash
from tracing.request.options import OPTIONS, Options
from tracing.request.request import Request
from tracing.runner.long_prompts import Warn, described, fits, long_prompts, outgrown
from tracing.runner.models import MODELS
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
    progress: Progress = silent,
    watch: Watch | None = None,
    name: str | None = None,
) -> Iterator[tuple[Path, Trace]]:
    """Yield each trace once it is on disk. The batch ends at one that was cut short.

    `warn` is told of the prompts that are too long, which are left out.
    """
    digits = max(4, len(str(len(requests))))
    files = [
        [
            f"{i:0{digits}}.json",
            *(f"{i:0{digits}}_{t + 2:02}.json" for t in range(len(q.follow_ups))),
        ]
        for i, q in enumerate(requests)
    ]
    with locked(folder), MODELS.engine(options, progress) as engine:
        too_long = long_prompts(engine, requests, options, progress)
        claim(folder, _identity(engine, options), name)
        expected = (own for index, own in enumerate(files) if index not in too_long)
        if {path.name for path in folder.glob("*.json")}.difference(*expected):
            raise UserError(f"{folder} holds traces of other prompts. Choose a new folder.")
        if too_long:
            warn(described(too_long, requests, engine.context))
        for index in (index for index in range(len(requests)) if index not in too_long):
            progress(f"Prompt {index + 1} of {len(requests)}", index / len(requests))
            settings = replace(options.settings, seed=options.settings.seed + index)
            messages = list(requests[index].messages)
            for turn, follow_up in enumerate([*requests[index].follow_ups, ""]):
                path = folder / files[index][turn]
                try:
                    prompt = engine.chat.render(messages, **options.asking)
                    if not fits(engine, prompt):
                        warn(outgrown(index, turn, engine.context))
                        break
                    trace = _turn(engine, prompt, settings, path, watch)
                except UserError as error:
                    raise UserError(f"Prompt {index + 1}: {error}") from None
                yield path, trace
                if trace.status != "complete":
                    return
                messages.append(Message(role="assistant", content=trace.output.text))
                messages.append(Message(role="user", content=follow_up))


def _turn(
    engine: Engine, prompt: Prompt, settings: Settings, path: Path, watch: Watch | None
) -> Trace:
    """Prompts are checked one by one, so a file may be mended or extended past those done."""
    if (trace := _finished(path)) is None:
        trace = record_prompt(engine, prompt, settings, watch)
        trace.save(path)
    elif (trace.prompt.text, trace.prompt.messages) != (prompt.text, prompt.messages):
        raise UserError(f"{path} answers another prompt. Choose a new folder.")
    return trace


def _identity(engine: Engine, options: Options) -> dict[str, Any]:
    return (
        asdict(options.settings) | run_settings(engine.describe(options.settings)) | options.asking
    )


def prompts_hash(requests: Sequence[Request]) -> str:
    return content_hash([[[m.model_dump() for m in q.messages], q.follow_ups] for q in requests])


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

    return content_hash(prompts_hash(requests), marked(asdict(options)))[:8]


def _finished(path: Path) -> Trace | None:
    try:
        trace = load(path)
    except UserError:
        return None
    return trace if trace.status == "complete" else None
