"""The page's calls, made in this process with no browser and no server."""

import json
import os
import secrets
import shutil
from pathlib import Path

from tracing.ui.app import answer_call
from tracing.ui.site import Site
from tracing.ui.workspace import People


class Refused(Exception):
    """The app answered with an error, or its job failed."""


class Page:
    """One person's page. Uploads need GRADIO_TEMP_DIR, which the `page` fixture sets."""

    def __init__(self, **site):
        self.workspace = People(Site(**site)).workspace("a sign-in")
        form = self.call("site")["form"]
        self.settings = form["defaults"] if form else None  # an app that only views has no form

    def call(self, call_name, /, **arguments):
        answer = json.loads(answer_call(self.workspace, call_name, arguments))
        if "error" in answer:
            raise Refused(answer["error"])
        return answer.get("value")

    def job(self, call_name, /, **arguments):
        """Starts a job, and gives its state once it has ended well."""
        self.call(call_name, **arguments)
        self.workspace.job.ended.result(timeout=300)
        state = self.call("job")
        if state["failed"]:
            raise Refused(state["text"])
        return state

    def upload(self, path):
        copy = Path(os.environ["GRADIO_TEMP_DIR"], secrets.token_hex(4), path.name)
        copy.parent.mkdir(parents=True)
        return str(shutil.copy(path, copy))

    def open(self, *paths):
        """Uploads some traces, and gives the id of their run."""
        return self.call("open_files", paths=list(map(self.upload, paths)))["run"]

    def run_file(self, path, call_name="run_file"):
        """Runs or replays a prompt file, and gives the id of its run."""
        self.call("open_files", paths=[self.upload(path)])
        return self.job(call_name, name=path.name, settings=self.settings)["address"]["run"]

    def listed(self, run_id):
        """The run's row in Runs."""
        runs = self.call("runs")
        return next(run for run in runs["saved"] + runs["given"] if run["id"] == run_id)
