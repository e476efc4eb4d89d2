"""The `bench` command: plain decoding against drafters."""

import re
from pathlib import Path
from typing import Annotated

from typer import Option

from dflash2.english import in_a_sentence
from dflash2.options import must_be
from tracing.bundled.datasets import DATASETS
from tracing.cli.shared import AsJson, Given, SkipLong, with_options
from tracing.request.own_method import with_own_method


@with_options(without=("drafter", "server", "ablate"))
def bench(
    given: Given,
    out: Annotated[
        Path, Option(metavar="FOLDER", help="The folder for results.json and report.html.")
    ],
    drafter: Annotated[
        list[str] | None,
        Option(
            metavar="TEXT",
            help="A drafter to measure, or your own method as FILE.py:NAME. May be repeated. "
            "Plain decoding always runs too.",
        ),
    ] = None,
    dataset: Annotated[
        str | None,
        Option(metavar="NAME", help=f"A data set to download: {in_a_sentence(DATASETS, 'or')}."),
    ] = None,
    prompts: Annotated[
        Path | None,
        Option(metavar="FILE", help="A file of prompts, or your own copy of the --dataset."),
    ] = None,
    limit: Annotated[
        int | None, Option(metavar="N", min=1, help="Use only this many prompts. Default: all.")
    ] = None,
    concurrency: Annotated[
        str,
        Option(
            metavar="N,N",
            help="How many requests run at once, such as 1,8,32. Above 1 needs --engine vllm.",
        ),
    ] = "1",
    micro: Annotated[
        bool,
        Option(
            "--micro",
            help="Time the drafter's parts on random data, at the published drafter's size.",
        ),
    ] = False,
    skip_long: SkipLong = False,
    as_json: AsJson = False,
) -> None:
    """Measure drafters against plain decoding: tokens a step, speed and accuracy.

    To resume, run the same command again.
    """
    from dflash2 import atomic
    from tracing.cli.console import listening, print_json, print_tables, say
    from tracing.engines.preflight import refuse_if_any
    from tracing.features.bench import BenchmarkPlan, run_benchmark
    from tracing.features.bench.bench_report import bench_report
    from tracing.features.bench.measuring import RESULTS
    from tracing.report.bundle import report_page

    plan = BenchmarkPlan(
        drafters=[with_own_method({"drafter": name})["drafter"] for name in drafter or []],
        dataset=dataset,
        prompts=prompts,
        limit=limit,
        concurrencies=_concurrencies(concurrency),
        micro=micro,
    )
    with listening() as listener:
        benchmark = run_benchmark(plan, given, out, listener)
    report = bench_report(benchmark.results)
    atomic.write(out / "report.html", report_page("benchmark", {"benchmark": report}).encode())
    if as_json:
        print_json(
            {
                "arms": benchmark.arms,
                "micro": benchmark.results.micro,
                "speed_note": benchmark.speed_note,
                "warnings": benchmark.warnings,
            }
        )
    else:
        print_tables(report)
        say(f"\nSaved {out / RESULTS} and report.html. The app shows them too.")
    refuse_if_any(benchmark.warnings, skip_long)


def _concurrencies(text: str) -> list[int]:
    """The numbers in a text such as 1,8,32, in order and each once."""
    if not re.fullmatch(r"[1-9]\d{0,3}(, ?[1-9]\d{0,3})*", text):
        raise must_be("concurrency", "numbers such as 1,8,32", text)
    return sorted({int(part) for part in text.split(",")})
