"""Downloads that report their progress."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tqdm import tqdm

from dflash2.errors import BadOption, blaming
from dflash2.loading import hub
from dflash2.loading.model_files import read_json
from tracing.engines.interface import Progress, silent
from tracing.request.models import Models


def download(
    name: str, revision: str | None, files: Sequence[str], progress: Progress, refresh: bool = False
) -> Path:
    """The folder that holds these files of a model. Those that are missing are downloaded."""
    progress(f"Looking for {name}", None)
    return hub.locate(name, revision, files, refresh, tqdm_class=_bar(name, progress))


def download_target(
    models: Models, files: Sequence[str], progress: Progress, refresh: bool = False
) -> Path:
    """The target's folder with these files. A refusal names the option that is at fault."""
    with _blaming_model("target", "revision"):
        folder = download(models.target, models.revision, files, progress, refresh)
        read_json(folder / "config.json")  # refuses a folder that holds no model
    return folder


def download_drafter(models: Models, progress: Progress = silent, refresh: bool = False) -> Path:
    """The drafter's folder with its small files. A refusal names the option that is at fault."""
    source = str(models.drafter_source)
    with _blaming_model("drafter", "drafter_revision"):
        folder = download(source, models.drafter_revision, hub.DRAFTER_FILES, progress, refresh)
        read_json(folder / "config.json")  # refuses a folder that holds no model
    return folder


@contextmanager
def _blaming_model(name_option: str, revision_option: str) -> Iterator[None]:
    with blaming(name_option):
        try:
            yield
        except hub.NoSuchRevision as error:
            raise BadOption(revision_option, error.message) from None


def download_weights(
    name: str, folder: Path, progress: Progress, allow_pickle: bool = False
) -> None:
    """Download a model's weights into the `folder` that `download` gave."""
    hub.locate_weights(name, folder, allow_pickle, tqdm_class=_bar(name, progress))


def _bar(name: str, progress: Progress) -> type[tqdm]:
    """A class of progress bar that prints nothing, and reports to `progress` instead."""

    class Bar(tqdm):
        def __init__(self, *args: Any, **kwargs: Any) -> None:
            kwargs.pop("name", None)  # huggingface_hub may pass one, which tqdm does not take
            super().__init__(*args, **kwargs | {"file": io.StringIO(), "disable": False})

        def display(self, *args: Any, **kwargs: Any) -> None:
            if self.unit == "B" and self.total:
                done = f"{self.n / 1e6:,.0f} of {self.total / 1e6:,.0f} MB"
                progress(f"Downloading {name}: {done}", min(1.0, self.n / self.total))

    return Bar
