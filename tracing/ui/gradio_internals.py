"""All that reaches past Gradio's public interface. Each part does nothing if Gradio has moved it,
which costs only speed, memory or disk."""

from pathlib import Path

import gradio as gr

_IDLE_SECONDS = {"sleep_when_free": 0.03, "progress_update_sleep_when_free": 1.0}


def slow_idle_polling(blocks: gr.Blocks) -> bool:
    """Gradio looks at its queue a thousand times a second, taking the interpreter from the decode
    loop each time."""
    queue = getattr(blocks, "_queue", None)
    known = [name for name in _IDLE_SECONDS if hasattr(queue, name)]
    for name in known:
        setattr(queue, name, _IDLE_SECONDS[name])
    return len(known) == len(_IDLE_SECONDS)


def forget_tab(blocks: gr.Blocks, session_hash: str) -> None:
    """Gradio would keep its own copy of the page for every tab that ever came."""
    holder = getattr(blocks, "state_holder", None)
    getattr(holder, "session_data", {}).pop(session_hash, None)


def is_upload(path: Path) -> bool:
    """Whether a file is Gradio's own copy, which may be deleted."""
    folder = getattr(getattr(gr, "utils", None), "get_upload_folder", None)
    return folder is not None and path.resolve().is_relative_to(Path(folder()).resolve())
