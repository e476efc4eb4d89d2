"""Writing a file whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dflash2.errors import UserError, first_line

LEFTOVERS = ".*.part"  # what a killed writer leaves in its folder


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch file to fill. It takes the place of `path` only once it is whole and on disk."""
    scratch = path.parent / f".{path.name[:100]}.{secrets.token_hex(4)}.part"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        scratch.touch()
        mode = scratch.stat().st_mode
        yield scratch
        scratch.chmod(mode)  # safetensors puts a private file in its place
        with scratch.open("r+b") as file:
            os.fsync(file.fileno())
        scratch.replace(path)
    except OSError as error:
        raise unwritable(path, error) from None
    finally:
        with suppress(OSError):
            scratch.unlink()


def unwritable(path: Path, error: OSError) -> UserError:
    """The error to show a user when `path` could not be written."""
    return UserError(
        f"{path} cannot be written: {error.strerror or first_line(error)}. "
        "Free some space or choose another place; finished files are kept."
    )


def write(path: Path, data: bytes) -> Path:
    """Write `data` to `path`, whole or not at all, and return the path."""
    with replacing(path) as scratch:
        scratch.write_bytes(data)
    return path
