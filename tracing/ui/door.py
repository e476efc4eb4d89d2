"""What a shared app checks before Gradio reads a request: the sign-in, and each person's share."""

import time
from collections import deque
from functools import cache
from typing import NamedTuple

from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from tracing.report import bundle
from tracing.ui import gradio_internals
from tracing.ui.site import VISITOR_UPLOAD_BYTES

UPLOAD_SWEEP_SECONDS = 15  # how often Gradio looks for old uploads
UPLOAD_AGE_SECONDS = 100  # it deletes those that are older than this
_UPLOAD_LIFE_SECONDS = UPLOAD_AGE_SECONDS + UPLOAD_SWEEP_SECONDS
_UPLOAD_QUOTA = 2 * VISITOR_UPLOAD_BYTES  # for one person, within the life of an upload
_LEAST_UPLOAD_CHARGE = _UPLOAD_QUOTA // 256  # so that the number of files is bounded too
_CALL_BYTES = 128 << 10


class _Upload(NamedTuple):
    time: float
    login: str
    size: int


class Door:
    """An ASGI middleware that serves the sign-in's page and state, and refuses what is too large.

    `start_id` is the site's.
    """

    def __init__(self, app: ASGIApp, start_id: str) -> None:
        self._app = app
        self._start_id = start_id
        self._uploads: deque[_Upload] = deque()  # oldest first

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        response = self._intercept(Request(scope)) if scope["type"] == "http" else None
        if response is None:
            await self._app(scope, receive, send)
        else:
            await response(scope, receive, send)

    def _intercept(self, request: Request) -> Response | None:
        """The door's own response to a request, or None to let Gradio have it."""
        login = gradio_internals.login_of(request)
        path = request.url.path.rstrip("/")
        if request.method in ("GET", "HEAD"):
            if path.endswith("/sign-in-state"):
                state = {"isSignedIn": bool(login), "startId": self._start_id}
                return JSONResponse(state, headers={"Cache-Control": "no-store"})
            return HTMLResponse(_sign_in_page()) if not path and not login else None
        length = request.headers.get("content-length", "")
        if not length.isdecimal():
            return PlainTextResponse("A request must state its length.", 411)
        if path.endswith("/upload"):
            if not login:
                return PlainTextResponse("An upload needs a sign-in.", 401)
            allowed = self._take_upload(login, int(length))
        else:
            allowed = int(length) <= _CALL_BYTES
        return None if allowed else PlainTextResponse("That is more than a visitor's share.", 413)

    def _take_upload(self, login: str, size: int) -> bool:
        """Count an upload against a person's quota, and say whether it fits."""
        now = time.monotonic()
        while self._uploads and now - self._uploads[0].time > _UPLOAD_LIFE_SECONDS:
            self._uploads.popleft()
        size = max(size, _LEAST_UPLOAD_CHARGE)
        used = sum(upload.size for upload in self._uploads if upload.login == login)
        if used + size > _UPLOAD_QUOTA:
            return False
        self._uploads.append(_Upload(now, login, size))
        return True


@cache
def _sign_in_page() -> str:
    return bundle.document("sign in", "app/sign_in.js", "null", online=True)
