"""Reading files within a limit, as people save them, and checking where one will go."""

import codecs
import gzip
import hashlib
import io
import os
import re
import time
import zlib
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

import platformdirs

from dflash2.errors import UserError, first_line

# These two encodings use only ASCII bytes, so ordinary text can pass for them.
_NEVER_GUESSED = ("hz", "utf-7")
_GZIP_SIGNATURE = b"\x1f\x8b"
_CHUNK_BYTES = 1 << 18
# A log that was truncated under its writer, or by a crash, has a run of NULs. No text has four.
_HOLE = re.compile(rb"(?:\0{4})+")
# A gzip file may always expand to this much. Beyond it, real logs are well within the ratio.
_UNZIPPED_BYTES = 512 << 20
_UNZIPPED_LINES = 10_000_000
_MOST_RATIO = 100
_FIRST_BYTES = 200  # enough to tell what sort of file it is
LARGE_BYTES = 1 << 20
SETTLED_SECONDS = 2.0  # the coarsest clock of a file system: a younger file may change unseen


class NotText(UserError):
    """A file holds binary data."""


def read_limited(path: Path, limit: int) -> bytes:
    """The file's bytes, unzipped if it is gzip, whatever its name."""
    too_large = UserError(f"{path.name} is over the limit of {limit >> 20:,} MiB, unzipped.")
    with _opened(path) as file:
        if os.fstat(file.fileno()).st_size > limit:
            raise too_large
        chunks = []
        size = 0
        for chunk in _chunks(file):
            chunks.append(chunk)
            size += len(chunk)
            if size > limit:
                raise too_large
        return b"".join(chunks)


def text_pieces(path: Path) -> Generator[str, None, None]:
    """Yield a file's text a piece at a time, unzipped if it is gzip, and without its NULs.

    The encoding is told from the start of the text. Bytes that do not fit it are replaced.
    """
    with _opened(path) as file:
        chunks = _chunks(file)
        start = _start_of_text(chunks)
        encoding = _encoding(_HOLE.sub(b"", start), path.name)
        if start.isascii() and not encoding.lower().startswith("utf"):  # nothing to guess from yet
            encoding = "utf-8"
        for piece in codecs.iterdecode(chain([start], chunks), encoding, "replace"):
            yield piece.replace("\0", "").replace("\ufeff", "")


def _start_of_text(chunks: Iterator[bytes]) -> bytes:
    """Take enough chunks to tell a text's encoding, from after any hole that it begins with."""
    start = next(chunks, b"")
    if not _HOLE.match(start):
        return start
    for chunk in chain([start], chunks):
        if after_hole := chunk.lstrip(b"\0"):
            return after_hole + next(chunks, b"")
    return b""


def check_expansion(path: Path) -> None:
    """Refuse a gzip file that expands far more than real text does, before any work on its text."""
    with _opened(path) as file:
        if not _is_gzip(file):
            return
        zipped_size = os.fstat(file.fileno()).st_size
        most_bytes = max(_UNZIPPED_BYTES, _MOST_RATIO * zipped_size)
        most_lines = max(_UNZIPPED_LINES, zipped_size)
        size = 0
        lines = 0
        for chunk in _chunks(file):
            size += len(chunk)
            lines += max(chunk.count(b"\n"), chunk.count(b"\r"))
            if size > most_bytes:
                raise _expands_past(f"{most_bytes >> 20:,} MiB", path)
            if lines > most_lines:
                raise _expands_past(f"{most_lines:,} lines", path)


def _expands_past(limit: str, path: Path) -> UserError:
    return UserError(
        f"{path.name} unzips to over {limit}, the limit for a gzip file of its size. "
        "If it is a real log, unzip it first."
    )


@contextmanager
def _opened(path: Path) -> Iterator[io.BufferedReader]:
    """An open file. A failure to read or unzip it is a `UserError`."""
    try:
        with path.open("rb") as file:
            yield file
    except FileNotFoundError:
        raise UserError(f"There is no file {path}.") from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise UserError(f"{path.name} is a cut or damaged gzip file. Copy it again.") from None
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror or first_line(error)}.") from None


def first_bytes(path: Path, count: int = _FIRST_BYTES) -> bytes:
    """The start of a file, unzipped if it is gzip.

    Empty if the file cannot be read: `read_limited` will say why.
    """
    try:
        with path.open("rb") as file:
            return _unzipped(file).read(count)
    except (OSError, EOFError, zlib.error):
        return b""


def is_large(path: Path) -> bool:
    """Whether a file, unzipped, is too large to be parsed only to find out what it is."""
    return len(first_bytes(path, LARGE_BYTES)) == LARGE_BYTES


def _chunks(file: io.BufferedReader) -> Iterator[bytes]:
    stream = _unzipped(file)
    while chunk := stream.read(_CHUNK_BYTES):
        yield chunk


def _unzipped(file: io.BufferedReader) -> io.BufferedIOBase:
    return gzip.GzipFile(fileobj=file) if _is_gzip(file) else file


def _is_gzip(file: io.BufferedReader) -> bool:
    return file.peek(2).startswith(_GZIP_SIGNATURE)


def _encoding(data: bytes, name: str) -> str:
    """The likeliest encoding of some bytes. They are refused if they are not text."""
    import chardet  # slow to import, and most traces need none

    uncoloured = data.replace(b"\x1b[", b"[")  # a terminal's codes would make it pass for binary
    guess = chardet.detect(uncoloured, max_bytes=len(data) + 1, exclude_encodings=_NEVER_GUESSED)
    if guess["encoding"] is None:
        raise NotText(f"{name} is not a text file: it looks like {guess['mime_type']}.")
    return guess["encoding"]


def decode(data: bytes, name: str) -> tuple[str, list[str]]:
    """A file's text, with a notice if it is not Unicode, since its encoding is then a guess."""
    encoding = _encoding(data, name)
    try:
        text = data.decode(encoding).lstrip("\ufeff")
    except UnicodeDecodeError as error:
        raise UserError(f"{name} is cut off or damaged at byte {error.start:,}.") from None
    if encoding.lower().startswith(("utf", "ascii")):
        return text, []
    notice = (
        f"{name} is not Unicode. It was read as {encoding}; if that is wrong, save it as UTF-8."
    )
    return text, [notice]


def check_writable(path: Path) -> None:
    """Refuse a path that cannot be written, before the work that would fill it."""
    if path.is_dir():
        raise UserError(f"{path} is a folder. Give a file name.")
    parent = next(folder for folder in path.absolute().parents if folder.exists())
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise UserError(f"{path} cannot be written: {parent} is not a writable folder.")


def cache_folder() -> Path:
    """The folder for results that can always be worked out again."""
    chosen = os.environ.get("DFLASH2_LENS_CACHE")
    return Path(chosen or platformdirs.user_cache_dir("dflash2-lens"))


def stamp_of(files: Sequence[Path]) -> str | None:
    """A text that changes when any of these files does. None if that cannot be promised."""
    stamps = []
    for path in files:
        try:
            stat = path.stat()
        except OSError:
            return None
        ages = (time.time() - stat.st_mtime, time.time() - stat.st_ctime)
        if any(abs(age) < SETTLED_SECONDS for age in ages):
            return None
        stamps.append((path.name, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino))
    return hashlib.sha256(repr(stamps).encode()).hexdigest()
