"""What an engine is given, and what it must do."""

from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

from dflash2.errors import UserError
from dflash2.settings import Settings
from tracing.format.trace import Prompt, Run, Step

if TYPE_CHECKING:
    from tracing.engines.chat import Chat

Progress = Callable[[str, float | None], object]  # what is going on, and the share of it done


def silent(text: str, share: float | None) -> None:
    """The progress report of a caller that wants none."""


@dataclass(frozen=True)
class Advance:
    """What a run has added since its last report: its first token, or one step."""

    first: int | None = None  # the prefill's token
    step: Step | None = None
    finish_reason: str | None = None
    run: dict[str, Any] = field(default_factory=dict)  # fields of `Run` that are known only now


@dataclass(frozen=True)
class ReplayedStep:
    """A step of a replay, with the steps that the drafter would itself begin within its tokens."""

    step: Step
    own_steps: list[int]  # the tokens of each


class TracingLost(UserError):
    """The engine finished the answer, but stopped recording it. `rest` is the untraced end."""

    def __init__(self, message: str, rest: list[int]) -> None:
        super().__init__(message)
        self.rest = rest


@dataclass(frozen=True)
class Completion:
    """An untraced answer."""

    token_ids: list[int]
    steps: int


class Engine(Protocol):
    """Loaded models that answer prompts: the project's PyTorch loop, or vLLM."""

    @property
    def chat(self) -> "Chat":
        """The target's tokenizer and chat template."""

    @property
    def context(self) -> int | None:
        """The most tokens that prompt and answer may have together, if there is a limit."""

    def describe(self, settings: Settings) -> Run:
        """How a run with these settings would be made."""

    def unsupported(self, settings: Settings) -> dict[str, str]:
        """The sampling options in `settings` that the engine cannot honour, with the reasons."""

    def run(self, prompt: Prompt, settings: Settings) -> Generator[Advance, None, None]:
        """Answer a prompt, traced. Closing the generator stops the run."""

    def replay(
        self,
        text: Sequence[int],
        start: int,
        anchors: Sequence[int] | None,
        settings: Settings,
        with_target: bool = False,
    ) -> Iterator[ReplayedStep]:
        """Draft on a known text whose output begins at `start`, and record the steps at `anchors`.

        The drafter's own steps, in which each accept point gives the next anchor, are counted too.
        With no anchors those are recorded, and `with_target` may ask for the target's figures.
        """

    def answer(
        self, prompts: Sequence[Prompt], settings: Sequence[Settings], concurrency: int
    ) -> list[Completion]:
        """Answer prompts with tracing off, at most `concurrency` at a time."""

    def close(self) -> None:
        """Free the models."""
