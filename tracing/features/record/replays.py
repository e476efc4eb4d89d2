"""Drafting again on the text of recorded traces, with some options changed."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dflash2.advice import Advice, Use
from dflash2.errors import UserError
from dflash2.options import declared
from dflash2.settings import SAMPLING
from tracing.engines.listener import NOBODY, Listener
from tracing.engines.replaying import replay
from tracing.format.files import folders_in, traces_in
from tracing.format.trace import Run, Trace
from tracing.request.loading_again import chooses_quantization, loading_notices
from tracing.request.method_again import method_notices
from tracing.request.options import Options, options_from
from tracing.request.trained_for import other_target_notices
from tracing.request.unused import changed_from, choices_in
from tracing.runs.folder import (
    UNFINISHED,
    add_to_header,
    locked,
    result_entry,
    trace_settings,
    write_header,
)
from tracing.runs.sameness import other_quantization
from tracing.runs.tables.trace_set import TraceSet, open_set

# The options that shaped the text. The seed and the length limit also shape a replay's record.
_OF_THE_TEXT = {*SAMPLING, *declared(Options)} - {"seed", "max_new_tokens"}
_SAMPLED_SOURCE = (
    "The source's drafts were sampled, and a replay's are greedy. To see your change alone, "
    "compare this replay with one that changes nothing."
)
_REQUANTIZED = (
    "The text is still the source's, so this shows only what the target's changed features do to "
    "the drafts. This target would also write another text: for the whole effect, trace the same "
    "prompts with it, and compare."
)


@dataclass(frozen=True)
class ReplayedSet:
    """Traces, and their replays."""

    sources: TraceSet  # those that have steps
    replays: TraceSet  # in the same order


def replay_trace(source: Trace, changes: Mapping[str, Any], listener: Listener = NOBODY) -> Trace:
    """Draft greedily along the source's text. Options that are not in `changes` stay its own."""
    _refuse_changes_to_the_text(source, changes)
    _tell_of_another_target(source, changes, listener)
    if choices_in(changes) and source.run.samples_drafts:
        listener.tell(_SAMPLED_SOURCE)
    replayed = _replay(source, changes, listener)
    for notice in _loading_notices([source.run], replayed.run, changes):
        listener.tell(notice)
    return replayed


def replay_set(
    sources: TraceSet,
    changes: Mapping[str, Any],
    out: Path,
    listener: Listener = NOBODY,
    name: str | None = None,
) -> ReplayedSet:
    """Replay each trace into a folder, one at a time. A folder of runs gives a folder of runs."""
    numbers = sources.answered_numbers()
    if not numbers:
        raise UserError("No trace has steps, so there is nothing to replay.")
    sources = sources.only(numbers)
    _refuse_changes_to_the_text(sources.load(0), changes)
    _tell_of_another_target(sources.load(0), changes, listener)
    if choices_in(changes) and any(header.run.samples_drafts for header in sources.headers):
        listener.tell(_SAMPLED_SOURCE)
    places = _places(sources, out)
    with locked(out):
        _check_replaceable(out, places)
        begun_folders: set[Path] = set()
        for index, place in enumerate(places):
            replayed = _replay(sources.load(index), changes, listener)
            listener.progress("Replaying", (index + 1) / len(places))
            if place.parent not in begun_folders:
                begun_folders.add(place.parent)
                place.parent.mkdir(exist_ok=True)
                run_name = name if place.parent == out else None
                write_header(place.parent, trace_settings(replayed) | UNFINISHED, run_name)
            replayed.save(place)
        replays = open_set(places)
        for folder in begun_folders:
            in_folder = [index for index, place in enumerate(places) if place.parent == folder]
            add_to_header(folder, {"status": "complete"} | result_entry(replays.only(in_folder)))
    source_runs = [header.run for header in sources.headers]
    for notice in _loading_notices(source_runs, replays.headers[0].run, changes):
        listener.tell(notice)
    return ReplayedSet(sources, replays)


def _replay(source: Trace, changes: Mapping[str, Any], listener: Listener) -> Trace:
    replayed = replay(source, options_from(source, changes), listener.progress, listener.watch)
    if replayed.status == "cancelled":
        raise KeyboardInterrupt
    return replayed


def _loading_notices(sources: list[Run], replay_run: Run, changes: Mapping[str, Any]) -> list[str]:
    """What a reader of some replays should know about how their models were loaded."""
    notices = loading_notices(sources, changes) + method_notices(sources, replay_run)
    requantized = any(other_quantization(run, replay_run) for run in sources)
    if requantized and chooses_quantization(changes):
        notices.append(_REQUANTIZED)
    return notices


def _tell_of_another_target(source: Trace, changes: Mapping[str, Any], listener: Listener) -> None:
    """Tell if the drafter that is to replay a trace was trained for another target than its own."""
    if changes.get("drafter") and not changes.get("target"):
        for notice in other_target_notices(str(changes["drafter"]), source.run.target):
            listener.tell(notice)


def _refuse_changes_to_the_text(source: Trace, changes: Mapping[str, Any]) -> None:
    choices = {name: value for name, value in choices_in(changes).items() if name in _OF_THE_TEXT}
    if choices and (unused := changed_from(source, choices)):
        raise UserError(
            Advice(
                "A trace's text is already written, so ", Use(unused[0]), " would change nothing."
            )
        )


def _places(sources: TraceSet, out: Path) -> list[Path]:
    """The file for each source's replay."""
    paths = [sources.path(i) or Path(f"{i:04}.json.gz") for i in range(len(sources))]
    folders = {path.parent for path in paths}
    if len({folder.name for folder in folders}) < len(folders):
        raise UserError("The traces lie in two folders of one name. Replay one at a time.")
    if len(folders) == 1:
        return [out / path.name for path in paths]
    return [out / path.parent.name / path.name for path in paths]


def _check_replaceable(out: Path, places: list[Path]) -> None:
    """Refuse `out` if it holds anything but an earlier replay of the same files."""
    subfolders = set(folders_in(out)) & {place.parent for place in places}
    held: set[Path] = set()
    for folder in (out, *subfolders):
        held.update(traces_in(folder))
    if held - set(places):
        raise UserError(f"{out} already holds other *.json files. Choose a new folder.")
    if held and any(header.kind == "run" for header in open_set(out).headers):
        raise UserError(f"{out} holds recorded runs, which would be lost. Choose a new folder.")
