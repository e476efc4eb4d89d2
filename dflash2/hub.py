"""Finding a model's files, in a folder or on the Hugging Face hub."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from huggingface_hub import errors, get_cached_repo_tree, snapshot_download

from dflash2.errors import UserError, first_line

SMALL_FILES = ("*.json", "*.jinja", "*.txt", "*.model", "*.tiktoken")
WEIGHTS = ("model*.safetensors",)
DRAFTER_FILES = (*WEIGHTS, "*.json")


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
    download |= {"revision": revision, "allow_patterns": list(files), "ignore_patterns": ["*/*"]}
    if not refresh:
        with suppress(Exception):  # whatever is wrong, the download below says so or mends it
            get_cached_repo_tree(name, revision=revision)  # without it a part passes for the whole
            return Path(snapshot_download(name, local_files_only=True, **download))
    try:
        return Path(snapshot_download(name, **download))
    except errors.HFValidationError:
        problem = f"{name!r} is neither a folder nor a hub id. Hub ids look like owner/name."
    except errors.RevisionNotFoundError:
        problem = f"{name} has no revision {revision!r}. Check it on the model's hub page."
    except errors.GatedRepoError:
        problem = f"{name} is gated. Accept its terms on the hub, then run `hf auth login`."
    except Exception as error:  # the hub client wraps transport errors in several types
        problem = _unreachable(name, error)
    raise UserError(problem)


def _unreachable(name: str, error: BaseException) -> str:
    for cause in (error, error.__cause__):
        if getattr(getattr(cause, "response", None), "status_code", None) in (401, 403, 404):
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


def resolved_revision(folder: Path) -> str | None:
    """The commit that a folder in the hub's cache holds."""
    return folder.name if folder.parent.name == "snapshots" else None


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except FileNotFoundError:
        raise UserError(f"{path.parent} has no {path.name}, so it is not a model.") from None
    except ValueError as error:
        raise UserError(f"{path} is not valid JSON: {first_line(error)}.") from None
    if not isinstance(content, dict):
        raise UserError(f"{path} must hold a JSON object.")
    return content
