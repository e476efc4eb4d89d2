"""Downloads that report their progress."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from dflash2.loading import hub
from tracing.engines.interface import Progress


def download(
    name: str, revision: str | None, files: Sequence[str], progress: Progress, refresh: bool = False
) -> Path:
    """The folder that holds these files of a model. Those that are missing are downloaded."""
    progress(f"Looking for {name}", None)
    return hub.locate(name, revision, files, refresh, tqdm_class=_bar(name, progress))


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
