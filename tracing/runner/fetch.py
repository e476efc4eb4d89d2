"""Downloading models ahead of time, and knowing whether that was done."""

from pathlib import Path

from huggingface_hub import try_to_load_from_cache

from dflash2.model_files import weight_files
from tracing.engines.interface import Models, Progress


def fetch(models: Models, progress: Progress) -> list[tuple[str, Path]]:
    """Each model's name and folder. A pair that does not fit is refused before the weights."""
    from dflash2 import hub
    from dflash2.checkpoint import load_config
    from dflash2.fit import check_pair
    from dflash2.loading import load_target_config, target_files
    from tracing.engines.downloads import download, download_weights

    trusted, found = models.trust_remote_code, []
    folder = download(models.target, models.revision, target_files(trusted), progress, refresh=True)
    config = load_target_config(folder, trusted)
    if source := models.drafter_source:
        own = download(source, models.drafter_revision, hub.DRAFTER_FILES, progress, refresh=True)
        check_pair(load_config(own), config)
        download_weights(source, own, progress)
        found.append((models.drafter, own))
    download_weights(models.target, folder, progress, models.allow_pickle)
    return [(models.target, folder), *found]


def is_fetched(models: Models) -> bool:
    """Whether all the target's weights are on this machine. Asks nothing of the network."""
    if models.server or Path(models.target).expanduser().is_dir():
        return True
    try:
        config = try_to_load_from_cache(models.target, "config.json", revision=models.revision)
        return isinstance(config, str) and all(map(Path.exists, weight_files(Path(config).parent)))
    except ValueError:
        return False
