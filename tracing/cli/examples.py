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
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="The folder to write them in.")],
    lattices_only: Annotated[
        bool, typer.Option("--lattices-only", help="Keep the folder's traces as they are.")
    ] = False,
) -> None:
    """Record the example traces and the example workload again, with their lattices."""
    from tracing.bundled import convolution, workload
    from tracing.bundled.gallery import EXAMPLES, WITH_LATTICES
    from tracing.bundled.lesson_answer import LESSON_ANSWER
    from tracing.cli.console import progress_bar, say
    from tracing.features.lesson.convolution_recording import save_convolution_steps
    from tracing.features.whatif.shipping import save_example_lattices, save_workload_lattices

    workload_out = out / workload.FOLDER
    with progress_bar() as progress:
        tracing.record(EXAMPLES[0].prompt, max_new_tokens=16, progress=progress)  # warms up
        if not lattices_only:
            for index, example in enumerate(EXAMPLES):
                progress(example.title, index / len(EXAMPLES))
                trace = _record(example)
                trace.save(out / example.path.name)
                if example.name == convolution.EXAMPLE:
                    save_convolution_steps(trace, out, progress)
            tracing.inside(_record(LESSON_ANSWER)).save(out / LESSON_ANSWER.path.name)
            for run in workload.WORKLOAD:
                _record_workload(run, workload_out / run.name, progress)
        files = [out / example.path.name for example in EXAMPLES if example.name in WITH_LATTICES]
        save_example_lattices(files, out, progress)
        # With --lattices-only, the folder may be from a release that had no workload.
        folders = [workload_out / run.name for run in workload.WORKLOAD]
        save_workload_lattices(list(filter(Path.is_dir, folders)), workload_out, progress)
    say(f"Saved the examples and their lattices in {out}.")


def _record(example: "Example") -> "tracing.Trace":
    from tracing.bundled.gallery import WITH_INSIDES

    options: dict[str, Any] = {"max_new_tokens": 128} | example.options
    trace = tracing.record(example.prompt, **options)
    if trace.status != "complete":
        raise typer.Exit(_INTERRUPTED)
    return tracing.inside(trace) if example.name in WITH_INSIDES else trace


def _record_workload(run: "WorkloadRun", folder: Path, progress: "Progress") -> None:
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
    _measure_costs(folder, progress)


def _measure_costs(folder: Path, progress: "Progress") -> None:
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
