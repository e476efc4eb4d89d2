"""The jobs that advice can send its reader to. `dflash2.advice` says how mentions work."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dflash2.advice import Mention


@dataclass(frozen=True)
class Operation(Mention):
    """A job that Python, the command line and the page all offer."""

    function: str
    command: str
    control: str

    def __str__(self) -> str:
        return f"`{self.function}`"


CHECK = Operation("check", "check", "“Check it is lossless”")
COMPARE = Operation("compare", "compare", "Compare")
EXACT_WHATIF = Operation("whatif(exact=True)", "whatif --exact", "the What if view")
PROBE = Operation("doctor(probe=True)", "doctor --probe", "“Probe likely fixes”")
RECORD_FILE = Operation("record_many", "trace --prompts", "Open")
REPLAY_LOG = Operation("replay_many", "replay --prompts", "Open")
REPLAY_TRACE = Operation("replay", "replay TRACE", "Compare")
SHOW_COUNTERS = Operation("engine_counters", "show", "Open")
SHOW_SPEEDS = Operation("engine_speeds", "show", "Open")
SHOW_TRACES = Operation("summarize", "show", "Open")


@dataclass(frozen=True)
class ReplayWith(Mention):
    """A replay of the trace in question with these options changed."""

    options: dict[str, Any]
    is_fix: bool  # the page then has a button for it
    source: Path | None = None  # the trace's file or the set's folder, if it is saved

    def __str__(self) -> str:
        arguments = ", ".join(f"{name}={value!r}" for name, value in self.options.items())
        if self.source and self.source.is_dir():
            return f"`replay(trace, {arguments})`, for each trace in {self.source}"
        source = "trace" if self.source is None else repr(str(self.source))
        return f"`replay({source}, {arguments})`"
