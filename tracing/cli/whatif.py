from typing import Annotated

import typer

import tracing
from tracing.analysis import whatif as estimates
from tracing.analysis.timing import speed_caveat
from tracing.cli.console import print_frame, print_json, print_tables, progress_bar, records, say
from tracing.cli.shared import AsJson, Given, Traces, with_options
from tracing.figures.whatif import whatif_report
from tracing.format.files import gather


@with_options("Models")
def whatif(
    given: Given,
    traces: Traces,
    calibrate: Annotated[
        bool, typer.Option("--calibrate", help="Time the target here, and estimate the speed.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Estimates from the recorded lattices: other paths, and a shorter block."""
    loaded = gather(traces)
    if calibrate:
        with progress_bar() as progress:
            loaded = tracing.calibrate(loaded, progress=progress, **given)
    if as_json:
        frames = {name: records(frame) for name, frame in estimates.whatif(loaded).items()}
        run = loaded[0].run
        note = speed_caveat([run.engine]) if run.verify_seconds else ""
        print_json({"engine": run.engine, "device": run.device, "speed_note": note} | frames)
        return
    print_tables(whatif_report(loaded))
    blocks = estimates.blocks(loaded)
    if blocks.empty:
        say("Nothing was drafted. What-if needs a trace made with a drafter.")
    elif "speed-up" not in blocks:
        print_frame(
            "A shorter block", blocks, "An estimate. Add --calibrate for the speed it means."
        )
