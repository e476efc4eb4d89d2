"""Unpacking a file in a process of its own, which is ended if it takes too much.

pyarrow and openpyxl build what a file describes before they return any of it, and the sizes that a
file states may be false. So their work cannot be paid for beforehand, only watched.
"""

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, TypeVar

import psutil

from dflash2.errors import UserError
from tracing.request.budget import Budget, TooLarge

MAX_UNPACKING_BYTES = 768 << 20
MAX_UNPACKING_SECONDS = 300  # of processor time
_SECONDS_BETWEEN_LOOKS = 0.01
_START = f"import sys; from {__name__} import serve; serve(sys.argv[1])"

Result = TypeVar("Result")


def unpack_apart(
    unpack: Callable[[BinaryIO, Budget], Result], data: bytes, budget: Budget
) -> Result:
    """What `unpack` returns for a file's bytes. What it spends is taken from `budget`."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "job").write_bytes(pickle.dumps((unpack, budget)))
        Path(folder, "file").write_bytes(data)
        status = _run_watched(folder, budget.name)
        if status != 0:
            raise UserError(
                f"{budget.name} cannot be read: the process that unpacks it ended with "
                f"status {status}."
            )
        with Path(folder, "outcome").open("rb") as outcome:
            result, spent_budget = pickle.load(outcome)
    if isinstance(result, UserError):
        raise result
    vars(budget).update(vars(spent_budget))
    return result


def serve(folder: str) -> None:
    """Do the job that `unpack_apart` left in a folder. This runs in the other process."""
    unpack, budget = pickle.loads(Path(folder, "job").read_bytes())
    try:
        with Path(folder, "file").open("rb") as file:
            result = unpack(file, budget)
    except UserError as refusal:
        result = refusal
    except MemoryError:
        result = _too_much_memory(budget.name)
    with Path(folder, "outcome").open("wb") as outcome:
        pickle.dump((result, budget), outcome, pickle.HIGHEST_PROTOCOL)
    os._exit(0)  # Arrow's threads can abort the process while Python shuts down


def _run_watched(folder: str, name: str) -> int:
    """Run the job in a folder, within the limits, and return its exit status."""
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
        "ARROW_DEFAULT_MEMORY_POOL": "system",  # Arrow's own keeps what is freed, which would count
    }
    # In its own session it does not get the terminal's Ctrl-C, and so prints no traceback.
    process = subprocess.Popen(
        [sys.executable, "-P", "-c", _START, folder], env=environment, start_new_session=True
    )
    try:
        while True:
            with suppress(subprocess.TimeoutExpired):
                return process.wait(_SECONDS_BETWEEN_LOOKS)
            with suppress(psutil.NoSuchProcess):
                _check_use(psutil.Process(process.pid), name)
    finally:
        process.kill()
        process.wait()


def _check_use(process: psutil.Process, name: str) -> None:
    if process.memory_info().rss > MAX_UNPACKING_BYTES:
        raise _too_much_memory(name)
    if process.cpu_times().user > MAX_UNPACKING_SECONDS:
        raise TooLarge(
            f"{name} takes more than the limit of {MAX_UNPACKING_SECONDS} seconds to unpack. "
            "Split it, or save it again."
        )


def _too_much_memory(name: str) -> TooLarge:
    return TooLarge(
        f"{name} takes more than the limit of {MAX_UNPACKING_BYTES >> 20} MiB of memory to unpack. "
        "Split it, or leave out what is not needed."
    )
