"""Running a file of prompts into a folder, one trace a turn, so that it can be resumed."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from dflash2 import atomic
from dflash2.errors import UserError
from tracing.engines.interface import Engine, Progress, silent
from tracing.format import disk
from tracing.format.files import load
from tracing.format.trace import Message, Trace, content_hash
from tracing.request.options import OPTIONS, Options
from tracing.request.request import Request
from tracing.runner.models import MODELS
from tracing.runner.recording import Watch, record_prompt

_MANIFEST = ".settings"  # not *.json: the folder's *.json files are all traces
_INCIDENTAL = {
    "versions",
    "hub_kernels",
    "device",
    "assumed_settings",
    "missing",
    "sampling",
    "candidate_walk",
}


def run_batch(
    requests: Sequence[Request],
    options: Options,
    folder: Path,
    progress: Progress = silent,
    watch: Watch | None = None,
) -> Iterator[tuple[Path, Trace]]:
    """Yield each trace once it is on disk. The batch ends at one that was cut short."""
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file. A prompt file needs a folder for its traces.")
    disk.check_writable(folder / _MANIFEST)
    digits = max(4, len(str(len(requests))))
    names = [
        [
            f"{i:0{digits}}.json",
            *(f"{i:0{digits}}_{t + 2:02}.json" for t in range(len(q.follow_ups))),
        ]
        for i, q in enumerate(requests)
    ]
    with MODELS.engine(options, progress) as engine:
        claim(folder, _identity(engine, options))
        if {path.name for path in folder.glob("*.json")}.difference(*names):
            raise UserError(f"{folder} holds traces of other prompts. Choose a new folder.")
        for index, request in enumerate(requests):
            progress(f"Prompt {index + 1} of {len(requests)}", index / len(requests))
            own = replace(
                options, settings=replace(options.settings, seed=options.settings.seed + index)
            )
            messages = list(request.messages)
            for name, follow_up in zip(names[index], [*request.follow_ups, ""], strict=True):
                try:
                    trace = _turn(engine, messages, own, folder / name, watch)
                except UserError as error:
                    raise UserError(f"Prompt {index + 1}: {error}") from None
                yield folder / name, trace
                if trace.status != "complete":
                    return
                messages.append(Message(role="assistant", content=trace.output.text))
                messages.append(Message(role="user", content=follow_up))


def _turn(
    engine: Engine, messages: list[Message], options: Options, path: Path, watch: Watch | None
) -> Trace:
    """Prompts are checked one by one, so a file may be mended or extended past those done."""
    prompt = engine.chat.render(messages, **options.asking)
    if (trace := _finished(path)) is None:
        trace = record_prompt(engine, prompt, options.settings, watch)
        trace.save(path)
    elif (trace.prompt.text, trace.prompt.messages) != (prompt.text, prompt.messages):
        raise UserError(f"{path} answers another prompt. Choose a new folder.")
    return trace


def _identity(engine: Engine, options: Options) -> dict[str, Any]:
    """The settings that decide the results, with the models as they resolved."""
    run = engine.describe(options.settings)
    described = run.model_dump(mode="json", exclude=_INCIDENTAL)
    return asdict(options.settings) | described | options.asking


def prompts_hash(requests: Sequence[Request]) -> str:
    return content_hash([[[m.model_dump() for m in q.messages], q.follow_ups] for q in requests])


def claim(folder: Path, wanted: dict[str, Any]) -> None:
    """Mark the folder as this job's, or refuse it if it holds another's results."""
    manifest, wanted = folder / _MANIFEST, json.loads(json.dumps(wanted))
    for leftover in folder.glob(".*.part"):
        leftover.unlink(missing_ok=True)
    if not any(folder.glob("*.json")):
        atomic.write(manifest, json.dumps(wanted, indent=1).encode())
        return
    try:
        held = dict(json.loads(manifest.read_bytes()))
    except (OSError, ValueError, TypeError):
        raise UserError(
            f"{folder} already holds other *.json files. Choose a new folder."
        ) from None
    # An option that is newer than the folder had its default in it.
    held = {name: option.default for name, option in OPTIONS.items()} | held
    if changed := [key for key, x in wanted.items() if held.get(key) != x]:
        raise UserError(
            f"{folder} was started with other settings ({', '.join(changed)}). "
            "Repeat those to resume it, or choose a new folder."
        )


def _finished(path: Path) -> Trace | None:
    try:
        trace = load(path)
    except UserError:
        return None
    return trace if trace.status == "complete" else None
