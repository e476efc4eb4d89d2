"""The files in a model's folder. The vLLM tap uses this, so it needs no hub client and no torch."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import Any

from dflash2.errors import UserError, first_line

INDEX = "model.safetensors.index.json"
MASK_EMBEDDING = "mask_embedding.pt"
_READ_BYTES = 1 << 24


def read_json(path: Path) -> dict[str, Any]:
    """The JSON object in one of a model's files."""
    try:
        content = json.loads(path.read_bytes())
    except FileNotFoundError:
        raise UserError(f"{path.parent} has no {path.name}, so it is not a model.") from None
    except ValueError as error:
        raise UserError(f"{path} is not valid JSON: {first_line(error)}.") from None
    if not isinstance(content, dict):
        raise UserError(f"{path} must hold a JSON object.")
    return content


def resolved_revision(folder: Path) -> str | None:
    """The commit that a folder in the hub's cache holds."""
    return folder.name if folder.parent.name == "snapshots" else None


def shard_names(index: Path) -> list[str]:
    """The files that an index lists. They may have any name, but lie within its folder."""
    weight_map = read_json(index).get("weight_map")
    if not weight_map or not isinstance(weight_map, dict):
        raise UserError(f"{index} has no weight_map, so it lists no weights.")
    names = sorted(set(map(str, weight_map.values())))
    for name in names:
        if PurePosixPath(name).is_absolute() or ".." in PurePosixPath(name).parts:
            raise UserError(f"{index} lists {name}, which lies outside the model's folder.")
    return names


def weight_files(folder: Path) -> list[Path]:
    """The safetensors files, whether or not they are all there."""
    names = shard_names(folder / INDEX) if (folder / INDEX).exists() else ["model.safetensors"]
    return [folder / name for name in names]


def weights_hash(folder: Path) -> str:
    """SHA-256 of a model's safetensors files."""
    return files_hash(weight_files(folder))


def files_hash(paths: Iterable[Path]) -> str:
    """SHA-256 of some files, one after another."""
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            while chunk := file.read(_READ_BYTES):
                digest.update(chunk)
    return digest.hexdigest()
