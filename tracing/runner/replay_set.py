"""Replaying a set into a folder, with one trace in memory at a time."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dflash2.errors import UserError
from tracing.engines.interface import Progress, silent
from tracing.format.files import folders_in, traces_in
from tracing.request.options import options_from
from tracing.runner.recording import Watch
from tracing.runner.replay import replay
from tracing.store.folder import locked, trace_settings, write_header
from tracing.tables.trace_set import TraceSet, open_set


def replay_set(
    sources: TraceSet,
    changes: Mapping[str, Any],
    out: Path,
    progress: Progress = silent,
    watch: Watch | None = None,
    name: str | None = None,
) -> tuple[TraceSet, TraceSet]:
    """The sources that have steps, and their replays. A folder of runs gives a folder of runs."""
    numbers = [number for number, header in enumerate(sources.headers) if header.steps]
    if not numbers:
        raise UserError("No trace has steps, so there is nothing to replay.")
    sources = sources.only(numbers)
    paths = [sources.path(i) or Path(f"{i:04}.json.gz") for i in range(len(sources))]
    nested = len({path.parent for path in paths}) > 1
    folders = {path.parent: None for path in paths}
    if len({folder.name for folder in folders}) < len(folders):
        raise UserError("The traces lie in two folders of one name. Replay one at a time.")
    places = [out / (path.parent.name if nested else "") / path.name for path in paths]
    with locked(out):
        _check_replaceable(out, places)
        for index, place in enumerate(places):
            source = sources.load(index)
            result = replay(source, options_from(source, changes), progress, watch)
            progress("Replaying", (index + 1) / len(places))
            if index == 0 or place.parent != places[index - 1].parent:
                place.parent.mkdir(exist_ok=True)
                write_header(place.parent, trace_settings(result), None if nested else name)
            result.save(place)
    return sources, open_set(places)


def _check_replaceable(out: Path, places: list[Path]) -> None:
    """An earlier replay of the same files may be written over, and nothing else."""
    inner = set(folders_in(out)) & {place.parent for place in places}
    held = [path for folder in (out, *inner) for path in traces_in(folder)]
    if set(held) - set(places):
        raise UserError(f"{out} already holds other *.json files. Choose a new folder.")
    if held and any(header.kind == "run" for header in open_set(out).headers):
        raise UserError(f"{out} holds recorded runs, which would be lost. Choose a new folder.")
