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
_KEPT_LINES, _LONGEST_CAUSE, _DRAIN_SECONDS = 2000, 800, 0.3
_LOGGED_ERROR = re.compile(r"\bERROR .*?\[[\w./]+:\d+\] (.*)")
_EXCEPTION = re.compile(r"(?:\w+\.)*(\w*(?:Error|Exception))(: .+)?")
_ONLY_POINTS = re.compile(r"initialization failed|check the logs|Error raised in subprocess")


def start(model: str, arguments: dict[str, Any]) -> Any:
    choice = {"VLLM_USE_V2_MODEL_RUNNER": "1"} if vllm_version() < (0, 34) else {}
    for name, value in (_ENVIRONMENT | choice).items():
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
    """The error of a process that died is only in its log, to which the one raised here points."""
    text = explain(error) if isinstance(error, ValidationError) else " ".join(str(error).split())
    if _ONLY_POINTS.search(text):
        text = _logged_cause(log)
    return text[:_LONGEST_CAUSE].strip().rstrip(".") or type(error).__name__


def _logged_cause(log: Sequence[str]) -> str:
    """vLLM also prints harmless tracebacks, so only those that it logged as errors count."""
    errors = [found[1].rstrip() for line in log if (found := _LOGGED_ERROR.search(line))]
    for end, line in reversed(list(enumerate(errors))):
        if (found := _EXCEPTION.fullmatch(line)) and not _ONLY_POINTS.search(line):
            source = (x.strip() for x in reversed(errors[:end]) if x.strip(" ^~"))
            return found[1] + (found[2] or f" at `{next(source, '')}`")
    last = next((line.strip() for line in reversed(log) if line.strip()), "none")
    return f"its process ended with no error logged, as when killed for memory. Last line: {last}"


@contextmanager
def _copied_stderr(log: deque[str]) -> Iterator[None]:
    """Processes started within the block write to our standard error through `log`."""
    reading, writing = os.pipe()
    terminal = os.dup(2)

    def copy(place: int) -> None:
        with os.fdopen(reading, "rb") as source, os.fdopen(place, "wb", buffering=0) as out:
            for line in source:  # until the last of those processes ends
                log.append(re.sub(r"\x1b\[[\d;]*m", "", line.decode(errors="replace")))
                with suppress(OSError):
                    out.write(line)

    threading.Thread(target=copy, args=(os.dup(2),), name="vllm-log", daemon=True).start()
    os.dup2(writing, 2)
    os.close(writing)
    try:
        yield
    finally:
        os.dup2(terminal, 2)
        os.close(terminal)


@contextmanager
def _without_main_module() -> Iterator[None]:
    """A spawned process runs its parent's script again, which may build an app or start vLLM."""
    script = sys.modules["__main__"]
    sys.modules["__main__"] = ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = script


@contextmanager
def _own_config_classes() -> Iterator[None]:
    """vLLM registers its config classes over those of Transformers, Qwen3.8's among them. The
    transformers engine could then not load that target in this process, as a replay must."""
    registered = CONFIG_MAPPING._extra_content
    before = dict(registered)
    try:
        yield
    finally:
        registered.clear()
        registered.update(before)
