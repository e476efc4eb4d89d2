"""What a shared app checks before Gradio reads a request: the sign-in, and each person's share."""

import time
from collections import deque
from functools import cache

from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from tracing.report import bundle
from tracing.ui import gradio_internals
from tracing.ui.site import VISITOR_UPLOAD_BYTES

UPLOAD_SWEEP_SECONDS, UPLOAD_AGE_SECONDS = 15, 100  # Gradio deletes the older uploads
_UPLOAD_QUOTA = 2 * VISITOR_UPLOAD_BYTES  # within the life of an upload
_CALL_BYTES = 128 << 10


class Door:
    """An ASGI middleware."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._uploads: deque[tuple[float, str, int]] = deque()  # when, whose and how large

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        own = self._own_answer(Request(scope)) if scope["type"] == "http" else None
        await (own or self._app)(scope, receive, send)

    def _own_answer(self, request: Request) -> Response | None:
        login, path = gradio_internals.login_of(request), request.url.path.rstrip("/")
        if request.method in ("GET", "HEAD"):
            return HTMLResponse(_sign_in_page()) if not path and not login else None
        length = request.headers.get("content-length", "")
        if not length.isdecimal():
            return PlainTextResponse("A request must state its length.", 411)
        uploading = login and path.endswith("/upload")
        allowed = self._take_upload(login, int(length)) if uploading else int(length) <= _CALL_BYTES
        return None if allowed else PlainTextResponse("That is more than a visitor's share.", 413)

    def _take_upload(self, login: str, size: int) -> bool:
        now = time.monotonic()
        while (
            self._uploads and now - self._uploads[0][0] > UPLOAD_AGE_SECONDS + UPLOAD_SWEEP_SECONDS
        ):
            self._uploads.popleft()
        size = max(size, _UPLOAD_QUOTA // 256)  # so that the number of files is bounded too
        if size + sum(own for _, who, own in self._uploads if who == login) > _UPLOAD_QUOTA:
            return False
        self._uploads.append((now, login, size))
        return True


@cache
def _sign_in_page() -> str:
    return bundle.document("sign in", "app/sign_in.js", "null", online=True)
