"""The Python API. Wherever traces are taken, a trace, a file, a folder or a list of those will do.

`options` are the command line's, with underscores; see docs/using.md.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from dflash2 import atomic
from dflash2.errors import UserError
from tracing.analysis import breakdown as breaking
from tracing.analysis import compare as comparing
from tracing.analysis import statistics, tables
from tracing.analysis import whatif as estimating
from tracing.analysis.doctor import diagnose, ranked
from tracing.engines.interface import Progress, silent
from tracing.format import disk
from tracing.format.files import Sources, each, gather, load
from tracing.format.trace import Message, Trace
from tracing.request.options import options_from, resolve
from tracing.request.prompt_files import read_prompts
from tracing.request.request import Request, request_from
from tracing.runner import calibrate as calibrating
from tracing.runner import check as checking
from tracing.runner import probe as probing
from tracing.runner import recording
from tracing.runner import replay as replaying
from tracing.runner.batch import run_batch
from tracing.runner.models import MODELS
from tracing.ui import export as exporting

Conversation = str | Sequence[Mapping[str, str] | Message]


class RunFailed(RuntimeError):
    """A run ended in an error. `trace` holds its steps so far."""

    def __init__(self, trace: Trace) -> None:
        super().__init__(trace.run.error)
        self.trace = trace


def record(prompt: Conversation, *, progress: Progress = silent, **options: Any) -> Trace:
    """Answer a text or a list of chat messages. Models stay loaded until `free_models`."""
    return _sound(recording.record(_request(prompt).messages, resolve(options), progress))


def record_many(
    prompts: str | Path | Sequence[Conversation],
    out: str | Path,
    *,
    progress: Progress = silent,
    **options: Any,
) -> list[Path]:
    """Answer a prompt file or a list into a folder, prompt i with seed + i. It resumes."""
    named = isinstance(prompts, str | Path)
    requests = read_prompts(prompts) if named else list(map(_request, prompts))  # type: ignore[arg-type]
    batch = run_batch(requests, resolve(options), Path(out), progress)
    return [path for path, trace in batch if _sound(trace)]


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
    return replaying.replay_text(_request(prompt).messages, completion, resolve(options), progress)


def check(
    trace: Trace | str | Path, *, progress: Progress = silent, **options: Any
) -> checking.Check:
    """Is a greedy trace's output what plain decoding gives?"""
    source = _one(trace)
    return checking.check(source, options_from(source, options), progress)


def calibrate(traces: Sources, *, progress: Progress = silent, **options: Any) -> list[Trace]:
    """Copies with the target timed at each verify width, so that `whatif` can estimate speed."""
    loaded = gather(traces)
    return calibrating.calibrate(loaded, options_from(loaded[0], options), progress)


def free_models() -> None:
    MODELS.free()


def summarize(traces: Sources) -> statistics.Summary:
    return statistics.summarize(each(traces))


def steps(traces: Sources) -> pd.DataFrame:
    """A row a step."""
    return tables.steps_frame(each(traces))


def slots(traces: Sources) -> pd.DataFrame:
    """A row a drafted slot."""
    return tables.slots_frame(each(traces))


def breakdown(traces: Sources) -> dict[str, pd.DataFrame]:
    """Where the tokens went."""
    return breaking.breakdown(gather(traces))


def whatif(traces: Sources) -> dict[str, pd.DataFrame]:
    """Estimates for other paths (`variants`) and shorter blocks (`blocks`)."""
    return estimating.whatif(gather(traces))


def compare(a: Sources, b: Sources) -> comparing.Comparison:
    return comparing.compare(gather(a), gather(b))


def doctor(
    traces: Sources, *, probe: bool = False, progress: Progress = silent, **options: Any
) -> pd.DataFrame:
    """A row a finding. `probe` loads the models and replays with likely fixes."""
    loaded = gather(traces)
    probed = probing.probe(loaded, options, progress) if probe else []
    rows = [asdict(finding) for finding in ranked([*diagnose(loaded), *probed])]
    return pd.DataFrame(rows, columns=["code", "severity", "evidence", "advice"])


def export(traces: Sources, out: str | Path, *, table: Literal["steps", "slots"] = "steps") -> Path:
    """Write `.html`, `.csv` or `.parquet`, by the ending."""
    out = Path(out)
    disk.check_writable(out)
    return atomic.write(out, exporting.exported(each(traces), out.suffix.lower(), table))


def to_html(traces: Sources, *, frame: bool = False) -> str:
    """The self-contained page; with `frame`, wrapped in an iframe for a notebook."""
    page = exporting.trace_page(gather(traces))
    return exporting.framed(page) if frame else page


def _one(trace: Trace | str | Path) -> Trace:
    return trace if isinstance(trace, Trace) else load(trace)


def _sound(trace: Trace) -> Trace:
    if trace.status == "failed":
        raise RunFailed(trace)
    return trace


def _request(prompt: Conversation) -> Request:
    plain = prompt if isinstance(prompt, str) else [dict(message) for message in prompt]
    if (request := request_from(plain, "The prompt")) is None:
        raise UserError("The prompt is empty. Give the model some text to answer.")
    return request
