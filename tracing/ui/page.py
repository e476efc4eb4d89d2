"""The page's wiring: a session for each tab, actions that change it, and views that show it."""

import asyncio
import base64
import secrets
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import gradio as gr

from dflash2.errors import UserError
from tracing.figures.blocks import Block
from tracing.figures.view import encode, growing, whole
from tracing.tables.trace_set import open_set
from tracing.ui import gradio_internals, widgets
from tracing.ui.jobs import Job, JobQueue
from tracing.ui.session import PageSession
from tracing.ui.site import VISITOR_PATIENCE_SECONDS, Site

StatusLine = dict[str, Any] | None  # what an action leaves on the status line
Action = Callable[..., StatusLine]
_POLL_SECONDS, _SLOW_POLL_SECONDS = 0.5, 1.0
_MAX_VISITORS, _MAX_OWNER_TABS = 300, 40


class Page:
    def __init__(self, site: Site) -> None:
        self.site, self.queue = site, JobQueue()
        self.sessions: OrderedDict[str, PageSession] = OrderedDict()
        self._views: list[tuple[str, Any, Callable[[PageSession], Any]]] = []
        self._actions: list[tuple[Any, Action, list[Any] | None, str | None, bool]] = []

        async def poll(asked: dict[str, Any]) -> str:
            return await self._news(asked)

        self.status = widgets.widget(
            "status", elem_id="lens-status", head=widgets.head(), server_functions=[poll]
        )

    def shows(self, topic: str, component: Any, value: Callable[[PageSession], Any]) -> None:
        self._views.append((topic, component, value))

    def report(
        self, topic: str, blocks: Callable[[PageSession], list[Block]], **options: Any
    ) -> None:
        """A report here, drawn anew when the topic changes."""
        component = widgets.widget("report", **options)
        self.shows(
            topic,
            component,
            lambda session: encode(
                {"blocks": blocks(session), "whole": session.whole_set, "nonce": _nonce()}
            ),
        )
        self.on_select(component, _go_to)

    def on(
        self,
        event: Any,
        action: Action,
        inputs: Sequence[Any] = (),
        name: str | None = None,
        light: bool = False,
    ) -> None:
        """Call `action(session, *inputs)`; `name` puts it in Gradio's API.

        A `light` action skips Gradio's queue, which bounds the memory that the others can take
        at once, and costs them a tenth of a second.
        """
        self._actions.append((event, action, list(inputs), name, light))

    def on_select(self, report: gr.HTML, action: Action) -> None:
        """Call `action(session, place)` with the place that was clicked in a report."""
        self._actions.append((report.select, action, None, None, False))

    def start(self, session: PageSession, work: Callable[[Job], str]) -> StatusLine:
        """Queue a job. A tab holds one place at most, which keeps the queue fair."""
        if session.job is not None and not session.job.done:
            raise UserError("This tab is already running something. Wait for it, or press Stop.")
        job = Job(work, VISITOR_PATIENCE_SECONDS if self.site.shared else None)
        self.queue.submit(job)
        session.job = job
        return {"job": job.id, "text": "Starting", "busy": True}

    def stop(self, session: PageSession) -> StatusLine:
        if session.job is not None:
            self.queue.cancel(session.job)
        return None

    def connect(self, blocks: gr.Blocks) -> None:
        """Call once every view is known, since any action may redraw any of them."""
        self.on(self.status.input, self.stop, light=True)
        self.on(self.status.submit, lambda session: None)  # a job is done: redraw what it changed
        outputs = [self.status, *dict.fromkeys(component for _, component, _ in self._views)]
        for event, action, inputs, name, light in self._actions:
            event(
                self._handler(action, inputs is None),
                inputs,
                outputs,
                api_name=name,
                api_visibility="undocumented" if name else "private",
                show_progress="hidden",
                show_progress_on=self.status,  # each output would run a timer, though hidden
                queue=not light,
                concurrency_limit=4,
                trigger_mode="multiple",
            )

        def leave(request: gr.Request) -> None:
            """A closed tab frees its place, and all that it held is forgotten."""
            key = request.session_hash or ""
            if session := self.sessions.pop(key, None):
                self.stop(session)
            gradio_internals.forget_tab(blocks, key)

        blocks.unload(leave)

    def _handler(self, action: Action, takes_data: bool) -> Callable[..., Any]:
        def handle(request: gr.Request, event: gr.EventData, *values: Any) -> Any:
            session = self._session(request.session_hash or "")
            try:
                status = action(session, *((event.place,) if takes_data else values))
            except UserError as error:
                status = {"text": str(error), "error": True}
            stale, session.stale = session.stale, set()
            updates = {}
            for _, part, value in (view for view in self._views if view[0] in stale):
                try:
                    updates[part] = value(session)
                except UserError as error:  # such as a file that has changed since it was opened
                    status = {"text": str(error), "error": True}
            if status is not None:
                updates[self.status] = encode(status | {"nonce": _nonce()})
            return updates or gr.skip()

        return handle

    def _session(self, key: str) -> PageSession:
        if key not in self.sessions:
            self.sessions[key] = PageSession(3 if self.site.shared else 8)
            if len(self.sessions) > (_MAX_VISITORS if self.site.shared else _MAX_OWNER_TABS):
                self.stop(self.sessions.popitem(last=False)[1])
        self.sessions.move_to_end(key)
        return self.sessions[key]

    async def _news(self, asked: dict[str, Any]) -> str:
        """A job's state and new steps, after a short wait. Only its own tab knows its id."""
        found = [d for d in list(self.sessions.values()) if d.job and d.job.id == asked.get("job")]
        if not found or (job := found[0].job) is None:
            return encode({"text": "The app no longer has this job. Run it again.", "error": True})
        job.seen = time.monotonic()
        queued = (self.queue.place(job) or 0) > 1
        # A model on the CPU waits for its slowest thread, so it stands still while a page draws.
        on_cpu = job.trace is not None and job.trace.run.device == "cpu"
        wait = _SLOW_POLL_SECONDS if queued or on_cpu else _POLL_SECONDS
        await asyncio.wait([asyncio.wrap_future(job.ended)], timeout=wait)
        return await asyncio.to_thread(self._state, found[0], job, asked)

    def _state(self, session: PageSession, job: Job, asked: dict[str, Any]) -> str:
        done, trace = job.done, job.trace
        news: dict[str, Any] = {
            "text": job.text,
            "share": job.share,
            "busy": not done,
            "error": job.failed,
        }
        if place := self.queue.place(job):
            news |= {"text": f"Waiting: you are number {place} in the queue", "place": place}
        if trace is not None:
            known = int(asked.get("known", 0))
            if done:
                one = session.opened.one if session.showing(trace) else open_set(trace)
                news["view"] = whole(one, trace, session.findings(one), known)
            else:
                count, limit = len(trace.output.token_ids), trace.run.sampling.max_new_tokens
                news |= {"text": f"Writing: {count} tokens", "share": count / limit}
                news["view"] = growing(trace, known)
        return encode(news)


def saved(name: str, data: bytes) -> StatusLine:
    """Hand a file to the browser directly, so that no copy stays on the server."""
    file = {"name": name, "base64": base64.b64encode(data).decode()}
    return {"text": f"Saved {name}.", "file": file}


@contextmanager
def uploaded(paths: Sequence[str]) -> Iterator[list[Path]]:
    """Gradio's copies of some uploads, deleted afterwards whether or not they could be read."""
    copies = [Path(path) for path in paths]
    try:
        yield copies
    finally:
        for copy in filter(gradio_internals.is_upload, copies):
            copy.unlink(missing_ok=True)


def _go_to(session: PageSession, place: dict[str, Any]) -> StatusLine:
    if place.get("trace") not in range(len(session.opened.traces)):
        raise UserError("That trace is no longer open.")
    session.select(place["trace"])
    if "steps" in place:
        session.landing = {"where": {"label": place["label"], "steps": place["steps"]}}
    return None


def _nonce() -> str:
    """Makes a value new, so that the browser acts on it even if it is the same as the last."""
    return secrets.token_hex(4)
