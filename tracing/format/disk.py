"""Reading files within a limit, as people save them, and checking where one will go."""

import gzip
import hashlib
import io
import os
import time
import zlib
from collections.abc import Sequence
from pathlib import Path

import platformdirs

from dflash2.errors import UserError, first_line

# These two encodings use only ASCII bytes, so ordinary text can pass for them.
_NEVER_GUESSED = ("hz", "utf-7")
_GZIP_SIGNATURE = b"\x1f\x8b"
_CHUNK_BYTES = 1 << 24
_FIRST_BYTES = 200  # enough to tell what sort of file it is
SETTLED_SECONDS = 2.0  # the coarsest clock of a file system: a younger file may change unseen


def read_limited(path: Path, limit: int) -> bytes:
    """The file's bytes, unzipped if it is gzip, whatever its name."""
    too_large = UserError(f"{path.name} is over the limit of {limit >> 20:,} MiB, unzipped.")
    try:
        with path.open("rb") as file:
            stream = _unzipped(file)
            if os.fstat(file.fileno()).st_size > limit:
                raise too_large
            chunks = []
            size = 0
            while chunk := stream.read(_CHUNK_BYTES):
                chunks.append(chunk)
                size += len(chunk)
                if size > limit:
                    raise too_large
            return b"".join(chunks)
    except FileNotFoundError:
        raise UserError(f"There is no file {path}.") from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise UserError(f"{path.name} is a cut or damaged gzip file. Copy it again.") from None
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror or first_line(error)}.") from None


def first_bytes(path: Path) -> bytes:
    """The start of a file, unzipped if it is gzip.

    Empty if the file cannot be read: `read_limited` will say why.
    """
    try:
        with path.open("rb") as file:
            return _unzipped(file).read(_FIRST_BYTES)
    except (OSError, EOFError, zlib.error):
        return b""


def _unzipped(file: io.BufferedReader) -> io.BufferedIOBase:
    if file.peek(2).startswith(_GZIP_SIGNATURE):
        return gzip.GzipFile(fileobj=file)
    return file


def decode(data: bytes, name: str, errors: str = "strict") -> tuple[str, list[str]]:
    """A file's text, with a notice if it is not Unicode, since its encoding is then a guess."""
    import chardet  # slow to import, and most traces need none

    uncoloured = data.replace(b"\x1b[", b"[")  # a terminal's codes would make it pass for binary
    guess = chardet.detect(uncoloured, max_bytes=len(data) + 1, exclude_encodings=_NEVER_GUESSED)
    encoding = guess["encoding"]
    if encoding is None:
        raise UserError(f"{name} is not a text file: it looks like {guess['mime_type']}.")
    try:
        text = data.decode(encoding, errors).lstrip("\ufeff")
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
