"""The Gradio app: one component that holds the page, and one function that answers its calls."""

import asyncio
import json
import logging
import secrets
from contextlib import AsyncExitStack
from functools import partial
from typing import Any
from urllib.parse import quote

import gradio as gr
from pydantic import ValidationError
from starlette.middleware import Middleware

from dflash2.errors import UserError, explain, first_line
from tracing.format.files import MAX_BYTES
from tracing.report import bundle
from tracing.report.view import encode
from tracing.ui import door, gradio_internals
from tracing.ui.calls import CALLS
from tracing.ui.ending import serve_until_ended
from tracing.ui.site import VISITOR_UPLOAD_BYTES, Site
from tracing.ui.workspace import People, Workspace

_POLL_SECONDS = 0.5
_SLOW_POLL_SECONDS = 1.0
_QUICK_CALLS = ("job", "stop")  # these never wait for a turn
_ANSWERED_AT_ONCE = 3
_OWNER_UPLOAD_SECONDS = 3600


def build_app(site: Site | None = None) -> gr.Blocks:
    """The app, ready to be launched."""
    site = site or Site()
    people = People(site)
    answering = asyncio.Semaphore(_ANSWERED_AT_ONCE)

    async def call(asked: dict[str, Any], request: gr.Request) -> str:
        name = str(asked.get("name"))
        login = gradio_internals.login_of(request)
        if name == "sign_out":
            gradio_internals.end_login(request)
            people.sign_out(login)
            return encode({"value": None})
        try:
            workspace = people.workspace(login)
        except UserError as error:
            return encode({"error": str(error)})
        if asked.get("wait"):
            await _next_news(workspace)
        async with AsyncExitStack() as turns:
            # A visitor's calls take turns, so that however many tabs they have, others get theirs.
            if site.shared and name not in _QUICK_CALLS:
                await turns.enter_async_context(workspace.turn)
                await turns.enter_async_context(answering)
            return await asyncio.to_thread(answer_call, workspace, name, asked.get("with"))

    # plotly.js comes from the installed package, so the page asks nothing of any other host.
    gr.set_static_paths([bundle.plotly_file()])
    plotly_url = json.dumps(f"gradio_api/file={quote(bundle.plotly_file().as_posix())}")
    upload_age = door.UPLOAD_AGE_SECONDS if site.shared else _OWNER_UPLOAD_SECONDS
    with gr.Blocks(
        title="DFlash2 Lens",
        analytics_enabled=False,
        fill_width=True,
        delete_cache=(door.UPLOAD_SWEEP_SECONDS, upload_age),
    ) as blocks:
        gr.HTML(
            html_template='<div class="lens-host"></div>',
            js_on_load=bundle.starter(
                "app/main.js",
                f'element.querySelector(".lens-host"), {{ server, upload }}, {plotly_url}',
            ),
            apply_default_css=False,
            server_functions=[call],
        )
    gradio_internals.slow_idle_polling(blocks)
    # Gradio takes these at launch. Binding them here lets a bare `demo.launch()` get them too.
    blocks.launch = partial(blocks.launch, **_launch_options(site))
    blocks.block_thread = partial(serve_until_ended, blocks, people.queue, site)
    return blocks


async def _next_news(workspace: Workspace) -> None:
    """Wait a moment, or until the person's job ends."""
    job = workspace.job
    if job is None:
        return
    far_back = (workspace.queue.place(job) or 0) > 1
    trace = job.trace
    # A model on the CPU waits for its slowest thread, so it stands still while a page draws.
    on_cpu = trace is not None and trace.run.device == "cpu"
    seconds = _SLOW_POLL_SECONDS if far_back or on_cpu else _POLL_SECONDS
    await asyncio.wait([asyncio.wrap_future(job.ended)], timeout=seconds)


def answer_call(workspace: Workspace, name: str, arguments: object) -> str:
    """The JSON for one of the page's calls: its `value`, or its `error` in the page's words."""
    try:
        if name not in CALLS or not isinstance(arguments, dict):
            raise UserError("The page is older than the app. Reload it.")
        return encode({"value": CALLS[name](workspace, **arguments)})
    except UserError as error:
        problem = workspace.worded(error.message)
    except ValidationError as error:
        problem = f"The address or the request is not valid: {explain(error)}."
    except Exception as error:  # Gradio would answer with a bare status, like a lost connection
        logging.getLogger(__name__).exception("A call failed")
        problem = f"{type(error).__name__}: {first_line(error)}."
    return encode({"error": workspace.site.shown(problem)})


def _launch_options(site: Site) -> dict[str, Any]:
    def admits(name: str, password: str) -> bool:
        return secrets.compare_digest(password.encode(), (site.password or "").encode())

    # System fonts only: a web font would be a request to another host.
    fonts = ["Inter", "Segoe UI", "system-ui", "Helvetica Neue", "Arial", "sans-serif"]
    theme = gr.themes.Base(
        primary_hue="blue", neutral_hue="slate", font=fonts, font_mono=["ui-monospace", "monospace"]
    )
    middleware = [Middleware(door.Door, site.start_id)]
    return {
        "theme": theme,
        "auth": admits if site.shared else None,
        "app_kwargs": {"middleware": middleware} if site.shared else None,
        "max_file_size": VISITOR_UPLOAD_BYTES if site.shared else MAX_BYTES,
        "state_session_capacity": 64,  # Gradio's own record of each tab, which nothing here uses
        "footer_links": [],
        "ssr_mode": False,
        "run_history": False,
        "enable_monitoring": False,
    }
