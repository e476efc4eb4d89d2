"""Calling a server again after a failure that may pass, and telling when the server is gone."""

import time
from collections.abc import Callable
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from itertools import count
from typing import TypeVar

from dflash2.errors import UserError
from tracing.engines.server import Broken, Refused, TimedOut, Unreachable

Result = TypeVar("Result")

PAUSES = (0.5, 1.0, 2.0, 4.0)  # seconds before each further try, unless the server asks for more
MOST_WAITING = 90  # seconds of pauses for one request
_BAD_REQUEST = (400, 413, 422)
_BUSY = (408, 429, 502, 503, 504, 529)
_INTERNAL_ERROR = 500  # may pass, but llama.cpp also gives it to a request that it cannot read
_ALIKE_BEFORE_NO_RETRIES = 2  # requests in a row
_ALIKE_BEFORE_GIVING_UP = 3


class NoAnswer(UserError):
    """The server reported success, but what it sent holds no answer."""

    def __init__(self, message: str, is_json: bool) -> None:
        super().__init__(message)
        self.is_json = is_json


class Failure(Exception):
    """A call that failed, with the error of its last try."""

    def __init__(self, error: UserError, tries: int) -> None:
        super().__init__(error)
        self.error = error
        self.tries = tries

    @property
    def status(self) -> int | None:
        """The HTTP status; None if no whole response came."""
        if isinstance(self.error, Refused):
            return self.error.status
        return 200 if isinstance(self.error, NoAnswer) else None

    @property
    def kind(self) -> int | type[UserError]:
        """What two failures share if they are alike."""
        return self.status or type(self.error)

    @property
    def is_refusal(self) -> bool:
        """Whether the server turned this request down, as opposed to failing at it."""
        if isinstance(self.error, NoAnswer):
            return self.error.is_json
        return self.status in _BAD_REQUEST

    @property
    def may_pass(self) -> bool:
        """Whether another try may work. After a time-out the server may still be at the first."""
        if isinstance(self.error, Refused):
            return self.status in (*_BUSY, _INTERNAL_ERROR)
        return isinstance(self.error, NoAnswer | Broken | Unreachable)

    @property
    def is_the_servers(self) -> bool:
        """Whether the failure points at the server's state, and not at the request."""
        return self.status in _BUSY or isinstance(self.error, TimedOut | Broken | Unreachable)

    @property
    def wait(self) -> float:
        """The seconds for which the server asked to be left alone."""
        return seconds_in(self.error.retry_after) if isinstance(self.error, Refused) else 0

    @property
    def cause(self) -> str:
        """What went wrong, in the server's own words where it gave any."""
        if isinstance(self.error, Refused):
            return self.error.words or "the server gave no reason"
        return self.error.message

    def circumstances(self, route: str) -> str:
        """The status, the route, the number of tries and any wait that the server asked for."""
        text = f"status {self.status} from {route}" if self.status else f"no status from {route}"
        if self.tries > 1:
            text += f", {self.tries} tries"
        if self.wait:
            text += f", asked to wait {self.wait:,.0f} s"
        return text


def seconds_in(retry_after: str) -> float:
    """The wait that a Retry-After header asks for, as seconds or a date; 0 if it is neither."""
    if retry_after.replace(".", "", 1).isdecimal():
        return float(retry_after)
    try:
        moment = parsedate_to_datetime(retry_after)
    except (ValueError, OverflowError):
        return 0
    moment = moment.replace(tzinfo=moment.tzinfo or UTC)
    return max(0, (moment - datetime.now(UTC)).total_seconds())


class Retries:
    """Makes the calls of one job. It stops retrying a failure that call after call ends with."""

    def __init__(self, only_statuses: bool = False) -> None:
        # At first contact, a failure with no status is most likely a wrong address.
        self._only_statuses = only_statuses
        self._last: Failure | None = None
        self._alike = 0  # the calls in a row that ended as the last one did

    @property
    def hopeless(self) -> bool:
        """Whether so many calls in a row found the server unwell that more are of no use."""
        unwell = self._last is not None and self._last.is_the_servers
        return unwell and self._alike >= _ALIKE_BEFORE_GIVING_UP

    def call(
        self, attempt: Callable[[], Result], on_pause: Callable[[Failure, float], object]
    ) -> Result:
        """Return what `attempt` returns, or raise `Failure` once it is not worth another try."""
        waited = 0.0
        for tries in count(1):
            try:
                result = attempt()
            except UserError as error:
                failure = Failure(error, tries)
                pause = self._pause_after(failure)
                if pause is None or waited + pause > MOST_WAITING:
                    self._alike = self._alike + 1 if self._repeats(failure) else 1
                    self._last = failure
                    raise failure from None
                on_pause(failure, pause)
                time.sleep(pause)
                waited += pause
            else:
                break
        self._last = None
        return result

    def _repeats(self, failure: Failure) -> bool:
        return self._last is not None and self._last.kind == failure.kind

    def _pause_after(self, failure: Failure) -> float | None:
        """The seconds to wait before another try; None if there is to be none."""
        if not failure.may_pass or failure.tries > len(PAUSES):
            return None
        if self._only_statuses and failure.status is None:
            return None
        if self._repeats(failure) and self._alike >= _ALIKE_BEFORE_NO_RETRIES:
            return None
        return max(failure.wait, PAUSES[failure.tries - 1])
