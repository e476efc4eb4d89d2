"""What the list of runs says of each file of counters, and each benchmark, that the app keeps."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

from dflash2.english import counted
from dflash2.errors import UserError
from tracing.counters.readings import CounterFile
from tracing.features.bench.arms import arm_figures
from tracing.features.servers import summarize_counters
from tracing.features.servers.saved_counters import load_counters
from tracing.format.results import Results, load_results

_FORMS = {
    "log": "log",
    "metrics": "/metrics",
    "responses": "responses",
    "benchmark": "benchmark",
}
_MOST_REMEMBERED = 1024  # summaries, so that listing the runs reads no file twice


@dataclass(frozen=True)
class FileSummary:
    name: str
    holds: str
    result: str


def entries(counters: dict[str, Path], benchmarks: dict[str, Path]) -> dict[str, dict[str, Any]]:
    """For each file's id, its summary and when it was added."""
    listed = {file_id: _entry(path, _of_counters) for file_id, path in counters.items()}
    return listed | {file_id: _entry(path, _of_benchmark) for file_id, path in benchmarks.items()}


def _entry(path: Path, summarize: Callable[[Path], FileSummary]) -> dict[str, Any]:
    changed = path.stat().st_mtime
    summary = _remembered(summarize, path, changed)
    return asdict(summary) | {"added": datetime.fromtimestamp(changed).astimezone()}


@lru_cache(_MOST_REMEMBERED)
def _remembered(
    summarize: Callable[[Path], FileSummary], path: Path, changed: float
) -> FileSummary:
    """A file's summary as of its last change. A damaged file is listed, so it can be deleted."""
    try:
        return summarize(path)
    except UserError:
        return FileSummary(_name_in(path), "Damaged: it cannot be read", "")


def _name_in(path: Path) -> str:
    """A kept file's name, without the hash at its end."""
    return path.stem.rpartition("-")[0] or path.stem


def _of_counters(path: Path) -> FileSummary:
    file = load_counters(path.stem)
    holds = f"{file.engine}'s {_FORMS[file.form]}"
    return FileSummary(file.name or _name_in(path), holds, _counted_result(file))


def _counted_result(file: CounterFile) -> str:
    if not file.readings:
        return _speed_result(file)
    summary = summarize_counters(file)
    if summary.acceptance_length is not None:
        steps = "" if summary.over_all_steps else ", in the steps that drafted"
        return f"{summary.acceptance_length:.2f} tokens a step{steps}"
    if summary.acceptance_rate is not None:
        return f"{summary.acceptance_rate:.0%} of drafts accepted"
    return "No figure"


def _speed_result(file: CounterFile) -> str:
    """The result of a file that counts no drafts. Speeds at several loads are no one figure."""
    speeds = file.speeds.by_load if file.speeds else []
    if len(speeds) == 1:
        return f"{speeds[0].tokens_per_second:,.1f} tokens a second; no drafts counted"
    return f"{counted(len(speeds), 'speed')} measured; no drafts counted"


def _of_benchmark(path: Path) -> FileSummary:
    results = load_results(path)
    if not results.arms:
        timings = counted(len(results.micro), "timing")
        return FileSummary(_name_in(path), "Timings of the drafter's parts", timings)
    prompts = counted(results.prompts - len(results.too_long), "prompt")
    target = results.arms[0].run.target.name.rpartition("/")[2]
    holds = f"{target} on {prompts} of {results.dataset}"
    if any(arm.prompts_done < results.prompts for arm in results.arms):
        holds += ", unfinished"
    return FileSummary(_name_in(path), holds, _measured_result(results))


def _measured_result(results: Results) -> str:
    """Each drafter's tokens a step and its speed-up, at the lowest concurrency."""
    rows = arm_figures(results).to_dict("records")
    concurrency = min(row["concurrency"] for row in rows)
    phrases = []
    for row in rows:
        is_drafted = row["drafter"] != "none" and row["acceptance_length"] is not None
        if is_drafted and row["concurrency"] == concurrency:
            drafter = row["drafter"].rpartition("/")[2]
            phrase = f"{drafter}: {row['acceptance_length']:.2f} tokens a step"
            if row["speed_up"] is not None:
                phrase += f", {row['speed_up']:.2f}× the speed of no drafter"
            phrases.append(phrase)
    return "; ".join(phrases) or "No drafter measured"
