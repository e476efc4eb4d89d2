"""A benchmark's results file."""

from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationError

from dflash2 import atomic
from dflash2.errors import UserError, explain
from tracing.format import disk, memory
from tracing.format.trace import Amount, Count, Part, Run

FORMAT = "dflash2-bench"
_MAX_BYTES = 256 << 20
_REQUEST_KEYS = (b'"prompt"', b'"loops"')  # a request's result begins and ends with these
_MOST_ROWS = 1000  # of arms, and of timings: a report sets each against all the others


class RequestResult(Part):
    """What one request of a benchmark gave."""

    prompt: Count
    """Its index; the turns of one conversation share it."""
    tokens: Count
    """Output tokens, the prefill's included."""
    steps: Count
    correct: bool | None = None
    """Whether the final number is the reference's, where there is one."""
    loops: bool = False


class Arm(Part):
    """One drafter, or plain decoding, at one concurrency."""

    drafter: str
    concurrency: Count
    run: Run
    prompts_done: Count = 0
    seconds: Amount = 0
    """Wall time of all its requests, prefills included, after a warm-up and with tracing off."""
    requests: list[RequestResult] = []
    outgrown: list[Count] = []
    """Prompts whose later turns were left out, since they outgrew the context."""
    phases: dict[str, Amount] = {}
    """Mean seconds of a step by phase, from a separate traced run."""
    convolution_seconds: Amount | None = None
    """The part of `backbone` that is convolutions."""


class Timing(Part):
    """One row of the micro-benchmark."""

    part: str
    variant: str
    batch: Count
    seconds: Amount | None = None
    skipped: str | None = None


class Results(Part):
    """A benchmark's results, as its file holds them."""

    format: Literal["dflash2-bench"]
    version: Literal[1]
    dataset: str
    prompts: Count
    too_long: list[Count] = []
    """Prompts that are left out of every arm, since they leave no room for an answer."""
    arms: list[Arm] = Field(default=[], max_length=_MOST_ROWS)
    micro: list[Timing] = Field(default=[], max_length=_MOST_ROWS)
    micro_device: str | None = None

    def save(self, path: Path) -> Path:
        return atomic.write(path, self.model_dump_json(indent=1).encode())


def load_results(path: Path) -> Results:
    """Open a benchmark's results. Anything wrong with the file is a one-line `UserError`."""
    text = disk.read_limited(path, _MAX_BYTES)
    memory.check(memory.json_sizes(text), memory.allowance(text, _REQUEST_KEYS), path.name)
    try:
        return Results.model_validate_json(text)
    except ValidationError as error:
        raise UserError(f"{path.name} is not a benchmark's results: {explain(error)}.") from None
