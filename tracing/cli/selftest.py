"""The `selftest` command: checking this machine."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tracing.cli.shared import AsJson, Given, with_options

if TYPE_CHECKING:
    from tracing.features.selftest import Report

_UNUSED = (
    "target",
    "drafter",
    "revision",
    "drafter_revision",
    "drafter_dtype",
    "trust_remote_code",
    "allow_pickle",
    "engine",
    "server",
)


@with_options("Models", "Engine", without=_UNUSED)
def selftest(
    given: Given,
    full_size: Annotated[
        bool,
        typer.Option(
            "--full-size", help="Also run and time random models as large as the published pair."
        ),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Check that decoding and tracing work on this machine, with no download.

    It uses small random models, and exits with 1 if a check fails. --quantize applies only to
    --full-size, and --engine-arg only to vLLM.
    """
    from tracing.cli.console import print_json, progress_bar, say

    with progress_bar() as progress:
        progress("Starting PyTorch", None)
        import tracing.features.selftest  # this loads torch, so it stands under the bar

        report = tracing.features.selftest.selftest(given, full_size, progress)
    if as_json:
        print_json({"passed": report.passed} | asdict(report))
    else:
        say("\n".join(_lines(report)))
    if not report.passed:
        raise typer.Exit(1)


def _lines(report: "Report") -> Iterator[str]:
    """The report as plain lines, which survive being pasted."""
    yield "DFlash2 Lens self-test"
    yield from (f"  {name}: {value}" for name, value in report.machine.items())
    yield ""
    for check in report.checks:
        status = check.status.upper() if check.status == "failed" else check.status
        yield f"{status:<8}{check.name}\n        {check.detail}"
    if report.full_size:
        yield ""
        yield from _full_size_lines(report.full_size)
    verdict = "None failed" if report.passed else f"{report.count('failed')} FAILED"
    passed = report.count("passed")
    skipped = report.count("skipped")
    yield f"\n{verdict}. Of {len(report.checks)} checks, {passed} passed and {skipped} skipped."


def _full_size_lines(figures: dict[str, Any]) -> Iterator[str]:
    def listed(values: dict[str, float], unit: str) -> str:
        return ", ".join(f"{name} {value:,.1f} {unit}" for name, value in values.items())

    low, high = figures["tracing_cost_quartiles"]
    yield (
        "At the published widths with {layers} of {published_layers} layers, after "
        "{context_tokens} tokens (medians of {steps} steps)"
    ).format_map(figures)
    memory = {"weights": figures["weights_gb"]} | figures["memory_gb"]
    yield f"  memory: {listed(memory, 'GB')}"
    yield f"  a step: {listed(figures['step_ms'], 'ms')}"
    yield f"  by phase: {listed(figures['phase_ms'], 'ms')}"
    cost = f"{figures['tracing_cost']:.3f} (quartiles {low:.3f} to {high:.3f})"
    yield f"  a traced step's time over an untraced one's: {cost}"
    yield f"  {figures['speed_note']}"
