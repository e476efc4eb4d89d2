"""The checkpoint that a fine-tuning starts from, and the config of the drafter to train."""

from collections.abc import Mapping
from typing import Any

import torch

from dflash2.errors import UserError, blaming, listed
from dflash2.loading import hub
from dflash2.loading.assumptions import read_checkpoint
from dflash2.loading.checkpoint import load_drafter
from dflash2.loading.compatibility import check_pair
from dflash2.loading.footprints import drafter_bytes, stored_drafter_bytes
from dflash2.model.config import DrafterConfig, Method
from dflash2.model.drafter import Drafter
from dflash2.training.recipe import as_method, default_config
from tracing.engines.downloads import download_weights
from tracing.engines.interface import Progress
from tracing.engines.pytorch import TransformersEngine
from tracing.request.models import Models
from tracing.request.prompt_files import Tell


class Start:
    """The drafter that `--init` names. Only `fetch` downloads its weights."""

    def __init__(self, name: str, models: Models, tell: Tell) -> None:
        source = Models(drafter=name).drafter_source
        if source is None:
            raise UserError(f"{name} has no weights to start from. Give --init a drafter.")
        self.name = name
        self.source = source
        self._tell = tell
        with blaming("init"):
            self._folder = hub.locate(source, None, hub.DRAFTER_FILES)
            checkpoint = read_checkpoint(self._folder)
        self.config = checkpoint.config
        for key, assumption in checkpoint.confirmed(models.overrides).assumed.items():
            tell(f"The config of {name} does not settle {key}. Assumed: {assumption}.")

    def shapes(self) -> Drafter:
        """The drafter on the meta device. A single table of its own is taken for an embedding."""
        config = self.config
        stored = stored_drafter_bytes(self.source, self._folder, config, torch.float32)
        table = config.vocab_size * config.hidden_size * torch.float32.itemsize
        tables = (stored - drafter_bytes(config, torch.float32)) // table
        with torch.device("meta"):
            return Drafter(config, own_embedding=tables >= 1, own_head=tables >= 2)

    def fetch(self, progress: Progress) -> Drafter:
        """Download and check the weights, so that a fault shows before the target has answered."""
        download_weights(self.source, self._folder, progress)
        return load_drafter(self._folder, device="cpu", dtype=torch.bfloat16)

    def tell_changes(self, new: DrafterConfig) -> None:
        if changed := [name for name, value in new if value != getattr(self.config, name)]:
            self._tell(
                f"These settings differ from {self.name}'s: {listed(changed)}. Tensors that it "
                "lacks start anew, and those left over are dropped. “Before” is measured on the "
                "changed drafter."
            )


def drafter_config(
    engine: TransformersEngine,
    start: Start | None,
    method: Method | None,
    overrides: Mapping[str, Any],
) -> DrafterConfig:
    """The new drafter's config, checked against the target."""
    if start is None:
        config = default_config(engine.target, engine.chat.tokenizer, method or "dflash2")
    else:
        config = as_method(start.config, method or start.config.method)
    config = config.overridden(overrides)
    check_pair(config, engine.target.model.config)
    config.slots()  # raises if the block leaves no slot to draft
    if start is not None:
        start.tell_changes(config)
    return config
