"""Finding and loading a small language model that is to draft."""

from pathlib import Path
from typing import Any

import torch

from dflash2.loading import hub
from dflash2.loading.compatibility import check_tokenizers
from dflash2.loading.layouts import is_language_model
from dflash2.loading.model_files import read_json
from dflash2.loading.target_loader import TargetLoader, load_tokenizer
from dflash2.proposers.draft_model import DraftModel
from tracing.engines.downloads import download_drafter
from tracing.request.models import Models


def draft_model_folder(models: Models) -> Path | None:
    """The drafter's folder if it is a language model, with its small files there; else None."""
    if (source := models.drafter_source) is None:
        return None
    folder = download_drafter(models)
    if not is_language_model(read_json(folder / "config.json")):
        return None
    return hub.locate(source, models.drafter_revision, hub.SMALL_FILES)


def check_draft_model(folder: Path, target_tokenizer: Any) -> None:
    """Refuse a draft model whose tokenizer does not agree with the target's."""
    check_tokenizers(load_tokenizer(folder), target_tokenizer)


def load_draft_model(
    folder: Path, models: Models, device: torch.device, dtype: torch.dtype, target_vocabulary: int
) -> DraftModel:
    """Load a language model as a proposer.

    It gets no permission for remote code or pickles, which is the target's alone.
    """
    model = TargetLoader(folder, device, dtype).load()
    vocabulary = min(model.config.vocab_size, target_vocabulary)
    return DraftModel.configured(models.overrides, model=model, vocabulary=vocabulary)
