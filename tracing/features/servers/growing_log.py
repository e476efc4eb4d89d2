"""A log of requests and responses that a job is writing, and may have to go on with."""

import json
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from dflash2 import atomic
from dflash2.errors import UserError
from tracing.format import disk


class GrowingLog:
    """JSON Lines that grow a whole row at a time. A row that a kill cut short is written again."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = FileLock(path.with_name(f".{path.name}.lock"), timeout=0)
        self._rows: list[bytes] = []  # the whole rows that it held at the start
        self._asked = 0  # how many of those the job has come to
        self._cut_row = b""  # the start of a last row that was cut short
        self._size = 0  # of the whole rows, in bytes
        self._unsaved_tags = False
        self.retagged = False  # whether rows that it held were saved with new tags

    def __enter__(self) -> "GrowingLog":
        disk.check_writable(self._path)
        try:
            self._lock.acquire()
        except Timeout:
            raise UserError(f"Another job is writing to {self._path}. Wait for it.") from None
        data = self._path.read_bytes() if self._path.exists() else b""
        *self._rows, self._cut_row = data.split(b"\n")
        self._size = len(data) - len(self._cut_row)
        return self

    def __exit__(self, *error: object) -> None:
        Path(self._lock.lock_file).unlink(missing_ok=True)
        self._lock.release()

    def held(self, body: dict[str, Any], tags: dict[str, str]) -> dict[str, Any] | None:
        """The response in the next row, or None if the log has no more rows.

        The row must be of this request, and it gets these tags.
        """
        start = json.dumps({"request": body}).encode()[:-1]  # without the closing brace
        if self._asked == len(self._rows):
            if self._cut_row[: len(start)] != start[: len(self._cut_row)]:
                raise self._not_this_jobs()
            self._save_tags()
            return None
        if not self._rows[self._asked].startswith(start):
            raise self._not_this_jobs()
        row = json.loads(self._rows[self._asked])
        if row.get("metadata") != tags:
            self._rows[self._asked] = json.dumps(row | {"metadata": tags}).encode()
            self._unsaved_tags = True
        self._asked += 1
        return dict(row["response"])

    def add(self, body: Any, response: dict[str, Any], tags: dict[str, str]) -> dict[str, Any]:
        """Append a row, in place of any that was cut short, and return its response."""
        row = json.dumps({"request": body, "response": response, "metadata": tags})
        try:
            with self._path.open("ab") as file:
                file.truncate(self._size)
                self._size += file.write(row.encode() + b"\n")
                self._cut_row = b""
        except OSError as error:
            raise UserError(f"{self._path} cannot be written: {error.strerror}.") from None
        return response

    def finish(self) -> None:
        """Refuse a log that has more rows than the job asked for."""
        if self._asked < len(self._rows):
            raise self._not_this_jobs()
        self._save_tags()

    def _save_tags(self) -> None:
        """Write the rows again if tags changed, once all are known to be this job's."""
        if self._unsaved_tags:
            data = b"".join(row + b"\n" for row in self._rows)
            atomic.write(self._path, data)
            self._size = len(data)
            self._unsaved_tags = False
            self.retagged = True

    def _not_this_jobs(self) -> UserError:
        return UserError(
            f"{self._path} holds something else, or other requests. Choose a new place."
        )
