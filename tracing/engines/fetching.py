"""Downloading models ahead of time, and knowing whether that was done."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from huggingface_hub import try_to_load_from_cache

from dflash2.errors import UserError
from dflash2.loading.model_files import read_json, weight_files
from tracing.engines.interface import Progress
from tracing.request.models import Models


def fetch(
    models: Models, progress: Progress, warn: Callable[[str], object] = print
) -> list[tuple[str, Path]]:
    """Download the target and the drafter, and return the name and folder of each.

    A pair that no engine can run is refused before the weights. The models may be meant for another
    machine or for vLLM, so what would stop the transformers engine here only goes to `warn`.
    """
    from dflash2.loading.target_loader import load_target_config, target_files
    from tracing.engines.downloads import download_drafter, download_target, download_weights
    from tracing.engines.planning import plan_loading

    trusted = models.trust_remote_code
    source = models.drafter_source
    target_folder = download_target(models, target_files(trusted), progress, refresh=True)
    target_config = load_target_config(target_folder, trusted)
    folders = [(models.target, target_folder)]
    if source:
        drafter_folder = download_drafter(models, progress, refresh=True)
        _check_drafter(drafter_folder, target_config)
        folders.append((models.drafter, drafter_folder))
    try:
        plan_loading(models, progress)
    except UserError as error:
        warn(
            "Downloading, although the transformers engine could not run these models here. "
            + error.message
        )
    if source:
        download_weights(source, drafter_folder, progress)
    download_weights(models.target, target_folder, progress, models.allow_pickle)
    return folders


def _check_drafter(folder: Path, target_config: Any) -> None:
    """Refuse a drafter that no engine could run with this target."""
    from dflash2.loading.compatibility import check_shapes
    from dflash2.loading.layouts import is_drafter, is_language_model, read_config
    from tracing.engines.vllm.description import known_checkpoint

    if checkpoint := known_checkpoint(folder):
        check_shapes(checkpoint.config, target_config)
        return
    raw_config = read_json(folder / "config.json")
    if not is_drafter(raw_config) and not is_language_model(raw_config):
        read_config(raw_config)  # raises an error that says what is wrong with it


def is_fetched(models: Models) -> bool:
    """Whether all the target's weights are on this machine. Asks nothing of the network."""
    if models.server or Path(models.target).expanduser().is_dir():
        return True
    try:
        config = try_to_load_from_cache(models.target, "config.json", revision=models.revision)
        return isinstance(config, str) and all(map(Path.exists, weight_files(Path(config).parent)))
    except ValueError:
        return False
