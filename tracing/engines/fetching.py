"""Downloading models ahead of time, and knowing whether that was done."""

from collections.abc import Callable
from pathlib import Path

from huggingface_hub import try_to_load_from_cache

from dflash2.errors import UserError
from dflash2.loading.model_files import read_json, weight_files
from tracing.engines.interface import Progress
from tracing.request.models import Models


def fetch(
    models: Models, progress: Progress, warn: Callable[[str], object] = print
) -> list[tuple[str, Path]]:
    """Each model's name and folder. A pair that no engine can run is refused before the weights.

    They may be meant for another machine or for vLLM, so what would stop the transformers engine
    here only goes to `warn`.
    """
    from dflash2.loading import hub
    from dflash2.loading.compatibility import check_shapes
    from dflash2.loading.layouts import is_drafter, is_language_model, read_config
    from dflash2.loading.target_loader import load_target_config, target_files
    from tracing.engines.downloads import download, download_weights
    from tracing.engines.pytorch import plan_target
    from tracing.engines.vllm.description import known_checkpoint

    trusted, source, found = models.trust_remote_code, models.drafter_source, []
    folder = download(models.target, models.revision, target_files(trusted), progress, refresh=True)
    config = load_target_config(folder, trusted)
    if source:
        own = download(source, models.drafter_revision, hub.DRAFTER_FILES, progress, refresh=True)
        if known := known_checkpoint(own):
            check_shapes(known.config, config)
        elif not is_drafter(raw := read_json(own / "config.json")) and not is_language_model(raw):
            read_config(raw)  # which says what is wrong with it
        found.append((models.drafter, own))
    try:
        plan_target(models, progress)
    except UserError as error:
        warn(
            "Fetching, although the transformers engine could not run these here. " + error.message
        )
    if source:
        download_weights(source, own, progress)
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
