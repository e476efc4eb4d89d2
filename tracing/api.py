"""The Python API. Wherever traces are taken, give a trace, a file, a folder, a run's id or a list.

`options` are the command line's, with underscores; see docs/using.md.
"""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import pandas as pd

# These have functions of the same names as the ones here, which call them by their full names.
import tracing.features.doctor
import tracing.features.record
import tracing.features.whatif
import tracing.format.files
import tracing.stats.breakdown
import tracing.stats.summary
from dflash2.errors import UserError
from tracing.counters.files import read_counters, read_speeds
from tracing.counters.readings import CounterFile
from tracing.counters.speeds import Speeds
from tracing.engines.interface import Progress, silent
from tracing.engines.listener import Listener
from tracing.engines.model_cache import MODELS
from tracing.features.compare import Scoreboard
from tracing.features.compare.scoreboard import WORST_PROMPTS, letter
from tracing.features.doctor import Check, check_trace, examination
from tracing.features.export import check_export, in_iframe, save_export, trace_page
from tracing.features.inside import with_insides
from tracing.features.record import (
    Destination,
    SavedSet,
    record_set,
    replay_log,
    replay_text,
    replay_trace,
)
from tracing.features.servers import (
    CounterSummary,
    ServerComparison,
    compare_servers,
    fewer_drafts,
    server_files,
    summarize_counters,
)
from tracing.features.whatif import Costs, exact_whatif, quick_whatif
from tracing.features.whatif.own_policy import OwnPolicy
from tracing.features.whatif.policies import parse_policy
from tracing.format.failure import raise_if_failed
from tracing.format.files import MAX_BYTES, Sources
from tracing.format.trace import Message, Trace
from tracing.kinds.contents import Kind
from tracing.kinds.reading import read_answers, read_prompts
from tracing.kinds.refusals import wanting
from tracing.request.entries import request_from
from tracing.request.options import resolve
from tracing.request.request import EMPTY_PROMPT, Request
from tracing.request.unused import choices_in
from tracing.runs import library
from tracing.runs.tables.trace_set import TraceSet, open_set
from tracing.stats.comparison import Comparison
from tracing.stats.frames import frame
from tracing.stats.pooling import OLDER_REDACTION, file_notes, set_warnings
from tracing.stats.summary import Summary

Conversation = str | Sequence[Mapping[str, Any] | Message] | Mapping[str, Any]


class SetWarning(UserWarning):
    """A result leaves out a file or a prompt, or pools unlike runs."""


class RequestWarning(UserWarning):
    """Part of a request or of its file was not honoured, was assumed, or was skipped."""


def record(prompt: Conversation, *, progress: Progress = silent, **options: Any) -> Trace:
    """Answer a text, a list of chat messages, or the body of an OpenAI request.

    Models stay loaded until `free_models`. After Ctrl-C it warns, and gives the steps so far with
    the status "cancelled".
    """
    trace = tracing.features.record.record(_request(prompt), resolve(options), _listener(progress))
    raise_if_failed(trace)
    if trace.status == "cancelled":
        _tell("The run was interrupted, so the trace holds only its steps so far.")
    return trace


def record_many(
    prompts: str | Path | Sequence[Conversation],
    out: str | Path,
    *,
    progress: Progress = silent,
    skip_long: bool = False,
    **options: Any,
) -> list[Path]:
    """Answer a prompt file or a list into a folder, prompt i with seed + i. It resumes.

    Prompts that are too long are named first, and the rest run. That ends in a `UserError`, unless
    `skip_long` accepts it. Ctrl-C saves the answer so far, and raises `KeyboardInterrupt`.
    """
    if isinstance(prompts, str | Path):
        requests = read_prompts(prompts, _tell)
    else:
        requests = list(map(_request, prompts))
    saved = record_set(requests, resolve(options), Destination(Path(out)), _listener(progress))
    return _paths_of(saved, skip_long)


def replay_many(
    log: str | Path,
    out: str | Path,
    *,
    progress: Progress = silent,
    skip_long: bool = False,
    **options: Any,
) -> list[Path]:
    """Draft along every answer in a log or a file of chats, into a folder. As `record_many`."""
    requests = read_answers(log, _tell)
    saved = replay_log(requests, resolve(options), Destination(Path(out)), _listener(progress))
    return _paths_of(saved, skip_long)


def _paths_of(saved: SavedSet, skip_long: bool) -> list[Path]:
    if saved.summary:
        _warn(saved.summary.warnings)
    saved.raise_unless_whole(skip_long)
    return saved.paths


def replay(
    trace: Trace | str | Path | None = None,
    *,
    prompt: Conversation | None = None,
    completion: str | None = None,
    progress: Progress = silent,
    **options: Any,
) -> Trace:
    """Draft again on a trace's text with some options changed, or along a logged completion."""
    if trace is not None and prompt is None and completion is None:
        return replay_trace(library.one_trace(trace), options, _listener(progress))
    if trace is not None or prompt is None or completion is None:
        raise UserError("Give either a trace, or a prompt and a completion.")
    return replay_text(_request(prompt), completion, resolve(options), _listener(progress))


def check(trace: Trace | str | Path, *, progress: Progress = silent, **options: Any) -> Check:
    """Check that a greedy trace's output is what plain decoding gives."""
    return check_trace(library.one_trace(trace), options, _listener(progress))


def inside(
    trace: Trace | str | Path,
    steps: Iterable[int] | None = None,
    *,
    progress: Progress = silent,
    **options: Any,
) -> Trace:
    """A copy of a trace in which these steps, or all, have the drafter's workings as `inside`."""
    return with_insides(library.one_trace(trace), steps, options, _listener(progress))


def calibrate(traces: Sources, *, progress: Progress = silent, **options: Any) -> list[Trace]:
    """Copies of traces with the target timed at each verify width, for `whatif`'s speeds."""
    opened = _open(traces, file_notes)
    seconds = tracing.features.whatif.calibrate(opened, options, progress)
    timed = opened.calibrated(seconds)
    return [timed.load(number) for number in range(len(timed))]


def free_models() -> None:
    """Unload the models that earlier calls left in memory."""
    MODELS.free()


def list_runs(folder: str | Path | None = None) -> pd.DataFrame:
    """The app's saved runs, or those in a folder: a row each, newest first. No trace is opened."""
    runs = library.saved_runs() if folder is None else library.runs_in(Path(folder))
    return pd.DataFrame([run.row() for run in runs], columns=list(library.COLUMNS))


def summarize(traces: Sources) -> Summary:
    """The acceptance figures of some traces, pooled, with their intervals."""
    return tracing.stats.summary.summarize(_open(traces))


def engine_counters(file: str | Path) -> CounterSummary:
    """The figures in an engine's log, its `/metrics`, or a log of its responses."""
    with wanting(Kind.COUNTERS, [Path(file)]):
        counters = read_counters(file)
    return summarize_counters(counters)


def engine_speeds(file: str | Path) -> Speeds:
    """The tokens a second, by load, in an engine's log, metrics, responses or benchmark."""
    with wanting(Kind.COUNTERS, [Path(file)]):
        return read_speeds(file)


def load(path: str | Path, max_bytes: int = MAX_BYTES) -> Trace:
    """Open a `.json` or `.json.gz` trace. Anything wrong with it is a one-line `UserError`."""
    with wanting(Kind.TRACES, [Path(path)]):
        trace = tracing.format.files.load(path, max_bytes)
    if trace.redacted and trace.redacted.is_older_form:
        warnings.warn(OLDER_REDACTION, SetWarning, stacklevel=2)
    return trace


def steps(traces: Sources) -> pd.DataFrame:
    """A frame with a row for each step."""
    return frame(_open(traces, file_notes), "steps")


def slots(traces: Sources) -> pd.DataFrame:
    """A frame with a row for each drafted slot."""
    return frame(_open(traces, file_notes), "slots")


def breakdown(traces: Sources) -> dict[str, pd.DataFrame]:
    """Frames that show where the tokens went. `where` lists a row's steps, as (trace, step)."""
    frames = tracing.stats.breakdown.breakdown(_open(traces))
    for table in frames.values():
        if "where" in table:
            pairs = [list(map(tuple, places.tolist())) for places in table["where"]]
            table["where"] = pd.Series(pairs, dtype=table["where"].dtype)
    return frames


def whatif(
    traces: Sources,
    *,
    exact: bool = False,
    policies: str | Sequence[str | OwnPolicy] = (),
    costs: str | None = None,
    progress: Progress = silent,
    **options: Any,
) -> dict[str, pd.DataFrame]:
    """Quick estimates for other paths (`variants`), for verifying fewer drafts (`blocks`), and by
    segment (`segments`).

    With `exact`, `policies` or `costs`, the true steps instead: `policies`, their `baselines` and
    `segments`, and a `recommendation` or, with no costs, the policy with the `fewest_steps`.
    `costs="measure"` times this machine.

    Given an engine's counters, it estimates fewer drafts (`blocks`), and with `costs` their speed.
    """
    sources = library.resolved(traces)
    costs = costs or None
    if files := server_files(sources):
        needs_text = bool(exact or policies or costs == "measure" or choices_in(options))
        result = fewer_drafts(files, costs, needs_text)
        _warn(result.warnings)
        return result.frames()
    opened = open_set(sources)
    if not (exact or policies or costs):
        estimates = quick_whatif(opened, False, options, progress)
        _warn(estimates.warnings)
        return estimates.frames()
    if isinstance(policies, str):
        policies = [policies]
    asked = [parse_policy(policy) for policy in policies]
    measure = costs == "measure"
    typed_costs = None if costs is None or measure else Costs.parse(str(costs))
    figures = exact_whatif(opened, asked, typed_costs, measure, options, progress)
    _warn(figures.warnings)
    return figures.frames(asked)


def compare(a: Sources, b: Sources) -> Comparison | ServerComparison:
    """Two runs side by side, on the prompts that they share.

    Two of a server's logs, metrics or benchmarks give a `verdict` on whether drafting pays.
    """
    if files := _server_files([a, b]):
        return _compare_servers(files)
    return _scoreboard([a, b]).pair


def scoreboard(*runs: Sources, worst: int = WORST_PROMPTS) -> dict[str, pd.DataFrame]:
    """Runs against the first, in the frames `runs`, `tags`, `worst`, `tokens` and `phrases`.

    A server's files give the frames `files`, `verdicts`, `acceptance` and `speeds`.
    """
    if files := _server_files(runs):
        return _compare_servers(files).frames()
    return _scoreboard(runs).frames(worst)


def _server_files(runs: Sequence[Sources]) -> list[CounterFile]:
    sides = [library.resolved(run) for run in runs]
    files = server_files([source for side in sides for source in side])
    if files and len(files) != len(sides):
        raise UserError(
            "A server's files are never pooled, since they may count the same steps. "
            "Give one file for each side."
        )
    return files


def _compare_servers(files: Sequence[CounterFile]) -> ServerComparison:
    comparison = compare_servers(files)
    _warn(comparison.warnings)
    return comparison


def _scoreboard(runs: Sequence[Sources]) -> Scoreboard:
    names = [
        str(run) if isinstance(run, str | Path) else letter(index) for index, run in enumerate(runs)
    ]
    board = Scoreboard([open_set(library.resolved(run)) for run in runs], names)
    _warn(board.warnings)
    return board


def doctor(
    traces: Sources, *, probe: bool = False, progress: Progress = silent, **options: Any
) -> pd.DataFrame:
    """Name the faults in some traces, with a row for each finding.

    `probe` loads the models and replays with likely fixes. Files of an engine's counters may stand
    among the traces. `.attrs` has the `verdict`, the `next_step` and the `segments`.
    """
    diagnosis = tracing.features.doctor.doctor(library.resolved(traces), probe, options, progress)
    findings = pd.DataFrame(diagnosis.rows(), columns=list(examination.COLUMNS))
    findings.attrs.update(diagnosis.overview())
    return findings


def export(
    traces: Sources,
    out: str | Path,
    *,
    table: Literal["steps", "slots"] = "steps",
    steps: str | None = None,
    redact: bool = False,
) -> Path:
    """Write `.html`, `.json`, `.svg`, `.csv` or `.parquet`, by the ending.

    `steps` is "A:B", without B, or "N".
    """
    out = Path(out)
    check_export(out, table)
    return save_export(_open(traces, file_notes), out, table, steps, redact)


def to_html(traces: Sources, *, frame: bool = False) -> str:
    """The self-contained page; with `frame`, wrapped in an iframe for a notebook."""
    page = trace_page(_open(traces, file_notes))
    return in_iframe(page) if frame else page


def _open(traces: Sources, notes: Callable[[TraceSet], list[str]] = set_warnings) -> TraceSet:
    """Open some traces, and warn of what `notes` finds in them."""
    opened = open_set(library.resolved(traces))
    _warn(notes(opened))
    return opened


def _warn(messages: Iterable[str]) -> None:
    for message in messages:
        warnings.warn(message, SetWarning, stacklevel=4)


def _listener(progress: Progress) -> Listener:
    return Listener(progress=progress, tell=_tell, warn=lambda message: _warn([message]))


def _tell(notice: str) -> None:
    warnings.warn(notice, RequestWarning, stacklevel=4)


def _request(prompt: Conversation) -> Request:
    if isinstance(prompt, Mapping):
        return request_from({"request": dict(prompt)}, "The request")
    plain = prompt if isinstance(prompt, str) else [dict(message) for message in prompt]
    if not plain or (isinstance(plain, str) and not plain.strip()):
        raise UserError(EMPTY_PROMPT)
    request = request_from(plain, "The prompt")
    if request.logged:
        raise UserError("The conversation ends with the assistant. End it with a user message.")
    return request
