"""A server with no tracing route: its models, and its answers with their counters."""

import json
from functools import partial
from typing import Any

from dflash2.errors import UserError
from tracing.counters.responses import counters_of
from tracing.engines.listener import NOBODY, Listener
from tracing.engines.server import KEY_REFUSED, Server, Unreachable
from tracing.engines.vllm.protocol import ROUTE
from tracing.features.servers.answers import answer_in, response_in
from tracing.features.servers.metrics_rise import counted_since, running_counts
from tracing.features.servers.retries import Failure, Retries
from tracing.request.models import Models
from tracing.request.request import Written

_MODELS_ROUTE = "/v1/models"
_NOT_FOUND = 404
_UNAUTHORIZED = 401
_LONG_PAUSE = 5  # seconds, from which the user is told of it


def is_stock(models: Models, listener: Listener = NOBODY) -> bool:
    """Whether the server lacks the tracing route."""
    return StockServer(models, listener).look_up(ROUTE) is None


class StockServer:
    """Calls that are tried again while their failure may pass."""

    def __init__(self, models: Models, listener: Listener) -> None:
        self._server = Server(models)
        self._listener = listener
        self._retries = Retries()

    def look_up(self, route: str) -> str | None:
        """The text at a route, or None if the server has no such route."""
        try:
            return Retries(only_statuses=True).call(
                partial(self._server.text, route), partial(self._tell_of_pause, route)
            )
        except Failure as failure:
            if failure.status == _NOT_FOUND:
                return None
            if failure.status is None:
                raise failure.error from None
            raise UserError(f"{failure.error} ({failure.circumstances(route)})") from None

    def model_names(self) -> list[str]:
        """The names of the models that it serves, of which there is at least one."""
        try:
            listing = json.loads(self.look_up(_MODELS_ROUTE) or "{}")
            names = [str(model["id"]) for model in listing["data"]]
        except (json.JSONDecodeError, KeyError, TypeError):
            names = []
        if not names:
            raise UserError(
                f"{self._server.url} has no tracing route, and lists no model at {_MODELS_ROUTE}."
            )
        return names

    def ask(self, sent: Written, name: str) -> dict[str, Any]:
        """The response with a request's answer, or else `Failure`. Notices call it `name`."""
        return self._retries.call(partial(self._answered, sent), partial(self._tell_of_pause, name))

    def reason_to_stop(self, failure: Failure) -> str | None:
        """Why no other request can work after this failure; None if one may."""
        if failure.status == _UNAUTHORIZED:
            return KEY_REFUSED
        if isinstance(failure.error, Unreachable):
            return "The server can no longer be reached."
        if self._retries.hopeless:
            return (
                "Several requests in a row failed in the same way, so the fault is probably the "
                "server's."
            )
        return None

    def _answered(self, sent: Written) -> dict[str, Any]:
        """Send a request once. The response gains counters from /metrics if it has none."""
        before = running_counts(self._server)
        response = response_in(self._server.text(sent.route, sent.body))
        answer = answer_in(response)
        if answer and before is not None and counters_of(response) is None:
            response |= counted_since(self._server, before, answer.record.output_tokens)
        return response

    def _tell_of_pause(self, name: str, failure: Failure, seconds: float) -> None:
        if seconds >= _LONG_PAUSE:
            self._listener.tell(
                f"{name} got status {failure.status}. Waiting {seconds:.0f} s, as the server asks."
            )
