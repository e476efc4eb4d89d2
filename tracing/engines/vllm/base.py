"""What the offline engine and the server's client have in common."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from typing import Any

from dflash2.advice import Advice, Drop
from dflash2.errors import UserError
from dflash2.settings import Settings
from dflash2.stop_strings import StopStrings
from tracing.engines.chat import Chat
from tracing.engines.interface import Advance, ReplayedStep
from tracing.engines.provenance import sampling_of
from tracing.engines.vllm import protocol
from tracing.engines.vllm.assembly import assemble
from tracing.format.trace import Prompt, Run

Reports = Generator[dict[str, Any], None, None]


class VllmEngine:
    """An `Engine` that makes its steps from the reports which a subclass gets from vLLM."""

    chat: Chat
    _run: Run
    context: int
    broken = False  # its engine has died

    def describe(self, settings: Settings) -> Run:
        protocol.check_fixed_choices(self._run, settings)
        protocol.sampling_arguments(settings)  # raises an error for an option that vLLM lacks
        protocol.refuse(self.unsupported(settings))
        request_fields = {"sampling": sampling_of(settings), "seed": settings.seed}
        return self._run.model_copy(update=request_fields, deep=True)

    def unsupported(self, settings: Settings) -> dict[str, str]:
        return protocol.unsupported(self._run, settings)

    def run(self, prompt: Prompt, settings: Settings) -> Generator[Advance, None, None]:
        self._room(prompt)  # raises an error if there is none
        with closing(self._reports(prompt, settings)) as reports:
            trimmed = _cut_at_stop(reports, StopStrings(settings.stop, self.chat.spelling))
            yield from assemble(self.describe(settings), prompt.token_ids, trimmed)

    def replay(
        self,
        text: Sequence[int],
        start: int,
        anchors: Sequence[int] | None,
        settings: Settings,
        with_target: bool = False,
    ) -> Iterator[ReplayedStep]:
        raise UserError(
            Advice(
                "vLLM cannot replay, since it cannot be made to draft along a given text. ",
                Drop("engine", "server"),
                ": the transformers engine replays vLLM's traces too.",
            )
        )

    def _reports(self, prompt: Prompt, settings: Settings) -> Reports:
        """Start a traced request, and yield its reports for `assemble`."""
        raise NotImplementedError

    def _room(self, prompt: Prompt) -> int:
        """The tokens of context that the prompt leaves for an answer. It must leave some."""
        if len(prompt.token_ids) >= self.context:
            raise UserError(
                f"The prompt has {len(prompt.token_ids):,} tokens, but vLLM's context limit is "
                f"{self.context:,}, answer included. Shorten the prompt, or give vLLM "
                "a larger max_model_len and the memory for it."
            )
        return self.context - len(prompt.token_ids)


def _cut_at_stop(reports: Reports, strings: StopStrings) -> Iterator[dict[str, Any]]:
    """The reports, with no tokens after the one that completes a stop string.

    Older versions of vLLM keep the rest of the step in which a stop string ends.
    """
    for report in reports:
        if report.get("finish") is None:
            strings.end(report.get("tokens", ()))  # only so that it knows the text so far
        elif end := strings.end(report["tokens"]):
            report = report | {"tokens": report["tokens"][:end], "finish": "stop"}
        yield report
