"""What a person does in `app.demo`. The page's calls are private, so only this file names them."""

import runpy
from contextlib import contextmanager
from pathlib import Path

from tests.released.commands import PAIR
from tests.released.releases import ROOT
from tests.servers import free_port
from tests.visitor import Visitor

# The files that a person may choose, each with the call that starts its job.
FILE_JOBS = {"prompts.txt": "run_file", "tagged.jsonl": "run_file", "served.jsonl": "replay_file"}


@contextmanager
def open_page():
    """Launch a fresh `app.demo` in this process, and yield its page."""
    demo = runpy.run_path(str(ROOT / "app.py"))["demo"]
    port = free_port()
    demo.launch(server_name="127.0.0.1", server_port=port, prevent_thread_lock=True, quiet=True)
    try:
        yield Page(Visitor(f"http://127.0.0.1:{port}"))
    finally:
        demo.close(verbose=False)


class Page:
    def __init__(self, visitor):
        self._visitor = visitor

    def ask(self, prompt):
        self._visitor.run(prompt, **PAIR)
        return self._finished_job()

    def run_file(self, name):
        """Run or replay a file on the tiny pair, and return the job once it has ended."""
        typed = {option: str(value) for option, value in PAIR.items()}
        settings = self._visitor.form["defaults"] | typed
        self.open_file(name)
        self._visitor.call(FILE_JOBS[name], name=name, settings=settings)
        return self._finished_job()

    def stop(self):
        self._visitor.call("stop", id=self._visitor.call("job")["id"])

    def open_file(self, name):
        """Open a trace or an engine's counters, and return the page's new address."""
        return self._visitor.call("open_files", paths=[self._upload(name)])

    def library(self):
        """Return what Runs lists under `saved`, `benchmarks` and `counters`."""
        return self._visitor.call("runs")

    def steps_shown(self, run_id, number):
        """Return how many steps the page shows of one trace of a run."""
        return self._visitor.call("trace", scope=f"{run_id}:{number}")["head"]["steps"]

    def counters(self, name):
        return self._visitor.call("counters", name=name)

    def benchmark(self, name):
        return self._visitor.call("benchmark", name=name)

    def _upload(self, name):
        return self._visitor.upload(Path(name).name, Path(name).read_bytes())

    def _finished_job(self):
        job = self._visitor.call("job")
        while job["busy"]:
            job = self._visitor.call("job", wait=True)
        return job
