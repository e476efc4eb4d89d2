"""The Python API. Wherever traces are taken, give a trace, a file, a folder, a run's id or a list.

`options` are the command line's, with underscores; see docs/using.md.
"""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from dflash2.errors import UserError
from tracing.analysis import breakdown as breaking
from tracing.analysis import compare as comparing
from tracing.analysis import statistics
from tracing.analysis import whatif as estimating
from tracing.analysis.counters import CounterSummary, summarize_counters
from tracing.analysis.doctor import diagnose, ranked
from tracing.analysis.doctor.counters import diagnose_counters
from tracing.analysis.doctor.verdict import verdict
from tracing.analysis.exact.costs import Costs
from tracing.analysis.exact.own_policy import OwnPolicy
from tracing.analysis.exact.policies import parse as parse_policy
from tracing.analysis.frames import frame
from tracing.analysis.pooling import set_warnings, skipped_notes
from tracing.analysis.scoreboard import WORST, Scoreboard, letter
from tracing.counters.files import read_counters, split_sources
from tracing.engines.interface import Progress, silent
from tracing.format.files import Sources, load, trace_files
from tracing.format.trace import Message, Trace
from tracing.request.entries import request_from
from tracing.request.options import Options, options_from, resolve
from tracing.request.prompt_files import open_prompts, read_prompts
from tracing.request.request import Request
from tracing.runner import calibrate as calibrating
from tracing.runner import check as checking
from tracing.runner import probe as probing
from tracing.runner import recording
from tracing.runner import replay as replaying
from tracing.runner.batch import run_batch
from tracing.runner.exact import exact_whatif
from tracing.runner.inside import with_insides
from tracing.runner.models import MODELS
from tracing.runner.replay_log import replay_log, replay_text
from tracing.store import library
from tracing.tables.trace_set import TraceSet, open_set
from tracing.ui import export as exporting

Conversation = str | Sequence[Mapping[str, Any] | Message] | Mapping[str, Any]


class RunFailed(RuntimeError):
    """A run ended in an error. `trace` holds its steps so far."""

    def __init__(self, trace: Trace) -> None:
        super().__init__(trace.run.error)
        self.trace = trace


class SetWarning(UserWarning):
    """A result leaves out a file or a prompt, or pools unlike runs."""


class RequestWarning(UserWarning):
    """Part of a request or of its file was not honoured, was assumed, or was skipped."""


def record(prompt: Conversation, *, progress: Progress = silent, **options: Any) -> Trace:
    """Answer a text, a list of chat messages, or the body of an OpenAI request.

    Models stay loaded until `free_models`.
    """
    return _sound(recording.record(_request(prompt), resolve(options), _tell, progress))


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
    `skip_long` accepts it.
    """
    named = isinstance(prompts, str | Path)
    requests = read_prompts(prompts, _tell) if named else list(map(_request, prompts))  # type: ignore[arg-type]
    return _into_folder(run_batch, requests, resolve(options), Path(out), progress, skip_long)


def replay_many(
    log: str | Path,
    out: str | Path,
    *,
    progress: Progress = silent,
    skip_long: bool = False,
    **options: Any,
) -> list[Path]:
    """Draft along every answer in a log or a file of chats, into a folder. As `record_many`."""
    requests = open_prompts(log).to_replay(_tell)
    return _into_folder(replay_log, requests, resolve(options), Path(out), progress, skip_long)


def _into_folder(
    job: Callable[..., Iterable[tuple[Path, Trace]]],
    requests: Sequence[Request],
    options: Options,
    out: Path,
    progress: Progress,
    skip_long: bool,
) -> list[Path]:
    left_out: list[str] = []

    def warn(message: str) -> None:
        left_out.append(message)
        _warn([message])

    batch = job(requests, options, out, warn, _tell, progress)
    paths = [path for path, trace in batch if _sound(trace)]
    if left_out and not skip_long:
        raise UserError(f"{' '.join(left_out)} The rest are saved; skip_long=True accepts that.")
    return paths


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
        source = _one(trace)
        return replaying.replay(source, options_from(source, options), progress)
    if trace is not None or prompt is None or completion is None:
        raise UserError("Give either a trace, or a prompt and a completion.")
    return replay_text(_request(prompt), completion, resolve(options), _tell, progress)


def check(
    trace: Trace | str | Path, *, progress: Progress = silent, **options: Any
) -> checking.Check:
    """Is a greedy trace's output what plain decoding gives?"""
    source = _one(trace)
    return checking.check(source, options_from(source, options), progress)


def inside(
    trace: Trace | str | Path,
    steps: Iterable[int] | None = None,
    *,
    progress: Progress = silent,
    **options: Any,
) -> Trace:
    """A copy in which these steps, or all, have `inside`: the drafter's workings, by layer."""
    return with_insides(_one(trace), steps, options, progress)


def calibrate(traces: Sources, *, progress: Progress = silent, **options: Any) -> list[Trace]:
    """Copies with the target timed at each verify width, so that `whatif` can estimate speed."""
    opened = _open(traces, skipped_notes)
    options_used = options_from(opened.load(0), options)
    timed = opened.calibrated(calibrating.calibrate(opened, options_used, progress))
    return [timed.load(number) for number in range(len(timed))]


def free_models() -> None:
    MODELS.free()


def list_runs(folder: str | Path | None = None) -> pd.DataFrame:
    """A row a run, newest first: the app's saved runs, or those in a folder. No trace is opened."""
    runs = library.saved_runs() if folder is None else library.runs_in(Path(folder))
    return pd.DataFrame([run.row() for run in runs], columns=list(library.COLUMNS))


def summarize(traces: Sources) -> statistics.Summary:
    return statistics.summarize(_open(traces))


def engine_counters(file: str | Path) -> CounterSummary:
    """The figures in an engine's log, its `/metrics`, or a log of its responses."""
    return summarize_counters(read_counters(file))


def steps(traces: Sources) -> pd.DataFrame:
    """A row a step."""
    return frame(_open(traces, skipped_notes), "steps")


def slots(traces: Sources) -> pd.DataFrame:
    """A row a drafted slot."""
    return frame(_open(traces, skipped_notes), "slots")


def breakdown(traces: Sources) -> dict[str, pd.DataFrame]:
    """Where the tokens went. `where` lists the steps of a row, as (trace, step)."""
    frames = breaking.breakdown(_open(traces))
    for one in frames.values():
        if "where" in one:
            pairs = [list(map(tuple, places.tolist())) for places in one["where"]]
            one["where"] = pd.Series(pairs, dtype=one["where"].dtype)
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
    """Quick estimates for other paths (`variants`) and shorter blocks (`blocks`).

    With `exact`, `policies` or `costs`, the true steps instead: `policies`, their `baselines`, and
    with costs a `recommendation`. `costs="measure"` times this machine.
    """
    if not (exact or policies or costs):
        if options:
            raise UserError(f"The option {min(options)} is only for exact=True.")
        return estimating.whatif(_open(traces))
    asked = list(map(parse_policy, [policies] if isinstance(policies, str) else policies))
    typed = None if costs in (None, "measure") else Costs.parse(str(costs))
    found = exact_whatif(_open(traces), asked, typed, costs == "measure", options, progress)
    _warn(found.warnings)
    rows: dict[str, Iterable[Any]] = {"policies": found.only(asked)}
    rows["baselines"] = filter(None, [found.policies[0], found.recorded])
    rows |= {"recommendation": [found.recommendation]} if found.recommendation else {}
    return {name: pd.DataFrame(map(asdict, own)) for name, own in rows.items()}


def compare(a: Sources, b: Sources) -> comparing.Comparison:
    return comparing.compare(_open(a), _open(b))


def scoreboard(*runs: Sources, worst: int = WORST) -> dict[str, pd.DataFrame]:
    """Runs against the first, in the frames `runs`, `tags`, `worst`, `tokens` and `phrases`."""
    names = [str(x) if isinstance(x, str | Path) else letter(n) for n, x in enumerate(runs)]
    board = Scoreboard([open_set(library.resolved(run)) for run in runs], names)
    _warn(board.warnings)
    return board.frames(worst)


def doctor(
    traces: Sources, *, probe: bool = False, progress: Progress = silent, **options: Any
) -> pd.DataFrame:
    """A row a finding. `probe` loads the models and replays with likely fixes.

    Files of an engine's counters may stand among the traces. `.attrs["verdict"]` has the
    verdict's `kind` and `text`.
    """
    files, sources = split_sources(library.resolved(traces))
    findings = [finding for file in files for finding in diagnose_counters(file)]
    if files and probe and not sources:
        raise UserError("Counters hold no text to probe. Replay a log with `replay --prompts`.")
    opened = None
    if sources or not files:
        opened = open_set(sources, progress)  # its warnings are among the findings
        findings += [
            *diagnose(opened),
            *(probing.probe(opened, options, progress) if probe else []),
        ]
    rows = list(map(asdict, ranked(findings)))
    found, said = (
        pd.DataFrame(rows, columns=["code", "severity", "evidence", "advice"]),
        verdict(findings, opened),
    )
    found.attrs["verdict"] = {"kind": said.kind, "text": said.text}
    return found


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
    exporting.check_export(out := Path(out))
    return exporting.save_export(_open(traces, skipped_notes), out, table, steps, redact)


def to_html(traces: Sources, *, frame: bool = False) -> str:
    """The self-contained page; with `frame`, wrapped in an iframe for a notebook."""
    page = exporting.trace_page(_open(traces, skipped_notes))
    return exporting.framed(page) if frame else page


def _open(traces: Sources, notes: Callable[[TraceSet], list[str]] = set_warnings) -> TraceSet:
    opened = open_set(library.resolved(traces))
    _warn(notes(opened))
    return opened


def _warn(messages: Iterable[str]) -> None:
    for message in messages:
        warnings.warn(message, SetWarning, stacklevel=4)


def _one(trace: Trace | str | Path) -> Trace:
    if isinstance(trace, Trace):
        return trace
    first, *others = trace_files([library.path_of(trace)])
    if others:
        raise UserError(f"{trace} holds {1 + len(others)} traces. Give one of them.")
    return load(first)


def _sound(trace: Trace) -> Trace:
    if trace.status == "failed":
        raise RunFailed(trace)
    return trace


def _tell(notice: str) -> None:
    warnings.warn(notice, RequestWarning, stacklevel=4)


def _request(prompt: Conversation) -> Request:
    if isinstance(prompt, Mapping):
        return request_from({"request": dict(prompt)}, "The request")
    plain = prompt if isinstance(prompt, str) else [dict(message) for message in prompt]
    if not plain or (isinstance(plain, str) and not plain.strip()):
        raise UserError("The prompt is empty. Give the model some text to answer.")
    if (request := request_from(plain, "The prompt")).logged:
        raise UserError("The conversation ends with the assistant. End it with a user message.")
    return request
