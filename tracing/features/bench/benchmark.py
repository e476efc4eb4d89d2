"""A benchmark from start to end: every drafter, then plain decoding, into a folder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from dflash2.errors import UserError
from tracing.engines.listener import Listener
from tracing.features.bench.arms import arm_figures, left_out
from tracing.features.bench.bench_prompts import benchmark_requests
from tracing.features.bench.measuring import measure, measure_micro, open_results
from tracing.features.bench.saved_benchmarks import benchmark_file
from tracing.format.results import Results
from tracing.request.options import Options, resolve
from tracing.request.own_method import OwnMethod
from tracing.runs.folder import locked
from tracing.stats.speed_caveat import speed_caveat


@dataclass(frozen=True, kw_only=True)
class BenchmarkPlan:
    """What to measure, beyond the options that all arms share."""

    drafters: Sequence[str]  # if none, the one that the options resolve to
    dataset: str | None
    prompts: Path | None
    limit: int | None
    concurrencies: Sequence[int]
    micro: bool


@dataclass(frozen=True)
class Benchmark:
    """A benchmark's saved results, and the figures worked out from them."""

    results: Results
    arms: list[dict[Any, Any]]  # each arm's figures
    speed_note: str
    warnings: list[str]  # on the prompts that are left out


def run_benchmark(
    plan: BenchmarkPlan, given: Mapping[str, Any], folder: Path, listener: Listener
) -> Benchmark:
    """Measure whatever the folder still lacks, and keep a copy of the results for the app."""
    _refuse_namesakes(plan.drafters)
    drafters = list(dict.fromkeys(plan.drafters or [resolve(given).models.drafter]))
    options = resolve({**given, "drafter": drafters[0]})
    if max(plan.concurrencies) > 1 and options.models.engine != "vllm":
        raise UserError("The transformers engine runs one request at a time. Use --engine vllm.")
    requests = []
    if plan.dataset or plan.prompts or not plan.micro:
        requests = benchmark_requests(plan.dataset, plan.prompts, plan.limit, listener.tell)
    label = plan.prompts.name if plan.prompts else (plan.dataset or "none")
    listener = replace(listener, tell=cache(listener.tell))  # every arm has the same notices
    with locked(folder):
        results = open_results(folder, label, requests, options, listener)
        if requests:
            # Plain decoding goes last, so that a drafter which does not fit is refused at once.
            for drafter in dict.fromkeys([*drafters, "none"]):
                arm_options = _arm_options(given, options.models.target, drafter)
                measure(results, requests, arm_options, plan.concurrencies, folder, listener)
        if plan.micro and not results.micro:
            measure_micro(results, options, folder, listener.progress)
        results.save(benchmark_file(folder))
    return Benchmark(
        results=results,
        arms=arm_figures(results).to_dict("records"),
        speed_note=speed_caveat(arm.run.engine for arm in results.arms),
        warnings=left_out(results),
    )


def _refuse_namesakes(drafters: Sequence[str]) -> None:
    """Refuse two own methods whose files have one name, since an arm goes by that name."""
    files: dict[str, Path | None] = {}
    for method in drafters:
        if isinstance(method, OwnMethod) and files.setdefault(method, method.file) != method.file:
            raise UserError(f"Two of the methods are named {method}. Rename one of their files.")


def _arm_options(given: Mapping[str, Any], target: str, drafter: str) -> Options:
    options = resolve({**given, "target": target, "drafter": drafter})
    if drafter == "none":
        return replace(options, models=options.models.without_drafter())
    return options
