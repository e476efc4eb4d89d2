"""The client of a running vLLM server. It needs the target's tokenizer, and no vLLM."""

import json
import os
import urllib.request
from collections.abc import Sequence
from dataclasses import asdict
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError

from dflash2.errors import UserError, first_line
from dflash2.loading import load_tokenizer, target_files
from dflash2.settings import SETTINGS, Settings
from tracing.bundled.published import DEMO_TARGET
from tracing.engines.chat import Chat
from tracing.engines.downloads import download
from tracing.engines.interface import Completion, Progress
from tracing.engines.vllm import protocol
from tracing.engines.vllm.base import Reports, VllmEngine
from tracing.format.trace import Prompt, Run
from tracing.request.models import Models

_TIMEOUT_SECONDS = 600
# A server that lists no options knows these, and would drop any other without a word.
_FIRST_OPTIONS = (
    *("temperature", "top_p", "top_k", "seed", "max_new_tokens"),
    *("block_size", "selector", "draft_sampling"),
)


class ServerEngine(VllmEngine):
    def __init__(self, models: Models, progress: Progress) -> None:
        self._server = (models.server or "").rstrip("/").removesuffix("/v1")
        if not self._server.startswith(("http://", "https://")):
            raise UserError(
                f"{models.server!r} is not a server's URL. It looks like http://host:8000."
            )
        if models.overrides or models.engine_args:
            raise UserError("A running server keeps its own settings. Drop --set and --engine-arg.")
        progress("Asking the server", None)
        self._ask_server()
        # The server's folder may not exist here; then --target says where the tokenizer is.
        name, revision = models.target, models.revision
        if name == DEMO_TARGET:
            name, revision = self._run.target.name, self._run.target.revision
        try:
            folder = download(name, revision, target_files(False), progress)
        except UserError as error:
            raise UserError(f"{error} Name the server's tokenizer with --target.") from None
        self.chat = Chat(load_tokenizer(folder))

    def describe(self, settings: Settings) -> Run:
        self._ask_server()  # it may have been restarted with another drafter
        protocol.check_drafting(self._run, settings)
        self._sent(settings)
        return super().describe(settings)

    def answer(
        self, prompts: Sequence[Prompt], settings: Sequence[Settings], concurrency: int
    ) -> list[Completion]:
        raise UserError(
            "A benchmark starts vLLM once for each drafter. Use --engine vllm, not --server."
        )

    def close(self) -> None:
        """The server's models are not ours to free."""

    def _ask_server(self) -> None:
        with self._open(None) as response:
            try:
                described = json.load(response)
                self._run, self.context = (
                    Run.model_validate(described["run"]),
                    int(described["context"]),
                )
                self._options = set(described.get("options", _FIRST_OPTIONS))
            except (ValueError, KeyError, TypeError):
                raise UserError(
                    f"{self._server} does not answer as a traced vLLM server does."
                ) from None

    def _sent(self, settings: Settings) -> dict[str, Any]:
        """The settings that the server knows. Any other must have its default."""
        for name in sorted(SETTINGS.keys() - self._options):
            if getattr(settings, name) != SETTINGS[name].default:
                raise UserError(
                    f"The server does not know the option {name}. "
                    "Drop it, or upgrade DFlash2 Lens on the server."
                )
        return {name: x for name, x in asdict(settings).items() if name in self._options}

    def _reports(self, prompt: Prompt, settings: Settings) -> Reports:
        body = {"token_ids": prompt.token_ids, "settings": self._sent(settings)}
        with self._open(body) as response:
            try:
                yield from map(json.loads, response)
            except (OSError, HTTPException, ValueError) as error:
                raise UserError(
                    f"The connection to the server broke: {first_line(error)}."
                ) from None

    def _open(self, body: dict[str, Any] | None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(
            self._server + protocol.ROUTE, data, {"Content-Type": "application/json"}
        )
        if key := os.environ.get("VLLM_API_KEY"):
            request.add_unredirected_header("Authorization", f"Bearer {key}")
        try:
            return urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS)
        except HTTPError as error:
            raise UserError(_refusal(error)) from None
        except (OSError, HTTPException, ValueError) as error:
            cause = getattr(error, "reason", error)
            raise UserError(
                f"{self._server} cannot be reached ({cause}). Check that it is running."
            ) from None


def _refusal(error: HTTPError) -> str:
    if error.code in (401, 403):
        return "The server refused the API key. Put the right one in VLLM_API_KEY."
    if error.code == 404:
        return (
            "The server has no tracing route. Start it with --worker-extension-cls "
            f"{protocol.WORKER_EXTENSION} --middleware {protocol.MIDDLEWARE}"
        )
    try:
        return str(json.load(error)["error"])[:400]
    except (ValueError, KeyError, TypeError):
        return f"The server answered {error.code} {error.reason}. See its log."
