"""Finding a model's files, in a folder or on the Hugging Face hub."""

import glob
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from huggingface_hub import errors, get_cached_repo_tree, snapshot_download

from dflash2.advice import Advice, Use
from dflash2.english import quoted
from dflash2.errors import UserError, first_line, listed
from dflash2.loading.model_files import MASK_EMBEDDING, resolved_revision, shard_names

SMALL_FILES = ("*.json", "*.jinja", "*.txt", "*.model", "*.tiktoken")
DRAFTER_FILES = ("*.json", MASK_EMBEDDING)
_NOT_FOUND_STATUSES = (401, 403, 404)  # the hub answers alike for private and absent models


class NoSuchRevision(UserError):
    """The hub has a model, but not the revision that was asked for."""


def locate(
    name: str,
    revision: str | None = None,
    files: Sequence[str] = SMALL_FILES,
    refresh: bool = False,
    **download: Any,
) -> Path:
    """A folder with the model's `files`, downloading those that are not cached yet.

    Unless `refresh` is set, a whole cached copy is used without asking the hub for a newer one.
    """
    folder = Path(name).expanduser()
    if name and folder.is_dir():
        return folder
    if name.startswith((".", "/", "~")) or name.count("/") > 1 or folder.exists():
        raise UserError(f"There is no model folder {name}. Give a folder or a hub id (owner/name).")
    download |= {"revision": revision, "allow_patterns": list(files)}
    if not any("/" in pattern for pattern in files):  # a pattern's * would match in subfolders too
        download["ignore_patterns"] = ["*/*"]
    if not refresh:
        with suppress(Exception):  # whatever is wrong, the download below says so or mends it
            get_cached_repo_tree(name, revision=revision)  # without it a part passes for the whole
            return Path(snapshot_download(name, local_files_only=True, **download))
    try:
        return Path(snapshot_download(name, **download))
    except errors.HFValidationError:
        problem = f"{quoted(name)} is neither a folder nor a hub id. Hub ids look like owner/name."
    except errors.RevisionNotFoundError:
        raise NoSuchRevision(
            f"{name} has no revision {quoted(str(revision))}. Check it on the model's hub page."
        ) from None
    except errors.GatedRepoError:
        problem = f"{name} is gated. Accept its terms on the hub, then run `hf auth login`."
    except Exception as error:  # the hub client wraps transport errors in several types
        problem = _download_problem(name, error)
    raise UserError(problem)


def locate_weights(name: str, folder: Path, allow_pickle: bool = False, **download: Any) -> None:
    """Add the weights to a `folder` that `locate` gave: the shards that its index lists, if any."""
    if _locate_format(name, folder, "model", ".safetensors", download):
        return
    if allow_pickle and _locate_format(name, folder, "pytorch_model", ".bin", download):
        return
    raise UserError(
        Advice(
            f"{name} has no safetensors weights. Pickled weights can run code, so a drafter's "
            "never load, and a target's only with ",
            Use("allow_pickle", True),
            ".",
        )
    )


def listed_bytes(name: str, folder: Path, files: Sequence[Path]) -> int:
    """The size that the hub lists for some files of a `folder` from `locate`; 0 for a local one."""
    revision = resolved_revision(folder)
    if revision is None or Path(name).expanduser().is_dir():
        return 0
    listing = get_cached_repo_tree(name, revision=revision)
    return sum(entry.size for entry in listing if folder / entry.path in files)


def _locate_format(
    name: str, folder: Path, stem: str, ending: str, download: Mapping[str, Any]
) -> bool:
    """Fetch the weights that are in one file format, and say whether the model has any."""
    whole = stem + ending
    shards = []
    for index in folder.glob(f"{whole}.index*.json"):
        shards += shard_names(index)
    files = [whole, *map(glob.escape, shards)] if shards else [f"{stem}*{ending}"]
    locate(name, resolved_revision(folder), files, **download)
    absent = [shard for shard in shards if not (folder / shard).is_file()]
    # Transformers takes one whole file before an index, which may be left from another export.
    if absent and (whole in shards or not (folder / whole).is_file()):
        raise UserError(
            f"{name} lacks {listed(absent)}, which its index lists. "
            "The copy is incomplete: fetch it again, or choose another revision."
        )
    return bool(shards) or any(folder.glob(f"*{ending}"))


def _is_not_found(error: BaseException | None) -> bool:
    response = getattr(error, "response", None)
    return getattr(response, "status_code", None) in _NOT_FOUND_STATUSES


def _download_problem(name: str, error: BaseException) -> str:
    """The message for a failed download: no such model, a fault of the disk, or no network."""
    if _is_not_found(error) or _is_not_found(error.__cause__):
        if "/" not in name:
            return f"There is no folder or hub model {name}. Hub ids look like owner/name."
        return (
            f"The model {name} was not found on the hub. "
            "Check the name, or run `hf auth login` if it is private."
        )
    if isinstance(error, OSError) and error.errno and not isinstance(error, ConnectionError):
        return f"{name} could not be saved ({first_line(error)}). Check the hub cache's disk."
    return (
        f"{name} is not downloaded, and the hub cannot be reached. "
        "Connect to the network once and run `dflash2-lens fetch`, or give a local folder."
    )
