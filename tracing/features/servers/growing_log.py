"""A log of requests and responses that a job is writing, and may have to go on with."""

import hashlib
import json
from collections import defaultdict, deque
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from dflash2 import atomic
from dflash2.errors import UserError
from dflash2.settings import Settings
from tracing.features.servers.answers import answer_in, well_formed
from tracing.format import disk
from tracing.request.entries import entry_request
from tracing.request.request import LoggedAnswer, NoRequest, Written

Place = tuple[int, int]  # of a row in the whole log: the prompt's index, and the turn's
_ROW_KEYS = {"request", "response", "metadata"}  # a log of release 510316f has no routes
_ROW_STARTS = (b'{"route": "/', b'{"request": {"model": ')


@dataclass
class Row:
    """A line of the log."""

    line: bytes
    answer: LoggedAnswer | None  # None if the request failed
    place: Place | None = None  # None until the job has claimed it


class GrowingLog:
    """JSON Lines that grow a whole row at a time. A row that a kill cut short is written again.

    A job first claims the rows that are there. Each row that it then adds is appended, and when
    it ends the rows are put in the order of the prompts, one for each turn.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = FileLock(path.with_name(f".{path.name}.lock"), timeout=0)
        self._rows: list[Row] = []  # in the file's order
        self._unclaimed: dict[bytes, deque[Row]] = defaultdict(deque)  # by their requests' keys
        self._has_rows_without_routes = False
        self._size = 0  # of the file's whole lines, in bytes
        self._accepted = False  # whether the file is known to be this job's
        self._changed = False  # whether a row is no longer as the file has it
        self.retagged = False  # whether rows that it held were given new tags

    def __enter__(self) -> "GrowingLog":
        disk.check_writable(self._path)
        try:
            self._lock.acquire()
        except Timeout:
            raise UserError(f"Another job is writing to {self._path}. Wait for it.") from None
        try:
            self._read()
        except BaseException:
            self._unlock()
            raise
        return self

    def __exit__(self, *error: object) -> None:
        try:
            if self._accepted:
                self._tidy()
        finally:
            self._unlock()

    def claim(
        self, place: Place, sent: Written, rewritten: Written, tags: dict[str, str]
    ) -> Row | None:
        """The row that the log holds for a request, if any. It gets this place and these tags.

        `rewritten` is the request as a row without a route would hold it.
        """
        rows = self._unclaimed.get(_exact_key(sent))
        if not rows and self._has_rows_without_routes:
            rows = self._unclaimed.get(_key_as_read(rewritten.body))
        if not rows:
            return None
        row = rows.popleft()
        row.place = place
        fields = json.loads(row.line)
        if fields["metadata"] != well_formed(tags):
            row.line = _line_of(fields | {"metadata": tags})
            self._changed = True
            self.retagged = True
        return row

    def accept(self) -> None:
        """Refuse the log if it holds a response that the job has not claimed, and would lose."""
        for number, row in enumerate(self._rows, 1):
            if row.place is None and not _is_failure(json.loads(row.line)["response"]):
                raise UserError(
                    f"{self._path} holds other requests, first on line {number}. "
                    "Give the prompts and options that it was collected with, or a new place."
                )
        self._accepted = True
        if self._changed:
            self._write(self._rows)

    def add(
        self, place: Place, sent: Written, response: dict[str, Any], tags: dict[str, str]
    ) -> Row:
        """Append a row, in place of any that was cut short."""
        fields = {"route": sent.route, "request": sent.body, "response": response, "metadata": tags}
        row = Row(_line_of(fields), answer_in(response), place)
        try:
            with self._path.open("ab") as file:
                file.truncate(self._size)
                self._size += file.write(row.line + b"\n")
        except OSError as error:
            raise atomic.unwritable(self._path, error) from None
        self._rows.append(row)
        return row

    def _read(self) -> None:
        data = self._path.read_bytes() if self._path.exists() else b""
        *lines, rest = data.split(b"\n")
        self._size = len(data) - len(rest)
        if _fields_in(rest):  # a whole row, which lacks only its line end
            lines.append(rest)
            self._changed = True
        elif not _is_cut_row(rest):
            raise self._not_a_log()
        keyed = [self._key_and_row(line) for line in lines if line.strip()]
        self._rows = [row for _, row in keyed]
        # A killed job can leave both a request's failure and its later answer, which counts.
        for key, row in sorted(keyed, key=lambda pair: pair[1].answer is None):
            self._unclaimed[key].append(row)

    def _key_and_row(self, line: bytes) -> tuple[bytes, Row]:
        """The key by which the job claims a line of the file, and the line's row."""
        written = _fields_in(line)
        if written is None:
            raise self._not_a_log()
        fields = well_formed(written)
        if json.dumps(fields) != json.dumps(written):
            line = _line_of(fields)
            self._changed = True
        if "route" in fields:
            key = _exact_key(Written(fields["route"], fields["request"]))
        else:
            key = _key_as_read(fields["request"])
            self._has_rows_without_routes = True
        return key, Row(line, answer_in(fields["response"]))

    def _tidy(self) -> None:
        """Leave the newest row of each turn, in order. A failure that was not claimed goes."""
        newest = {row.place: row for row in self._rows if row.place is not None}
        rows = [newest[place] for place in sorted(newest)]
        if rows != self._rows:
            self._write(rows)

    def _write(self, rows: list[Row]) -> None:
        data = b"".join(row.line + b"\n" for row in rows)
        atomic.write(self._path, data)
        self._size = len(data)

    def _unlock(self) -> None:
        Path(self._lock.lock_file).unlink(missing_ok=True)
        self._lock.release()

    def _not_a_log(self) -> UserError:
        return UserError(
            f"{self._path} holds something other than a collected log. Choose a new place."
        )


def _line_of(fields: dict[str, Any]) -> bytes:
    return json.dumps(well_formed(fields)).encode()


def _fields_in(line: bytes) -> dict[str, Any] | None:
    """The fields of a line; None unless it is a row of a collected log."""
    try:
        fields = json.loads(line)
    except (ValueError, RecursionError):
        return None
    if not isinstance(fields, dict) or not fields.keys() >= _ROW_KEYS:
        return None
    is_exchange = isinstance(fields["request"], dict) and isinstance(fields["response"], dict)
    return fields if is_exchange else None


def _is_failure(response: dict[str, Any]) -> bool:
    """Whether a row's response is only a job's note of why it got none."""
    return response.keys() <= {"error", "status"}


def _is_cut_row(text: bytes) -> bool:
    """Whether a text is empty, or begins as a row does and is no whole JSON value."""
    if not any(text[: len(start)] == start[: len(text)] for start in _ROW_STARTS):
        return False
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return True
    return False


def _exact_key(sent: Written) -> bytes:
    """What two requests share only if they go to one route with the same body."""
    return hashlib.sha256(_line_of({"route": sent.route, "request": sent.body})).digest()


def _key_as_read(body: dict[str, Any]) -> bytes:
    """What two bodies share if they ask a model the same, however each is written."""
    fields = json.loads(_line_of(body))
    fields.pop("repeat_penalty", None)  # it is read only where `repetition_penalty` is absent
    try:
        request = entry_request({"request": fields})
    except NoRequest:
        return b""
    messages = [message.model_dump() for message in request.messages]
    settings = asdict(Settings(**request.options))
    asked = [messages, request.tools, request.template_args, settings, request.for_servers]
    return hashlib.sha256(json.dumps([body.get("model"), asked], sort_keys=True).encode()).digest()
