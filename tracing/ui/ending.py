"""Ending the app at Ctrl-C or a like signal, without losing the steps that are on screen."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import gradio as gr

from tracing.engines.model_cache import MODELS
from tracing.ui.jobs import Job, JobQueue
from tracing.ui.site import Site
from tracing.ui.wording import for_the_page

_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP")  # Ctrl-C, `kill`, and the terminal being closed
_STOP_SECONDS = 4  # that a job gets to stop. A service manager kills after about ten.
_LOOK_SECONDS = 0.05


def serve_until_ended(blocks: gr.Blocks, queue: JobQueue, site: Site) -> None:
    """Wait until the app is closed or gets a signal, and then stop its job as Stop does.

    A job that is deep in a library, as while a model loads, cannot be stopped. Its steps so far are
    saved from here, and the process ends without it.
    """
    with _noted_signals() as signals:
        while blocks.is_running and not signals:
            time.sleep(_LOOK_SECONDS)
        if not signals:
            return
        with queue.closed() as job:
            if job:
                _say("Stopping the job. Ctrl-C again ends the app at once.")
            _wait_for_stop(queue, signals)
            if job:
                job.save_steps_so_far()
                if not site.shared:  # a visitor's runs are only in memory, and are not the owner's
                    _say_outcome(job)
            is_stuck = queue.is_working
            if not is_stuck:
                blocks.close(verbose=False)
                MODELS.free()
        if is_stuck:
            _exit_at_once(signals[0])
    if signals[0] != signal.SIGINT:
        signal.raise_signal(signals[0])  # so that the sender sees the status that it expects


@contextmanager
def _noted_signals() -> Iterator[list[int]]:
    """A list that gains each signal as it comes. Meanwhile none of them interrupts anything."""
    signals: list[int] = []
    numbers = []
    if threading.current_thread() is threading.main_thread():  # no other may handle signals
        numbers = [getattr(signal, name) for name in _SIGNALS if hasattr(signal, name)]
    earlier_handlers = {
        number: signal.signal(number, lambda number, frame: signals.append(number))
        for number in numbers
        if signal.getsignal(number) != signal.SIG_IGN  # as under nohup
    }
    try:
        yield signals
    finally:
        for number, handler in earlier_handlers.items():
            signal.signal(number, handler)


def _wait_for_stop(queue: JobQueue, signals: list[int]) -> None:
    """Wait until the worker has ended, its time is up, or a second signal has come."""
    deadline = time.monotonic() + _STOP_SECONDS
    while queue.is_working and len(signals) < 2 and time.monotonic() < deadline:
        time.sleep(_LOOK_SECONDS)


def _say_outcome(job: Job) -> None:
    if job.has_saved_answer:
        _say(f"The answer so far is saved as run {job.run_id}.")
    elif job.done or job.failed:
        _say(for_the_page(job.text))


def _say(text: str) -> None:
    with suppress(OSError):  # the terminal may be gone
        print(text, file=sys.stderr, flush=True)


def _exit_at_once(first_signal: int) -> None:
    """End the process now. Python's own ending would abort in a thread that is inside PyTorch."""
    for child in multiprocessing.active_children():  # vLLM's engine, which holds the GPU
        child.terminate()
    with suppress(OSError):
        sys.stdout.flush()
    if first_signal != signal.SIGINT:
        signal.signal(first_signal, signal.SIG_DFL)
        signal.raise_signal(first_signal)
    os._exit(0)
