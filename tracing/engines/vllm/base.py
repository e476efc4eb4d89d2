"""What the offline engine and the server's client have in common."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from typing import Any

from dflash2.advice import Advice, Drop
from dflash2.errors import UserError
from dflash2.settings import Settings
from dflash2.stop_strings import StopStrings
from tracing.engines.chat import Chat
from tracing.engines.interface import Advance
from tracing.engines.provenance import sampling_of
from tracing.engines.vllm import protocol
from tracing.engines.vllm.assembly import assemble
from tracing.format.trace import Prompt, Run, Step

Reports = Generator[dict[str, Any], None, None]


class VllmEngine:
    chat: Chat
    _run: Run
    context: int
    broken = False  # its engine has died

    def describe(self, settings: Settings) -> Run:
        protocol.check_fixed_choices(self._run, settings)
        protocol.sampling_arguments(settings)
        for reason in self.unsupported(settings).values():
            raise UserError(f"{reason}. Drop that option, or use the transformers engine.")
        own = {"sampling": sampling_of(settings), "seed": settings.seed}
        return self._run.model_copy(update=own, deep=True)

    def unsupported(self, settings: Settings) -> dict[str, str]:
        return protocol.unsupported(self._run, settings)

    def run(self, prompt: Prompt, settings: Settings) -> Generator[Advance, None, None]:
        self._room(prompt)
        with closing(self._reports(prompt, settings)) as reports:
            cut = _cut(reports, StopStrings(settings.stop, self.chat.spelling))
            yield from assemble(self.describe(settings), prompt.token_ids, cut)

    def replay(
        self,
        text: Sequence[int],
        start: int,
        anchors: Sequence[int] | None,
        settings: Settings,
        with_target: bool = False,
    ) -> Iterator[Step]:
        raise UserError(
            Advice(
                "vLLM cannot be made to draft at given anchors. ",
                Drop("engine", "server"),
                ": the PyTorch engine replays vLLM's traces too.",
            )
        )

    def _reports(self, prompt: Prompt, settings: Settings) -> Reports:
        raise NotImplementedError

    def _room(self, prompt: Prompt) -> int:
        if len(prompt.token_ids) >= self.context:
            raise UserError(
                f"The prompt has {len(prompt.token_ids):,} tokens, but vLLM's context limit is "
                f"{self.context:,}, answer included. Shorten the prompt, or give vLLM "
                "a larger max_model_len and the memory for it."
            )
        return self.context - len(prompt.token_ids)


def _cut(reports: Reports, strings: StopStrings) -> Iterator[dict[str, Any]]:
    """Older versions of vLLM keep the rest of the step in which a stop string ends."""
    for report in reports:
        if report.get("finish") is None:
            strings.end(report.get("tokens", ()))
        elif end := strings.end(report["tokens"]):
            report = report | {"tokens": report["tokens"][:end], "finish": "stop"}
        yield report
