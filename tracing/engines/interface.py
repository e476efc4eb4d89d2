"""What an engine is given, and what it must do."""

from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Protocol

from dflash2.errors import UserError
from dflash2.settings import Settings
from tracing.format.assets import asset
from tracing.format.published import BUNDLED_DRAFTERS, DEMO_TARGET
from tracing.format.trace import Prompt, Run, Step

if TYPE_CHECKING:
    from tracing.engines.chat import Chat

Progress = Callable[[str, float | None], None]  # what is going on, and the share of it done


def silent(text: str, share: float | None) -> None:
    """The progress report of a caller that wants none."""


@dataclass(frozen=True, kw_only=True)
class Models:
    """Which models to run, and on what."""

    target: str = DEMO_TARGET
    drafter: str = "demo"
    revision: str | None = None
    drafter_revision: str | None = None
    device: str = "auto"
    dtype: str = "auto"
    drafter_dtype: str | None = None
    trust_remote_code: bool = False
    allow_pickle: bool = False
    hub_kernels: bool = False
    overrides: dict[str, Any] = field(default_factory=dict)
    engine: str = "transformers"
    engine_args: dict[str, Any] = field(default_factory=dict)
    server: str | None = None

    def without_drafter(self) -> "Models":
        """The same target, for plain decoding."""
        return replace(self, drafter="none", drafter_revision=None, overrides={})

    @property
    def drafter_source(self) -> str | None:
        """The drafter as a folder or hub id; None for plain decoding."""
        if self.drafter in BUNDLED_DRAFTERS:
            return str(asset("drafters", BUNDLED_DRAFTERS[self.drafter]))
        return None if self.drafter.lower() == "none" else self.drafter


@dataclass(frozen=True)
class Advance:
    """One piece of news from a run."""

    first: int | None = None  # the prefill's token
    step: Step | None = None
    finish_reason: str | None = None
    run: dict[str, Any] = field(default_factory=dict)  # fields of `Run` that are known only now


class TracingLost(UserError):
    """The engine finished the answer, but stopped recording it. `rest` is the untraced end."""

    def __init__(self, message: str, rest: list[int]) -> None:
        super().__init__(message)
        self.rest = rest


@dataclass(frozen=True)
class Answer:
    """An untraced answer."""

    token_ids: list[int]
    steps: int


class Engine(Protocol):
    @property
    def chat(self) -> "Chat": ...

    def describe(self, settings: Settings) -> Run:
        """How a run with these settings would be made."""

    def run(self, prompt: Prompt, settings: Settings) -> Generator[Advance, None, None]:
        """Answer a prompt, traced. Closing the generator stops the run."""

    def redraft(
        self, text: Sequence[int], start: int, anchors: Sequence[int] | None, settings: Settings
    ) -> Iterator[Step]:
        """Draft on a known text whose output begins at `start`.

        With no anchors, each step's accept point gives the next, as in a greedy run.
        """

    def answer(
        self, prompts: Sequence[Prompt], settings: Sequence[Settings], concurrency: int
    ) -> list[Answer]:
        """Answer prompts with tracing off, at most `concurrency` at a time."""

    def close(self) -> None:
        """Free the models."""
