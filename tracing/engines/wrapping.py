"""A bundled drafter or a checkpoint as a proposer, for a user's own method to wrap."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dflash2.english import quoted
from dflash2.errors import UserError
from tracing.request.models import Models

if TYPE_CHECKING:
    import torch

    from dflash2.hooks import Hooks
    from dflash2.model.config import DrafterConfig
    from dflash2.model.target import Target
    from dflash2.proposers.interface import Draft, Lattice, Proposer, Session
    from dflash2.settings import Settings


def load_proposer(
    drafter: str | Path = "demo",
    *,
    revision: str | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> "Proposer":
    """Return the proposer of a drafter, for a method of your own to wrap.

    `drafter` is a built-in name such as "demo" or "ngram", a Hugging Face id, or a folder.
    `overrides` change its settings. Its weights load at the first `start`, on the target's device
    and in its precision. Its drafts keep their lattices when you pass them on.
    """
    from tracing.engines.planning import weightless_proposer

    models = Models(
        drafter=str(drafter), drafter_revision=revision, overrides=dict(overrides or {})
    )
    models.check_spelling()
    if models.weightless:
        return weightless_proposer(models)
    if models.drafter_source is None:
        raise UserError(f"{quoted(models.drafter)} is no drafter that a method can wrap.")
    return WrappedDrafter(models)


class WrappedDrafter:
    """A checkpoint's proposer, which loads its weights once it knows the target."""

    def __init__(self, models: Models) -> None:
        from dflash2.loading.checkpoint import load_config
        from tracing.engines.downloads import download_drafter
        from tracing.engines.small_drafter import draft_model_folder

        self._models = models
        self.folder = download_drafter(models)
        self._config: DrafterConfig | None = None  # None for a small language model
        if draft_model_folder(models) is None:
            self._config = load_config(self.folder).overridden(models.overrides)
        self._proposer: Proposer | None = None
        self._loaded_for: object = None  # the device, precision and vocabulary of a target

    @property
    def layer_ids(self) -> Sequence[int]:
        return self._config.target_layer_ids if self._config else ()

    def slots(self, block_size: int | None) -> int:
        from dflash2.model.config import slot_count
        from dflash2.proposers.draft_model import DraftModel

        if self._config:
            return self._config.slots(block_size)
        usual = DraftModel.model_fields["block_size"].default
        return slot_count(block_size or self._models.overrides.get("block_size", usual))

    def start(
        self, target: "Target", settings: "Settings", generator: "torch.Generator", hooks: "Hooks"
    ) -> "Session":
        proposer = self._loaded(target)
        return _WrappedSession(proposer, proposer.start(target, settings, generator, hooks))

    def lattice(self, draft: "Draft") -> "Lattice":
        from dflash2.proposers.interface import Lattice

        return Lattice.of(draft) if draft.proposer is None else draft.proposer.lattice(draft)

    @cached_property
    def weights_hash(self) -> str:
        """SHA-256 of the weight files, which are downloaded if need be."""
        from dflash2.loading.model_files import weights_hash

        self._download_weights()
        return weights_hash(self.folder)

    def _download_weights(self) -> None:
        from tracing.engines.downloads import download_weights
        from tracing.engines.interface import silent

        download_weights(str(self._models.drafter_source), self.folder, silent)

    def _loaded(self, target: "Target") -> "Proposer":
        import torch

        from dflash2.loading.checkpoint import load_drafter
        from dflash2.loading.compatibility import check_pair
        from dflash2.model.weight_layout import pack
        from dflash2.proposers.interface import as_proposer
        from tracing.engines.small_drafter import load_draft_model

        if self._config:
            check_pair(self._config, target.config)
        device = target.head_device
        dtype = target.model.dtype
        vocabulary = target.config.vocab_size
        if self._proposer is not None and self._loaded_for == (device, dtype, vocabulary):
            return self._proposer
        self._download_weights()
        with torch.inference_mode(False):  # the loop's mode would leave weights that cannot change
            if self._config:
                drafter = load_drafter(self.folder, None, device, dtype, self._models.overrides)
                pack(drafter)
                self._proposer = as_proposer(drafter)
            else:
                small = load_draft_model(self.folder, self._models, device, dtype, vocabulary)
                pack(small.model.model)
                self._proposer = small
        self._loaded_for = (device, dtype, vocabulary)
        return self._proposer


@dataclass(frozen=True)
class _WrappedSession:
    """A drafter's session, whose drafts say which proposer can work out their lattices."""

    proposer: "Proposer"
    session: "Session"

    def extend(self, tokens: Sequence[int], features: "torch.Tensor | None") -> None:
        if self.proposer.layer_ids and features is None:
            raise UserError(
                "The wrapped drafter reads the target's features. Give your method its "
                "`layer_ids`, and pass `features` on to it."
            )
        self.session.extend(tokens, features)

    def propose(self, anchor: "torch.Tensor", slots: int) -> "Draft | None":
        draft = self.session.propose(anchor, slots)
        return None if draft is None else replace(draft, proposer=self.proposer)
