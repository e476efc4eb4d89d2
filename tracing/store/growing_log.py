"""A log of requests and responses that a job is writing, and may have to go on with."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from dflash2.errors import UserError
from tracing.format import disk


class GrowingLog:
    """JSON Lines that grow a whole row at a time. A row that a kill cut short is written again."""

    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, FileLock(path.with_name(f".{path.name}.lock"), timeout=0)
        self._rows: Iterator[bytes] = iter(())

    def __enter__(self) -> "GrowingLog":
        disk.check_writable(self._path)
        try:
            self._lock.acquire()
        except Timeout:
            raise UserError(f"Another job is writing to {self._path}. Wait for it.") from None
        data = self._path.read_bytes() if self._path.exists() else b""
        *whole, self._cut = data.split(b"\n")
        self._rows, self._size = iter(whole), len(data) - len(self._cut)
        return self

    def __exit__(self, *error: object) -> None:
        Path(self._lock.lock_file).unlink(missing_ok=True)
        self._lock.release()

    def held(self, body: dict[str, Any]) -> dict[str, Any] | None:
        """The next row's response, which must be to this request."""
        start = json.dumps({"request": body}).encode()[:-1]
        if (row := next(self._rows, None)) is None:
            if self._cut[: len(start)] != start[: len(self._cut)]:
                raise self._of_others()
            return None
        if not row.startswith(start):
            raise self._of_others()
        return dict(json.loads(row)["response"])

    def add(self, body: Any, response: dict[str, Any], tags: dict[str, str]) -> dict[str, Any]:
        row = json.dumps({"request": body, "response": response, "metadata": tags})
        try:
            with self._path.open("ab") as file:
                file.truncate(self._size)
                self._size, self._cut = self._size + file.write(row.encode() + b"\n"), b""
        except OSError as error:
            raise UserError(f"{self._path} cannot be written: {error.strerror}.") from None
        return response

    def check_all_were_asked(self) -> None:
        if next(self._rows, None) is not None:
            raise self._of_others()

    def _of_others(self) -> UserError:
        return UserError(
            f"{self._path} holds something else, or other requests. Choose a new place."
        )
