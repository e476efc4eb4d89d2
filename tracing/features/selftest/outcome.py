"""A self-test's outcome, in words that can be pasted into a bug report."""

import re
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from dflash2.errors import UserError, first_line
from tracing.request.flags import for_the_command_line

Status = Literal["passed", "failed", "skipped"]
Check = tuple[str, Callable[[], str]]  # its name, and the function that makes it


class CheckSkipped(Exception):
    """The check cannot be made here. It says why."""


class Failed(Exception):
    """The check was made, and found this."""


@dataclass(frozen=True)
class CheckResult:
    name: str
    status: Status
    detail: str
    seconds: float


@dataclass
class Report:
    """The machine's description, each check's result, and the figures at full size if any."""

    machine: dict[str, str]
    checks: list[CheckResult] = field(default_factory=list)
    full_size: dict[str, Any] | None = None

    @property
    def passed(self) -> bool:
        return not self.count("failed")

    def count(self, status: Status) -> int:
        return sum(check.status == status for check in self.checks)


def attempt(name: str, check: Callable[[], str]) -> CheckResult:
    """Make a check, which returns what it found or raises. Whatever it raises is a result too."""
    started = time.perf_counter()
    status: Status = "failed"
    try:
        detail = check()
        status = "passed"
    except CheckSkipped as reason:
        detail = str(reason)
        status = "skipped"
    except Failed as error:
        detail = str(error)
    except UserError as error:
        detail = for_the_command_line(error.message)
    except Exception as error:  # a broken driver or kernel may raise anything
        frame = traceback.extract_tb(error.__traceback__)[-1]
        place = f"{Path(frame.filename).name}:{frame.lineno}"
        detail = f"{type(error).__name__} in {place}: {first_line(error)}"
    return CheckResult(name, status, without_paths(detail), round(time.perf_counter() - started, 1))


def without_paths(text: str) -> str:
    """The text with each path cut to its last part, since the rest may hold the user's name."""
    return re.sub(r"(?<![\w:/.])(?:[A-Za-z]:)?(?:[/\\][^/\\\s'\"]+)+[/\\]", ".../", text)
