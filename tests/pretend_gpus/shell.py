"""Running a job on a machine, with a record of what it printed, loaded and raised."""

import io
import json
import sys
from contextlib import ExitStack, chdir, redirect_stderr, redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path
from unittest import mock

import pytest

import tracing
from dflash2.loading.target_loader import TargetLoader
from tracing.cli.main import main
from tracing.engines.model_cache import ModelCache


class CommandFailed(Exception):
    def __init__(self, status, text):
        super().__init__(f"exit status {status}: {text}")
        self.status = status


@dataclass
class Shell:
    """What a job works with, and what it has done. Calling it runs a command in this process."""

    zoo: Path
    inputs: Path  # prompts, logs, and traces that the CPU recorded
    folder: Path  # the current folder, where results go
    cards: list = field(default_factory=list)
    commands: set = field(default_factory=set)
    printed: list = field(default_factory=list)  # by each command that was given --json
    borrowers: set = field(default_factory=set)  # the modules that asked for an engine
    loads: list = field(default_factory=list)  # of each language model, its layers' devices
    error: Exception | None = None  # that ended the job

    def __call__(self, *words):
        self.commands.add(words[0])
        out = io.StringIO()
        err = io.StringIO()
        with redirect_stdout(out), redirect_stderr(err), pytest.raises(SystemExit) as ended:
            main([str(word) for word in words])
        if ended.value.code:
            raise CommandFailed(ended.value.code, err.getvalue() + out.getvalue())
        if "--json" in words:
            self.printed.append(json.loads(out.getvalue()))

    def models(self, target="dense", drafter="dflash2"):
        """The flags for a pair from the zoo, or for a drafter that needs no weights."""
        source = self.zoo / drafter
        return ["--target", self.zoo / target, "--drafter", source if source.exists() else drafter]

    def run(self, job, machine):
        """Run a job, with no model loaded before or after. An error is kept, and not raised."""
        self.folder.mkdir(exist_ok=True)
        tracing.free_models()
        with ExitStack() as stack:
            monkeypatch = stack.enter_context(pytest.MonkeyPatch.context())
            monkeypatch.setenv("DFLASH2_LENS_HOME", f"{self.folder}-home")
            monkeypatch.setenv("DFLASH2_LENS_CACHE", f"{self.folder}-cache")
            stack.enter_context(chdir(self.folder))
            self.cards = stack.enter_context(machine(self.zoo))
            stack.enter_context(self._noting_loads())
            stack.enter_context(self._noting_borrowers("engine"))
            stack.enter_context(self._noting_borrowers("pytorch"))
            stack.callback(tracing.free_models)
            try:
                job(self)
            except Exception as error:
                self.error = error
        return self

    def _noting_loads(self):
        load = TargetLoader.load

        def load_and_note(*args, **kwargs):
            devices = set()
            self.loads.append(devices)  # first, so that a load that fails is noted too
            target = load(*args, **kwargs)
            for name, weight in target.model.named_parameters():
                if ".layers." in name:
                    devices.add(str(weight.device))
            return target

        return mock.patch.object(TargetLoader, "load", load_and_note)

    def _noting_borrowers(self, method):
        lend = getattr(ModelCache, method)

        def note_and_lend(*args, **kwargs):
            self.borrowers.add(sys._getframe(1).f_globals["__name__"])
            return lend(*args, **kwargs)

        return mock.patch.object(ModelCache, method, note_and_lend)
