from typing import Annotated

import typer

from tracing.cli.shared import AsJson, Given, Traces, with_options
from tracing.request.options import options_from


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
    from tracing.analysis import whatif as estimates
    from tracing.analysis.pooling import set_warnings
    from tracing.analysis.timing import speed_caveat
    from tracing.cli.console import (
        print_frame,
        print_json,
        print_tables,
        progress_bar,
        read_set,
        records,
        say,
    )
    from tracing.figures.whatif import whatif_report
    from tracing.runner import calibrate as calibrating

    loaded = read_set(traces)
    if calibrate:
        with progress_bar() as progress:
            options = options_from(loaded.load(0), given)
            loaded = loaded.calibrated(calibrating.calibrate(loaded, options, progress))
    if as_json:
        frames = {name: records(frame) for name, frame in estimates.whatif(loaded).items()}
        run = loaded.headers[0].run
        note = speed_caveat([run.engine]) if run.verify_seconds else ""
        about = {"engine": run.engine, "device": run.device, "speed_note": note}
        print_json(about | frames | {"warnings": set_warnings(loaded)})
        return
    print_tables(whatif_report(loaded))
    blocks = estimates.blocks(loaded)
    if blocks.empty:
        say("Nothing was drafted. What-if needs a trace made with a drafter.")
    elif "speed-up" not in blocks:
        print_frame(
            "A shorter block", blocks, "An estimate. Add --calibrate for the speed it means."
        )
