"""Downloading models ahead of time, and knowing whether that was done."""

from pathlib import Path

from huggingface_hub import try_to_load_from_cache

from tracing.engines.interface import Models, Progress


def fetch(models: Models, progress: Progress) -> list[tuple[str, Path]]:
    """Each model's name and folder. A pair that does not fit is refused before the weights."""
    from dflash2 import hub
    from dflash2.checkpoint import load_config
    from dflash2.fit import check_pair
    from dflash2.loading import load_target_config, target_files
    from tracing.engines.downloads import download

    trusted, found = models.trust_remote_code, []
    folder = download(
        models.target, models.revision, target_files(trusted, False), progress, refresh=True
    )
    config = load_target_config(folder, trusted)
    if source := models.drafter_source:
        download(source, models.drafter_revision, ["config.json"], progress, refresh=True)
        check_pair(load_config(source, models.drafter_revision), config)
        folder = download(source, models.drafter_revision, hub.DRAFTER_FILES, progress)
        found.append((models.drafter, folder))
    files = target_files(trusted, True, models.allow_pickle)
    return [(models.target, download(models.target, models.revision, files, progress)), *found]


def is_fetched(models: Models) -> bool:
    """Whether the target's weights are on this machine. Asks nothing of the network."""
    if models.server or Path(models.target).expanduser().is_dir():
        return True
    try:
        return any(
            isinstance(try_to_load_from_cache(models.target, name, revision=models.revision), str)
            for name in ("model.safetensors", "model.safetensors.index.json")
        )
    except ValueError:
        return False
