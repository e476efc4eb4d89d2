"""One worker and a first-come queue, since the models serve one job at a time."""

import logging
import secrets
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager

from dflash2.errors import UserError, first_line
from tracing.engines.listener import Listener
from tracing.format.failure import RunFailed
from tracing.format.tokens import pieces
from tracing.format.trace import Trace, snapshot
from tracing.runs.folder import new_id

MAX_WAITING = 200


def spelt_answer(trace: Trace) -> str:
    """The text of an answer that is still being written, spelt from its tokens."""
    return "".join(pieces(trace.output.token_ids, trace.tokens))


class Job:
    """Some work that needs the models, and its state for the page to follow.

    `work` runs in the worker's thread, and gives the words to show when it is done. The job stops
    if no page has followed it for `patience` seconds.
    """

    def __init__(
        self, work: Callable[["Job"], str], patience: float | None = None, request: object = None
    ) -> None:
        self.id = secrets.token_urlsafe(16)
        self.request = request  # what was asked, to know a repeat of it
        self.run_id = new_id()  # of the run that it makes, if it makes one
        self.address: dict[str, str | int] | None = None  # where in the page its result is
        self.text = "Starting"
        self.share: float | None = None  # of the work that is done
        self.failed = False
        self.ended: Future[None] = Future()
        self.trace: Trace | None = None  # the one that is growing
        self.notices: list[str] = []
        self.seen = time.monotonic()  # when a page last asked for its state
        self.has_saved_answer = False
        self._save: Callable[[Trace], object] | None = None
        self._saving = threading.Lock()
        self._work = work
        self._patience = patience
        self._asked_to_stop = False
        self._thread: threading.Thread | None = None

    @property
    def done(self) -> bool:
        return self.ended.done()

    @property
    def stopped(self) -> bool:
        """Whether it was asked to stop, or no page has followed it for longer than its patience."""
        abandoned = self._patience is not None and time.monotonic() - self.seen > self._patience
        return self._asked_to_stop or abandoned

    def progress(self, text: str, share: float | None) -> None:
        """Note how far the work is. If the job was stopped, this is where it ends."""
        self.text = text
        self.share = share
        if self.stopped and threading.current_thread() is self._thread:
            raise KeyboardInterrupt  # Stop is the page's Ctrl-C, and a job takes it as that

    def watch(self, trace: Trace) -> bool:
        """Show a growing trace in the page, and say whether to stop."""
        self.trace = trace
        self.address = {"view": "inspect", "run": self.run_id}
        return self.stopped

    def listener(self, show_steps: bool = False) -> Listener:
        """The callbacks for an operation. With `show_steps` the page follows its growing trace."""
        watch = self.watch if show_steps else lambda trace: self.stopped
        return Listener(progress=self.progress, tell=self.notices.append, watch=watch)

    def saves_with(self, save: Callable[[Trace], object]) -> None:
        """Say how the growing trace is to be saved, whichever thread comes to do it."""
        self._save = save

    def save_answer(self, trace: Trace) -> None:
        """Save the job's trace, unless that is done. If another thread is at it, wait for that."""
        with self._saving:
            if self._save is not None and not self.has_saved_answer:
                self._save(trace)
                self.has_saved_answer = True

    def save_steps_so_far(self) -> None:
        """Save the growing trace, if there is one, without waiting for the worker's next step."""
        growing = self.trace  # read once, since the worker may clear it
        if growing is None:
            return
        trace = snapshot(growing)
        trace.output.text = spelt_answer(trace)
        try:
            self.save_answer(trace)
        except UserError as error:
            self.text = error.message
            self.failed = True

    def stop(self) -> None:
        self._asked_to_stop = True

    def run(self) -> None:
        """Do the work in this thread. Whatever goes wrong becomes the job's text."""
        self._thread = threading.current_thread()
        try:
            self.progress("Starting", None)
            self.text = self._work(self)
        except KeyboardInterrupt:
            self.text = "Stopped."
        except (UserError, RunFailed) as error:
            self.text = error.message
            self.failed = True
        except Exception as error:  # a bug must not take the worker with it
            logging.getLogger(__name__).exception("A job failed")
            self.text = f"{type(error).__name__}: {first_line(error)}."
            self.failed = True
        finally:
            del self._work  # it holds the prompt, as `_save` does
            with self._saving:
                self._save = None
            self.trace = None
            self.request = None
            self.ended.set_result(None)


class JobQueue:
    """Runs jobs in the order of their coming, in a thread that ends when none is left."""

    def __init__(self) -> None:
        self._waiting: deque[Job] = deque()
        self._running: Job | None = None
        self._working = False
        self._closed = False
        self._lock = threading.Lock()

    @property
    def is_working(self) -> bool:
        """Whether a job is running, or is about to."""
        return self._working

    @property
    def is_occupied(self) -> bool:
        """Whether a job is running now."""
        return self._running is not None

    def submit(self, job: Job) -> None:
        with self._lock:
            if self._closed:
                raise UserError("The app is ending, so it starts nothing more.")
            if len(self._waiting) >= MAX_WAITING:
                raise UserError("The queue is full. Try again in a minute.")
            self._waiting.append(job)
            if not self._working:
                self._working = True
                threading.Thread(target=self._work, name="jobs", daemon=True).start()

    def place(self, job: Job) -> int | None:
        """A job's place in the queue: 1 for the next to run, and None once it has left."""
        with self._lock:
            waiting = [queued for queued in self._waiting if queued is job or not queued.stopped]
        return waiting.index(job) + 1 if job in waiting else None

    def cancel(self, job: Job) -> None:
        """Stop a job. One that is still waiting leaves the queue and ends now."""
        job.stop()
        with self._lock:
            if job not in self._waiting:
                return
            self._waiting.remove(job)
        job.run()  # it stops at once

    @contextmanager
    def closed(self) -> Iterator[Job | None]:
        """Stop every job, take no more meanwhile, and give the one that was running."""
        with self._lock:
            self._closed = True
            running = self._running
            waiting = list(self._waiting)
        for job in waiting:
            self.cancel(job)
        if running:
            running.stop()
        try:
            yield running
        finally:
            self._closed = False

    def _work(self) -> None:
        while True:
            with self._lock:
                self._running = None  # the worker holds nothing of a job that has ended
                if not self._waiting:
                    self._working = False
                    return
                self._running = self._waiting.popleft()
            self._running.run()
