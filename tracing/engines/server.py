"""Calls to a server. Whatever goes wrong is one line, within the time-out."""

import json
import os
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError

from dflash2.advice import Advice, Use
from dflash2.errors import UserError, first_line
from tracing.request.models import Models


class Refused(UserError):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class Server:
    def __init__(self, models: Models) -> None:
        self.url = (models.server or "").rstrip("/").removesuffix("/v1")
        self._timeout = models.timeout
        if not self.url.startswith(("http://", "https://")):
            raise UserError(
                f"{models.server!r} is not a server's URL. It looks like http://host:8000."
            )

    def text(self, route: str, body: dict[str, Any] | None = None) -> str:
        with self._open(route, body) as response:
            return str(response.read().decode(errors="replace"))

    def json(self, route: str, body: dict[str, Any] | None = None) -> dict[str, Any]:
        text = self.text(route, body)
        try:
            return dict(json.loads(text))
        except (ValueError, TypeError):
            raise UserError(
                f"{self.url}{route} does not answer with a whole JSON object."
            ) from None

    def json_lines(self, route: str, body: dict[str, Any]) -> Iterator[Any]:
        with self._open(route, body) as response:
            yield from map(json.loads, response)

    @contextmanager
    def _open(self, route: str, body: dict[str, Any] | None) -> Iterator[Any]:
        data, reached = None if body is None else json.dumps(body).encode(), False
        try:
            headers = {"Content-Type": "application/json"}
            request = urllib.request.Request(self.url + route, data, headers)
            if key := os.environ.get("VLLM_API_KEY"):
                request.add_unredirected_header("Authorization", f"Bearer {key}")
            with urllib.request.urlopen(request, timeout=self._timeout) as response:
                reached = True
                yield response
        except HTTPError as error:
            raise Refused(_refusal(error), error.code) from None
        except (OSError, HTTPException, ValueError) as error:
            cause = getattr(error, "reason", error)
            if isinstance(cause, TimeoutError):
                raise UserError(
                    Advice(
                        f"{self.url} sent nothing for {self._timeout:g} seconds, so it timed out. "
                        "Check the server, or raise ",
                        Use("timeout"),
                        ".",
                    )
                ) from None
            if reached or isinstance(error, HTTPException | ConnectionResetError):
                raise UserError(
                    f"The connection to the server broke: {first_line(error)}."
                ) from None
            raise UserError(
                f"{self.url} cannot be reached ({cause}). Check that it is running."
            ) from None


def _refusal(error: HTTPError) -> str:
    if error.code in (401, 403):
        return "The server refused the API key. Put the right one in VLLM_API_KEY."
    try:
        said = json.load(error)
        said = said.get("error", said)
        return " ".join(str(said["message"] if isinstance(said, dict) else said).split())[:400]
    except (OSError, HTTPException, ValueError, KeyError, AttributeError):
        return f"The server answered {error.code} {error.reason}. See its log."
