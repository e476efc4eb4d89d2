"""Two routes for `vllm serve`: one describes the engine, and one answers a prompt with its events.

The route starts the request itself and streams the events back on the same connection, so there
is no way to ask for someone else's trace.
"""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from dflash2.errors import UserError, explain, first_line, listed
from dflash2.settings import SETTINGS, Settings
from tracing.engines.vllm import protocol
from tracing.engines.vllm.description import describe
from tracing.format.trace import Count, Run

_UNKNOWN_KEY_FAULTS = ("extra_forbidden", "unexpected_keyword_argument")  # pydantic's names
_LONGEST_KEY = 40  # characters of a client's key that a refusal repeats


class Ask(BaseModel):
    """The body of a request for a traced answer."""

    model_config = ConfigDict(extra="forbid")  # in `settings` too

    token_ids: list[Count] = Field(min_length=1)
    settings: Settings


class TraceRoute:
    """The class that `--middleware` names.

    Middleware is outside the API key's check, so this answers nothing itself: it adds its routes
    to the app, where requests reach them through the check.
    """

    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        self._added = False
        self._described: tuple[Run, int] | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not self._added:
            self._added = True
            scope["app"].router.routes[:0] = [
                Route(protocol.ROUTE, self._describe),
                Route(protocol.ROUTE, self._trace, methods=["POST"]),
            ]
        await self.app(scope, receive, send)

    async def _engine(self, client: Any) -> tuple[Run, int]:
        """The engine's `Run` and context limit. The workers are asked only once."""
        if self._described is None:
            # Calling a method that the workers lack could take the engine down.
            if client.vllm_config.parallel_config.worker_extension_cls != protocol.WORKER_EXTENSION:
                raise UserError(
                    f"The server needs --worker-extension-cls {protocol.WORKER_EXTENSION}."
                )
            replies = await client.collective_rpc("lens_describe")
            self._described = await asyncio.to_thread(describe, replies)
        return self._described

    async def _describe(self, request: Request) -> Response:
        try:
            run, context = await self._engine(request.app.state.engine_client)
        except UserError as error:
            return JSONResponse({"error": str(error)}, 501)
        described = {"run": run.model_dump(mode="json"), "context": context}
        return JSONResponse(described | {"options": list(SETTINGS)})

    async def _trace(self, request: Request) -> Response:
        client = request.app.state.engine_client
        try:
            run, context = await self._engine(client)
        except UserError as error:
            return JSONResponse({"error": str(error)}, 501)
        try:
            ask = Ask.model_validate_json(await request.body())
            protocol.check_drafting(run, ask.settings)
        except ValidationError as error:
            return JSONResponse({"error": _refusal(error)}, 400)
        except UserError as error:
            return JSONResponse({"error": str(error)}, 400)
        lines = (json.dumps(report) + "\n" async for report in _reports(client, ask, context))
        return StreamingResponse(lines, media_type="application/x-ndjson")


def _refusal(error: ValidationError) -> str:
    unknown = []
    for fault in error.errors():
        if fault["type"] in _UNKNOWN_KEY_FAULTS:
            unknown.append(str(fault["loc"][-1])[:_LONGEST_KEY])
    if unknown:
        return f"The server does not know {listed(unknown)}. Its options: {', '.join(SETTINGS)}."
    return f"The request is not valid: {explain(error)}."


async def _reports(client: Any, ask: Ask, context: int) -> AsyncIterator[dict[str, Any]]:
    """Run a traced request, and yield its reports for the client's `assemble`."""
    request_id = protocol.request_id()
    finished = False
    last_drain = 0.0

    async def call_tap(method: str, *arguments: Any) -> Any:
        return protocol.recorder_reply(await client.collective_rpc(method, args=arguments))

    async def forget() -> None:
        await client.abort(request_id)
        await call_tap("lens_drain", request_id, True)

    try:
        if not await call_tap("lens_watch", request_id, *protocol.watch_arguments(ask.settings)):
            raise UserError(protocol.BUSY)
        parameters = protocol.sampling_params(ask.settings, context - len(ask.token_ids))
        prompt = {"prompt_token_ids": ask.token_ids}
        async for output in client.generate(prompt, parameters, request_id):
            report = protocol.news(output)
            if output.finished or time.monotonic() - last_drain > protocol.DRAIN_SECONDS:
                report |= await call_tap("lens_drain", request_id, output.finished)
                finished = output.finished
                last_drain = time.monotonic()
            yield report
    except Exception as error:  # the status line has gone out, so the stream must say it
        yield {"error": first_line(error) + "."}
    finally:
        if not finished:  # shielded, since a client that hangs up cancels this task
            await asyncio.shield(asyncio.ensure_future(forget()))
