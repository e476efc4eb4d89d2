"""Copies of benchmarks' results, for the app to find."""

from pathlib import Path

from tracing.format.results import load_results
from tracing.format.trace import content_hash
from tracing.runs.library import home, slug


def benchmark_file(out: Path) -> Path:
    """Where the app's copy of this folder's results goes."""
    place = out.resolve()
    return home() / "benchmarks" / f"{place.name}-{content_hash(str(place))[:6]}.json"


def add_benchmark(file: Path) -> str:
    """Keep a copy of someone's results, and return its name."""
    results = load_results(file)
    title = slug(f"{file.stem} {results.dataset}")
    name = f"{title}-{content_hash(results.model_dump_json())[:6]}"
    return results.save(home() / "benchmarks" / f"{name}.json").stem


def saved_benchmarks() -> dict[str, Path]:
    """The files of the kept benchmarks by their names, newest first."""
    paths = (home() / "benchmarks").glob("*.json")
    return {path.stem: path for path in sorted(paths, key=lambda path: -path.stat().st_mtime)}
