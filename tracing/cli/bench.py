import re
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Annotated

from typer import Option

from dflash2.errors import UserError
from tracing.bundled.datasets import DATASETS
from tracing.cli.shared import AsJson, Given, SkipLong, with_options
from tracing.request.options import resolve


@with_options(without=("drafter", "server", "ablate"))
def bench(
    given: Given,
    out: Annotated[Path, Option(help="The folder for results.json and report.html.")],
    drafter: Annotated[
        list[str] | None, Option(help="May be repeated. Plain decoding always runs.")
    ] = None,
    dataset: Annotated[str | None, Option(help=f"{', '.join(DATASETS)}.")] = None,
    prompts: Annotated[Path | None, Option(help="A local prompt file.")] = None,
    limit: Annotated[int | None, Option(min=1, help="How many prompts. Default: all.")] = None,
    concurrency: Annotated[str, Option(help="Such as 1,8,32. Above 1 needs --engine vllm.")] = "1",
    micro: Annotated[
        bool, Option("--micro", help="Time the parts at the published shape.")
    ] = False,
    skip_long: SkipLong = False,
    as_json: AsJson = False,
) -> None:
    """Plain decoding against drafters: acceptance, speed and accuracy. Run it again to resume."""
    from dflash2 import atomic
    from tracing.analysis.bench import arm_figures, left_out
    from tracing.analysis.timing import speed_caveat
    from tracing.cli.console import print_json, print_tables, progress_bar, say, tell, warn
    from tracing.figures.bench import bench_report
    from tracing.request.datasets import benchmark_requests
    from tracing.runner import bench as benchmark
    from tracing.runner.preflight import refuse_if_any
    from tracing.store.benchmarks import benchmark_file
    from tracing.store.folder import locked
    from tracing.ui.export import page

    names = list(dict.fromkeys(drafter or [resolve(given).models.drafter]))
    options, levels = resolve(given | {"drafter": names[0]}), _levels(concurrency)
    if max(levels) > 1 and options.models.engine != "vllm":
        raise UserError("The transformers engine runs one request at a time. Use --engine vllm.")
    only_micro = micro and not dataset and not prompts
    requests = [] if only_micro else benchmark_requests(dataset, prompts, limit, tell)
    label = prompts.name if prompts else dataset or "none"
    tell_once = cache(tell)  # every arm has the same notices
    with locked(out), progress_bar() as progress:
        results = benchmark.open_results(out, label, requests, options)
        # Plain decoding goes last, so that a drafter which does not fit is refused at once.
        for name in dict.fromkeys([*names, "none"]) if requests else ():
            arm = resolve(given | {"target": options.models.target, "drafter": name})
            if name == "none":
                arm = replace(arm, models=arm.models.without_drafter())
            benchmark.measure(results, requests, arm, levels, out, progress, warn, tell_once)
        if micro and not results.micro:
            benchmark.measure_micro(results, options, out, progress)
        report = bench_report(results)
        atomic.write(out / "report.html", page("benchmark", {"benchmark": report}).encode())
        results.save(benchmark_file(out))
    if as_json:
        arms = arm_figures(results).to_dict("records")
        note = speed_caveat(arm.run.engine for arm in results.arms)
        print_json(
            {
                "arms": arms,
                "micro": results.micro,
                "speed_note": note,
                "warnings": left_out(results),
            }
        )
    else:
        print_tables(report)
        say(f"\nSaved {out / benchmark.RESULTS} and report.html. The app shows them too.")
    refuse_if_any(left_out(results), skip_long)


def _levels(text: str) -> list[int]:
    if not re.fullmatch(r"[1-9]\d{0,3}(, ?[1-9]\d{0,3})*", text):
        raise UserError(f"--concurrency takes numbers such as 1,8,32, not {text!r}.")
    return sorted({int(part) for part in text.split(",")})
