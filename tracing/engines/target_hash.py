"""The hash of a target that lies in a folder, where no hub revision names its weights."""

import json
from contextlib import suppress
from pathlib import Path

from dflash2 import atomic
from dflash2.errors import UserError
from dflash2.loading.model_files import files_hash, resolved_revision, weight_files
from tracing.engines.interface import Progress, silent
from tracing.format import disk
from tracing.format.trace import content_hash
from tracing.request.models import Models


def target_hash(models: Models, progress: Progress = silent) -> str | None:
    """SHA-256 of a local target's weight files; None for a hub's or a server's target.

    A large target takes a minute to read, so its hash is kept until one of its files changes.
    """
    folder = Path(models.target).expanduser()
    if models.server or not folder.is_dir() or resolved_revision(folder):
        return None
    files = _weight_files(folder)
    if not files:
        return None
    stamp = disk.stamp_of(files)
    folder_key = content_hash(str(folder.resolve()))[:32]
    cache_file = disk.cache_folder() / "weights" / f"{folder_key}.json"
    with suppress(OSError, ValueError, KeyError):
        return str(json.loads(cache_file.read_bytes())[stamp])
    progress(f"Hashing the weights of {models.target}", None)
    try:
        digest = files_hash(files)
    except OSError as error:
        raise UserError(f"{error.filename} cannot be read: {error.strerror}.") from None
    if stamp is not None:
        with suppress(UserError):  # a full or read-only disk only costs time
            atomic.write(cache_file, json.dumps({stamp: digest}).encode())
    return digest


def _weight_files(folder: Path) -> list[Path]:
    """The files that an engine may load, without those of other models in the folder's folders."""
    named = {*weight_files(folder), *folder.glob("*.safetensors")}
    safetensors = sorted(path for path in named if path.is_file())
    return safetensors or sorted(folder.glob("pytorch_model*.bin"))
