"""A server's speeds by load, in one form for every engine and file."""

from typing import Literal

from pydantic import BaseModel

# What a speed is of. Speeds of different measures are never pooled or compared.
Measure = Literal[
    "server",  # all of a server's tokens, in intervals in which it only decoded
    "server with prefill",  # the same, in intervals in which it also read prompts
    "request",  # one request's tokens, after its first
    "benchmark",  # all of a benchmark's tokens, from its first request to its last answer
    "benchmark request",  # one request's tokens after its first, as the benchmark's client saw
]
_EXACT_LOADS = 8  # requests
_BANDS_A_DOUBLING = 4


class Speed(BaseModel):
    """The tokens a second of one measure at one load."""

    measure: Measure
    """What it is the speed of: a server, a request or a benchmark."""
    tokens_per_second: float
    """The speed."""
    running: float | None = None
    """Requests at once, on average. None if the file does not say."""
    request_rate: float | None = None
    """Requests a second, in a benchmark that paces them."""
    samples: int = 1
    """How many periods, requests or benchmarks it is the mean of."""
    variance: float | None = None
    """The variance of that mean. None with one sample."""
    prompt_share: float | None = None
    """Prompt tokens for each generated one, if the prefill is timed too."""
    answer_tokens: float | None = None
    """The tokens of an answer, in a benchmark."""

    def load(self) -> tuple[Measure, int | None, float | None]:
        """Return what the speeds that may be pooled or compared have in common."""
        if self.running is None:
            return self.measure, None, self.request_rate
        running = round(self.running)
        if not self.measure.startswith("benchmark"):
            running = band_of(running)
        return self.measure, running, self.request_rate


class Speeds(BaseModel):
    """All the speeds in one file."""

    engine: str
    """The engine that wrote the file."""
    form: Literal["log", "metrics", "responses", "benchmark"]
    """What the file is."""
    by_load: list[Speed]
    """A speed for each measure and load. Empty if no period was steady enough."""
    models: list[str] = []
    """The models that the file names."""
    shows_drafter: bool = False
    """Whether the file gives a sign of a drafter, even if it counts no drafts."""
    starts: int = 1
    """How many starts of one server, or of several, gave speeds."""
    notes: list[str] = []
    """What the file does not tell, and what was left out."""


def band_of(running: int) -> int:
    """The highest load of the band that a load lies in: 1 to 8 alone, then 10, 12, 14, 16, 20..."""
    if running <= _EXACT_LOADS:
        return running
    doubling_start = 1 << ((running - 1).bit_length() - 1)
    width = doubling_start // _BANDS_A_DOUBLING
    return -(-running // width) * width
