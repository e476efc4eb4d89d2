"""The `examples` command: recording the bundled examples and the bundled workload again."""

import platform
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any

import typer

import tracing

if TYPE_CHECKING:
    from tracing.bundled.gallery import Example
    from tracing.bundled.workload import WorkloadRun
    from tracing.engines.interface import Progress

_INTERRUPTED = 130  # the exit status after Ctrl-C


def examples(
    out: Annotated[Path, typer.Option(help="The folder to write them in.")],
    lattices_only: Annotated[
        bool, typer.Option("--lattices-only", help="Keep the folder's traces as they are.")
    ] = False,
) -> None:
    """Record the example traces and the example workload again, with their lattices."""
    from tracing.bundled import workload
    from tracing.bundled.gallery import EXAMPLES, WITH_LATTICES
    from tracing.cli.console import progress_bar, say
    from tracing.features.whatif import save_lattices

    with progress_bar() as progress:
        tracing.record(EXAMPLES[0].prompt, max_new_tokens=16, progress=progress)  # warms up
        if not lattices_only:
            for index, example in enumerate(EXAMPLES):
                progress(example.title, index / len(EXAMPLES))
                _record(example).save(out / example.path.name)
            for run in workload.WORKLOAD:
                record_workload(run, out / workload.FOLDER / run.name, progress)
        files = [out / example.path.name for example in EXAMPLES if example.name in WITH_LATTICES]
        save_lattices(files, out, progress)
        save_workload_lattices(out / workload.FOLDER, progress)
    say(f"Saved {len(EXAMPLES)} example traces and the example workload in {out}.")


def _record(example: "Example") -> "tracing.Trace":
    from tracing.bundled.gallery import WITH_INSIDES

    options: dict[str, Any] = {"max_new_tokens": 128} | example.options
    trace = tracing.record(example.prompt, **options)
    if trace.status != "complete":
        raise typer.Exit(_INTERRUPTED)
    return tracing.inside(trace) if example.name in WITH_INSIDES else trace


def record_workload(run: "WorkloadRun", folder: Path, progress: "Progress") -> None:
    """Answer the workload's prompts with one drafter, and time its steps on this machine."""
    from tracing.bundled import workload
    from tracing.engines.listener import Listener
    from tracing.features.record import Destination, record_set
    from tracing.request.entries import request_from
    from tracing.request.options import resolve
    from tracing.runs.folder import HEADER

    requests = [request_from(entry, "A prompt") for entry in workload.tagged_prompts()]
    options = resolve({"drafter": run.drafter, "max_new_tokens": workload.MAX_NEW_TOKENS})
    with TemporaryDirectory() as unzipped:
        destination = Destination(Path(unzipped), run.title)
        saved = record_set(requests, options, destination, Listener(progress=progress))
        saved.raise_unless_whole(skip_long=False)
        for path in saved.paths:
            tracing.load(path).save(folder / f"{path.name}.gz")
        shutil.copyfile(destination.folder / HEADER, folder / HEADER)
    measure_workload_costs(folder, progress)


def measure_workload_costs(folder: Path, progress: "Progress") -> None:
    """Time a run's steps here, and write the costs and the machine into its header."""
    import torch

    from dflash2.english import counted
    from tracing.bundled import workload
    from tracing.features.whatif import measure_costs
    from tracing.runs.folder import add_to_header
    from tracing.runs.tables.trace_set import open_set

    traces = open_set(folder)
    costs = measure_costs(traces, workload.WIDEST_TIMED, {}, progress)
    device = traces.headers[0].run.device
    if device == "cpu":
        machine = f"{counted(torch.get_num_threads(), 'thread')} of an {platform.machine()} CPU"
    else:
        machine = f"the device {device}"
    add_to_header(folder, {"costs": str(costs), "costs_measured_on": machine})


def save_workload_lattices(folder: Path, progress: "Progress") -> None:
    """Draft the lattices of those of the workload's runs that the folder holds."""
    from tracing.bundled.workload import WORKLOAD
    from tracing.features.whatif.lattices import shipped_name
    from tracing.features.whatif.shipping import save_set_lattices
    from tracing.runs.tables.trace_set import open_set

    for old in folder.glob(shipped_name("*")):
        old.unlink()
    for run in WORKLOAD:
        if (folder / run.name).is_dir():
            save_set_lattices(open_set(folder / run.name), folder, progress)
