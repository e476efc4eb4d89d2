"""Calls to a server. Whatever goes wrong is one line, within the time-out."""

import json
import os
import ssl
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import httpx

from dflash2.advice import Advice, Use
from dflash2.errors import UserError, first_line
from dflash2.options import must_be
from tracing.request.models import Models

_LONGEST_REFUSAL = 400  # characters of a server's own message
KEY_REFUSED = "The server refused the API key. Put the right one in VLLM_API_KEY."


class Refused(UserError):
    """The server answered, with an HTTP status that is not a success."""

    def __init__(self, response: httpx.Response) -> None:
        self.status = response.status_code
        self.words = _words_of(response)  # the server's own, and empty if it gave none
        self.retry_after: str = response.headers.get("Retry-After", "")
        if self.status in (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN):
            super().__init__(KEY_REFUSED)
        elif self.words:
            super().__init__(self.words)
        else:
            super().__init__(
                f"The server answered {self.status} {response.reason_phrase}. See its log."
            )


class TimedOut(UserError):
    """The server sent nothing within the time-out."""


class Broken(UserError):
    """The connection broke before the answer was whole."""


class Unreachable(UserError):
    """No connection to the server could be made."""


class Server:
    """The server that `models` names. A call with a `body` is a POST, and one without is a GET."""

    def __init__(self, models: Models) -> None:
        self.url = (models.server or "").rstrip("/").removesuffix("/v1")
        self._timeout = models.timeout
        if not self.url.startswith(("http://", "https://")):
            raise must_be("server", "a URL such as http://host:8000", models.server or "")
        # The system's certificates, which unlike httpx's own include those of a company.
        self._certificates = ssl.create_default_context()

    def text(self, route: str, body: dict[str, Any] | None = None) -> str:
        """The whole answer, as text."""
        with self._open(route, body) as response:
            return response.read().decode(errors="replace")

    def json(self, route: str, body: dict[str, Any] | None = None) -> dict[str, Any]:
        """The whole answer, which must be a JSON object."""
        text = self.text(route, body)
        try:
            return dict(json.loads(text))
        except (ValueError, TypeError):
            raise UserError(
                f"{self.url}{route} does not answer with a whole JSON object."
            ) from None

    def json_lines(self, route: str, body: dict[str, Any]) -> Generator[Any, None, None]:
        """The value on each line of the answer, as it arrives. Closing the generator hangs up."""
        with self._open(route, body) as response:
            for line in _lines(response.iter_bytes()):
                yield json.loads(line)

    @contextmanager
    def _open(self, route: str, body: dict[str, Any] | None) -> Iterator[httpx.Response]:
        """A successful response whose body is still to be read. Any failure is a `UserError`."""
        # Encoded here, since httpx's `json=` refuses a text with a lone surrogate.
        content = None if body is None else json.dumps(body).encode()
        answered = False
        try:
            with httpx.stream(
                "GET" if body is None else "POST",
                self.url + route,
                content=content,
                headers=_headers(),
                timeout=self._timeout,
                follow_redirects=True,  # httpx drops the API key on the way to another host
                verify=self._certificates,
            ) as response:
                if not response.is_success:
                    raise Refused(response)
                answered = True
                yield response
        except Refused:
            raise
        except httpx.TimeoutException:
            raise TimedOut(
                Advice(
                    f"{self.url} sent nothing for {self._timeout:g} s, so it timed out. "
                    "Check the server, or raise ",
                    Use("timeout"),
                    ".",
                )
            ) from None
        # A ValueError is a malformed URL or line of JSON. An ImportError is a SOCKS proxy.
        except (httpx.HTTPError, httpx.InvalidURL, ValueError, ImportError) as error:
            cause = first_line(error)
            if answered or isinstance(error, httpx.ReadError | httpx.RemoteProtocolError):
                raise Broken(f"The connection to the server broke: {cause}.") from None
            raise Unreachable(
                f"{self.url} cannot be reached ({cause}). Check that it is running."
            ) from None


def _headers() -> dict[str, str]:
    # A stream that is compressed on the way may be held back until it ends.
    headers = {"Content-Type": "application/json", "Accept-Encoding": "identity"}
    if key := os.environ.get("VLLM_API_KEY", "").strip():
        headers["Authorization"] = f"Bearer {key}"
    return headers


def _lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The lines in a stream of bytes.

    httpx's `iter_lines` would also split at characters such as U+2028, which JSON may hold.
    """
    unfinished = b""
    for chunk in chunks:
        *lines, unfinished = (unfinished + chunk).split(b"\n")
        yield from lines
    if unfinished:
        yield unfinished


def _words_of(response: httpx.Response) -> str:
    """Why the server refused, in its own words; empty if it gave none."""
    try:
        return complaint_in(json.loads(response.read()))
    except (httpx.HTTPError, ValueError):
        return ""


def complaint_in(answer: Any) -> str:
    """The error message in a server's JSON, on one line; empty if it holds none."""
    if not isinstance(answer, dict):
        return ""
    message = answer.get("error") or answer.get("message") or answer.get("detail") or ""
    if isinstance(message, dict):
        message = message.get("message") or ""
    return " ".join(str(message).split())[:_LONGEST_REFUSAL]
