"""The private parts of Gradio that the app reads or sets. Each use copes if one has moved."""

from pathlib import Path
from typing import Any

import gradio as gr

_IDLE_SECONDS = {"sleep_when_free": 0.03, "progress_update_sleep_when_free": 1.0}


def slow_idle_polling(blocks: gr.Blocks) -> bool:
    """Have Gradio look at its idle queue less often, and say whether that could be done.

    Left alone it looks a thousand times a second, and takes the interpreter from the decode loop
    each time.
    """
    queue = getattr(blocks, "_queue", None)
    known = [name for name in _IDLE_SECONDS if hasattr(queue, name)]
    for name in known:
        setattr(queue, name, _IDLE_SECONDS[name])
    return len(known) == len(_IDLE_SECONDS)


def login_of(request: Any) -> str:
    """The token of a request's sign-in, or an empty text if there is none.

    It tells one sign-in from another, as the typed name does not.
    """
    cookies = dict(request.cookies)
    tokens = [token for name, token in cookies.items() if name.startswith("access-token-")]
    issued = getattr(getattr(request, "app", None), "tokens", None)
    if issued is None:
        return " ".join(sorted(tokens))
    return next((token for token in tokens if token in issued), "")


def end_login(request: Any) -> None:
    """Have Gradio refuse a request's sign-in from now on.

    Its own sign-out leaves the token valid if the connection is plain HTTP.
    """
    issued = getattr(getattr(request, "app", None), "tokens", {})
    issued.pop(login_of(request), None)


def is_upload(path: Path) -> bool:
    """Whether a file is Gradio's own copy, which alone may be read and deleted."""
    get_folder = getattr(getattr(gr, "utils", None), "get_upload_folder", None)
    return get_folder is not None and path.resolve().is_relative_to(Path(get_folder()).resolve())
