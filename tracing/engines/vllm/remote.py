"""The client of a running vLLM server. It needs the target's tokenizer, and no vLLM."""

from collections.abc import Sequence
from dataclasses import asdict

from dflash2.advice import Advice, Drop, Use
from dflash2.errors import UserError
from dflash2.loading.target_loader import load_tokenizer, target_files
from dflash2.settings import SAMPLING, SETTINGS, Settings
from tracing.bundled.published import DEMO_TARGET
from tracing.engines.chat import Chat
from tracing.engines.downloads import download
from tracing.engines.interface import Completion, Progress
from tracing.engines.server import Refused, Server
from tracing.engines.vllm import protocol
from tracing.engines.vllm.base import Reports, VllmEngine
from tracing.format.trace import Prompt, Run
from tracing.request.models import Models

# A server that lists no options knows these, and would drop any other without a word.
_FIRST_OPTIONS = (
    "temperature",
    "top_p",
    "top_k",
    "seed",
    "max_new_tokens",
    "block_size",
    "selector",
    "draft_sampling",
)


class ServerEngine(VllmEngine):
    """An engine that sends its prompts to a server's tracing route."""

    def __init__(self, models: Models, progress: Progress) -> None:
        self._server = Server(models)
        if models.overrides or models.engine_args:
            raise UserError(
                Advice(
                    "A running server keeps its own settings. ",
                    Drop("overrides", "engine_args"),
                    ".",
                )
            )
        progress("Asking the server", None)
        self._ask_server()
        # The server's folder may not exist here; then --target says where the tokenizer is.
        name = models.target
        revision = models.revision
        if name == DEMO_TARGET:  # the default, so the user named none
            name = self._run.target.name
            revision = self._run.target.revision
        try:
            folder = download(name, revision, target_files(False), progress)
        except UserError as error:
            raise UserError(
                Advice(error.message, " Name the server's tokenizer with ", Use("target"), ".")
            ) from None
        self.chat = Chat(load_tokenizer(folder))

    def describe(self, settings: Settings) -> Run:
        self._ask_server()  # it may have been restarted with another drafter
        protocol.check_drafting(self._run, settings)
        protocol.check_q_is_known(self._run, settings)
        self._check_known(settings)
        return super().describe(settings)

    def answer(
        self, prompts: Sequence[Prompt], settings: Sequence[Settings], concurrency: int
    ) -> list[Completion]:
        raise UserError(
            "A benchmark starts vLLM once for each drafter. Use --engine vllm, not --server."
        )

    def close(self) -> None:
        """The server's models are not ours to free."""

    def unsupported(self, settings: Settings) -> dict[str, str]:
        reasons = super().unsupported(settings)
        for name in SAMPLING.keys() - self._options:
            if name in _changed(settings):
                reasons[name] = (
                    f"The server does not know the option {name}, "
                    "until DFlash2 Lens is upgraded there"
                )
        return reasons

    def _ask_server(self) -> None:
        """Learn what the server runs, its context limit and the options that it knows."""
        try:
            described = self._server.json(protocol.ROUTE)
        except Refused as refusal:
            if refusal.status == 404:
                raise UserError(protocol.NO_ROUTE) from None
            raise
        try:
            self._run = Run.model_validate(described["run"])
            self.context = int(described["context"])
            self._options = set(described.get("options", _FIRST_OPTIONS))
        except (ValueError, KeyError, TypeError):
            raise UserError(
                f"{self._server.url} does not answer as a traced vLLM server does."
            ) from None

    def _check_known(self, settings: Settings) -> None:
        """Refuse an option that the server does not know, unless it has its default."""
        if unknown := _changed(settings) - self._options:
            raise UserError(
                Advice(
                    "The server does not know the option ",
                    Use(min(unknown)),
                    ". Drop it, or upgrade DFlash2 Lens on the server.",
                )
            )

    def _reports(self, prompt: Prompt, settings: Settings) -> Reports:
        self._check_known(settings)
        known = {name: value for name, value in asdict(settings).items() if name in self._options}
        body = {"token_ids": prompt.token_ids, "settings": known}
        yield from self._server.json_lines(protocol.ROUTE, body)


def _changed(settings: Settings) -> set[str]:
    """The names of the settings that are not at their defaults."""
    return {name for name, option in SETTINGS.items() if getattr(settings, name) != option.default}
