"""Reading files within a limit, as people save them, and checking where one will go."""

import codecs
import gzip
import os
import re
import zlib
from pathlib import Path

from dflash2.errors import UserError, first_line

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_FOREIGN = {
    b"PK\x03\x04": "a zip archive or an Excel workbook",
    b"\xd0\xcf\x11\xe0": "an old Office document",
    b"%PDF-": "a PDF",
    b"\x89PNG": "a picture",
    b"{\\rtf": "rich text",
    b"PAR1": "a Parquet table",
}
# Curly quotes, dashes, the ellipsis, the euro and the hard space: alike in Windows' code pages.
_SHARED_PUNCTUATION = re.compile(rb"[\x80\x85\x91-\x97\xa0]")


def read_limited(path: Path, limit: int) -> bytes:
    """The file's bytes, unzipped if it is gzip, whatever its name."""
    too_large = UserError(f"{path.name} is over the limit of {limit >> 20:,} MiB, unzipped.")
    try:
        with path.open("rb") as file:
            zipped = file.peek(2)[:2] == b"\x1f\x8b"
            if os.fstat(file.fileno()).st_size > limit:
                raise too_large
            stream = gzip.GzipFile(fileobj=file) if zipped else file
            chunks, size = [], 0
            while chunk := stream.read(1 << 24):
                chunks.append(chunk)
                if (size := size + len(chunk)) > limit:
                    raise too_large
            return b"".join(chunks)
    except FileNotFoundError:
        raise UserError(f"There is no file {path}.") from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise UserError(f"{path.name} is a cut or damaged gzip file. Copy it again.") from None
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror or first_line(error)}.") from None


def decode(data: bytes, name: str) -> str:
    """UTF-8, or UTF-16 or UTF-32. Other encodings cannot be told apart, so they are refused."""
    for signature, kind in _FOREIGN.items():
        if data.startswith(signature):
            raise UserError(f"{name} is {kind}, not a text file. Save it as UTF-8 text.")
    encoding = next((encoding for mark, encoding in _MARKS if data.startswith(mark)), None)
    if encoding is None and 5 * data[:200].count(0) > len(data[:200]):  # UTF-16 with no mark
        little = data[1:200:2].count(0) > data[:200:2].count(0)
        encoding = "utf-16-le" if little else "utf-16-be"
    try:
        return data.decode(encoding or "utf-8").lstrip("\ufeff")
    except UnicodeDecodeError as error:
        if "end of data" in error.reason or "truncated" in error.reason:
            raise UserError(f"{name} is cut off in the middle of a character.") from None
        if encoding is None and _SHARED_PUNCTUATION.sub(b"", data).isascii():
            return data.decode("cp1252")
        raise UserError(
            f"{name} is in an encoding other than UTF-8 or UTF-16 (see byte {error.start:,}). "
            'Save it as UTF-8; in Excel that is "CSV UTF-8".'
        ) from None


def check_writable(path: Path) -> None:
    """Fail before the work that would fill `path`, not after it."""
    if path.is_dir():
        raise UserError(f"{path} is a folder. Give a file name.")
    parent = next(folder for folder in path.absolute().parents if folder.exists())
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise UserError(f"{path} cannot be written: {parent} is not a writable folder.")
