"""One worker and a first-come queue, since the models serve one job at a time."""

import logging
import secrets
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future

from dflash2.errors import UserError, first_line
from tracing.engines.listener import Listener
from tracing.format.failure import RunFailed
from tracing.format.trace import Trace
from tracing.runs.folder import new_id

MAX_WAITING = 200


class Job:
    """`work` runs in the worker's thread, and gives the words to show when it is done."""

    def __init__(
        self, work: Callable[["Job"], str], patience: float | None = None, request: object = None
    ) -> None:
        self.id, self.request = secrets.token_urlsafe(16), request
        self.run_id = new_id()  # of the run that it makes, if it makes one
        self.address: dict[str, str | int] | None = None  # where in the page its result is
        self.text, self.failed = "Starting", False
        self.ended: Future[None] = Future()
        self.share: float | None = None
        self.trace: Trace | None = None  # the one that is growing
        self.notices: list[str] = []
        self.seen = time.monotonic()
        self._work, self._patience, self._stop = work, patience, False
        self._thread: threading.Thread | None = None

    @property
    def done(self) -> bool:
        return self.ended.done()

    @property
    def stopped(self) -> bool:
        """Asked to stop, or left by whoever followed it for longer than its patience."""
        left = self._patience is not None and time.monotonic() - self.seen > self._patience
        return self._stop or left

    def progress(self, text: str, share: float | None) -> None:
        self.text, self.share = text, share
        if self.stopped and threading.current_thread() is self._thread:
            raise KeyboardInterrupt  # Stop is the page's Ctrl-C, and a job takes it as that

    def watch(self, trace: Trace) -> bool:
        self.trace, self.address = trace, {"view": "inspect", "run": self.run_id}
        return self.stopped

    def listener(self, show_steps: bool = False) -> Listener:
        """The callbacks for an operation. With `show_steps` the page follows its growing trace."""
        watch = self.watch if show_steps else lambda trace: self.stopped
        return Listener(progress=self.progress, tell=self.notices.append, watch=watch)

    def stop(self) -> None:
        self._stop = True

    def run(self) -> None:
        self._thread = threading.current_thread()
        try:
            self.progress("Starting", None)
            self.text = self._work(self)
        except KeyboardInterrupt:
            self.text = "Stopped."
        except (UserError, RunFailed) as error:
            self.text, self.failed = error.message, True
        except Exception as error:  # a bug must not take the worker with it
            logging.getLogger(__name__).exception("A job failed")
            self.text, self.failed = f"{type(error).__name__}: {first_line(error)}.", True
        finally:
            del self._work  # it holds the prompt
            self.trace = self.request = None
            self.ended.set_result(None)


class JobQueue:
    def __init__(self) -> None:
        self._waiting: deque[Job] = deque()
        self._working = False
        self._lock = threading.Lock()

    def submit(self, job: Job) -> None:
        with self._lock:
            if len(self._waiting) >= MAX_WAITING:
                raise UserError("The queue is full. Try again in a minute.")
            self._waiting.append(job)
            if not self._working:
                self._working = True
                threading.Thread(target=self._work, name="jobs", daemon=True).start()

    def place(self, job: Job) -> int | None:
        """1 for the next to run; None once it has left the queue."""
        with self._lock:
            waiting = [other for other in self._waiting if other is job or not other.stopped]
        return waiting.index(job) + 1 if job in waiting else None

    def cancel(self, job: Job) -> None:
        job.stop()
        with self._lock:
            if job not in self._waiting:
                return
            self._waiting.remove(job)
        job.run()  # it stops at once

    def _work(self) -> None:
        while True:
            with self._lock:
                if not self._waiting:
                    self._working = False
                    return
                job = self._waiting.popleft()
            job.run()
            del job
