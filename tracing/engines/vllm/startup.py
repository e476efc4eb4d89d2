"""Starting vLLM, whose engine runs in processes of its own, and learning why it did not start."""

import os
import re
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from types import ModuleType
from typing import Any

from pydantic import ValidationError
from transformers import CONFIG_MAPPING

from dflash2.advice import Advice, Use
from dflash2.errors import UserError, explain
from tracing.engines.vllm import protocol
from tracing.engines.vllm.arguments import vllm_version

_ENVIRONMENT = {
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_LOGGING_LEVEL": "WARNING",
    "VLLM_LOGGING_STREAM": "ext://sys.stderr",
    "VLLM_WORKER_MULTIPROC_METHOD": "spawn",  # the app has threads, which a fork would not copy
}
_KEPT_LINES = 2000  # of vLLM's log
_LONGEST_CAUSE = 800  # characters
_DRAIN_SECONDS = 0.3
_STDERR = 2  # the file descriptor, which child processes inherit
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")
_LOGGED_ERROR = re.compile(r"\bERROR .*?\[[\w./]+:\d+\] (.*)")
_EXCEPTION = re.compile(r"(?:\w+\.)*(\w*(?:Error|Exception))(: .+)?")
# An error that gives no cause, but points to another process's.
_ONLY_POINTS = re.compile(r"initialization failed|check the logs|Error raised in subprocess")


def start(model: str, arguments: dict[str, Any]) -> Any:
    """A `vllm.LLM` with the taps in its workers. A failure's error names the true cause."""
    environment = dict(_ENVIRONMENT)
    if vllm_version() < (0, 34):  # these may choose the V1 runner, which has no taps
        environment["VLLM_USE_V2_MODEL_RUNNER"] = "1"
    for name, value in environment.items():
        os.environ.setdefault(name, value)
    log: deque[str] = deque(maxlen=_KEPT_LINES)
    try:
        from vllm import LLM

        with _copied_stderr(log), _without_main_module(), _own_config_classes():
            return LLM(model=model, worker_extension_cls=protocol.WORKER_EXTENSION, **arguments)
    except Exception as error:  # it validates with several libraries
        time.sleep(_DRAIN_SECONDS)  # for the last lines of the processes that died
        raise UserError(
            Advice(
                f"vLLM did not start: {cause(error, list(log))}. Its settings are given with ",
                Use("engine_args", {"KEY": "VALUE"}),
                ".",
            )
        ) from error


def cause(error: Exception, log: Sequence[str]) -> str:
    """Why vLLM did not start, on one line.

    The error of a process that died is only in its log, to which the one raised here points.
    """
    text = explain(error) if isinstance(error, ValidationError) else " ".join(str(error).split())
    if _ONLY_POINTS.search(text):
        text = _logged_cause(log)
    return text[:_LONGEST_CAUSE].strip().rstrip(".") or type(error).__name__


def _logged_cause(log: Sequence[str]) -> str:
    """The last exception in the log that says more than where to look.

    vLLM also prints harmless tracebacks, so only those that it logged as errors count.
    """
    errors = []
    for line in log:
        if logged := _LOGGED_ERROR.search(line):
            errors.append(logged[1].rstrip())
    for index in reversed(range(len(errors))):
        exception = _EXCEPTION.fullmatch(errors[index])
        if exception and not _ONLY_POINTS.search(errors[index]):
            name, message = exception.groups()
            if message:
                return name + message
            return f"{name} at `{_last_source_line(errors[:index])}`"
    last = next((line.strip() for line in reversed(log) if line.strip()), "none")
    return f"its process ended with no error logged, as when killed for memory. Last line: {last}"


def _last_source_line(traceback: Sequence[str]) -> str:
    """The last line of a traceback that is neither blank nor Python's underlining."""
    for line in reversed(traceback):
        if line.strip(" ^~"):
            return line.strip()
    return ""


@contextmanager
def _copied_stderr(log: deque[str]) -> Iterator[None]:
    """Copy into `log` what the processes started within the block write to standard error."""
    read_end, write_end = os.pipe()
    saved_stderr = os.dup(_STDERR)

    def copy(stderr: int) -> None:
        with os.fdopen(read_end, "rb") as source, os.fdopen(stderr, "wb", buffering=0) as out:
            for line in source:  # until the last of those processes ends
                log.append(_COLOUR_CODE.sub("", line.decode(errors="replace")))
                with suppress(OSError):
                    out.write(line)

    threading.Thread(target=copy, args=(os.dup(_STDERR),), name="vllm-log", daemon=True).start()
    os.dup2(write_end, _STDERR)
    os.close(write_end)
    try:
        yield
    finally:
        os.dup2(saved_stderr, _STDERR)
        os.close(saved_stderr)


@contextmanager
def _without_main_module() -> Iterator[None]:
    """Hide the user's script from the processes that are spawned within the block.

    Each would run it again, and it may build an app or start vLLM.
    """
    script = sys.modules["__main__"]
    sys.modules["__main__"] = ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = script


@contextmanager
def _own_config_classes() -> Iterator[None]:
    """Put Transformers' own config classes back after the block.

    vLLM registers its classes over them, Qwen3.8's among them. The transformers engine could then
    not load that target in this process, as a replay must.
    """
    registered = CONFIG_MAPPING._extra_content
    before = dict(registered)
    try:
        yield
    finally:
        registered.clear()
        registered.update(before)
