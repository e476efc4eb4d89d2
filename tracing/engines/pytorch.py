"""The `transformers` engine: the project's own decode loop around a Transformers target."""

import gc
from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from dflash2.advice import Advice, Drop, Use
from dflash2.decode import Commit, generate
from dflash2.errors import UserError
from dflash2.hooks import Hooks
from dflash2.loading import hub
from dflash2.loading.assumptions import Checkpoint, read_checkpoint
from dflash2.loading.checkpoint import load_drafter
from dflash2.loading.compatibility import check_pair
from dflash2.loading.model_files import resolved_revision, weights_hash
from dflash2.loading.placement import drafter_bytes, drafter_device, free_bytes, place
from dflash2.loading.quantization import declared
from dflash2.loading.target_loader import TargetLoader, load_tokenizer, target_files
from dflash2.model import hub_kernels
from dflash2.model.config import DrafterConfig
from dflash2.model.devices import device_names, dtype_name, pick_device, pick_dtype
from dflash2.model.drafter import Drafter
from dflash2.model.weight_layout import pack
from dflash2.proposers import proposer_class
from dflash2.proposers.draft_model import DraftModel
from dflash2.proposers.interface import Proposer, SimpleProposer
from dflash2.settings import Settings
from tracing.engines.ablated_proposer import check_ablation, proposer_without
from tracing.engines.chat import Chat
from tracing.engines.downloads import download, download_weights
from tracing.engines.interface import Advance, Completion, Progress
from tracing.engines.provenance import KERNEL_PACKAGES, describe_run, versions
from tracing.engines.recorder import Recorder
from tracing.engines.replayer import replayed_steps
from tracing.engines.small_drafter import (
    check_draft_model,
    draft_model_bytes,
    draft_model_folder,
    load_draft_model,
)
from tracing.engines.target_hash import target_hash
from tracing.format.trace import Model, Prompt, Run, Step
from tracing.request.models import DRAFTER_OPTIONS, MTP, Models

_OWN_ARGUMENTS = ("copy_and_replay", "pack_weights")  # the rest are the loader's


class TransformersEngine:
    def __init__(self, models: Models, progress: Progress) -> None:
        """Everything that the configs can refuse is refused before any weights are fetched."""
        self.models = models
        loader, placement = plan_target(models, progress)
        self._target_config = loader.config
        self.chat = Chat(load_tokenizer(loader.folder, models.trust_remote_code))
        if small := draft_model_folder(models):
            check_draft_model(small, self.chat.tokenizer)
        self._copy_and_replay = bool(models.engine_args.get("copy_and_replay", False))
        self._packs = bool(models.engine_args.get("pack_weights", True))

        download_weights(models.target, loader.folder, progress, models.allow_pickle)
        progress(f"Loading {models.target}", None)
        self.target = loader.load(**placement)
        if self._packs:
            pack(self.target.model)
        self.context: int | None = getattr(self.target.config, "max_position_embeddings", None)
        self._device_names = device_names(self.target.devices)
        self._target_record = Model(
            name=models.target,
            revision=resolved_revision(loader.folder),
            hash=target_hash(models, progress),
            dtype=dtype_name(pick_dtype(models.dtype, loader.device)),
            quantization=declared(loader.config).get("quant_method"),
        )
        self.drafter: Drafter | None = None  # if the proposer is a block drafter
        self.proposer: Proposer | None = None
        self.switch_drafter(models, progress)

    def shares_target(self, models: Models) -> bool:
        own: dict[str, Any] = {key: getattr(self.models, key) for key in DRAFTER_OPTIONS}
        if models.revision == self._target_record.revision:
            own["revision"] = self.models.revision
        return replace(models, **own) == self.models

    def has_room_for(self, models: Models) -> bool:
        """Whether their drafter would fit beside the target as it lies now."""
        held = sum(x.nbytes for x in self._drafter_weights())
        needed = _drafter_bytes(models, self._target_config, self.target.head_device) - held
        return needed <= 0 or any(free_bytes(device) >= needed for device in self.target.devices)

    def switch_drafter(self, models: Models, progress: Progress) -> None:
        """Keep the target. If this fails, the engine is left as plain decoding or as it was."""
        checkpoint = _drafter_configs(models, self._target_config)[0]
        if small := draft_model_folder(models):
            check_draft_model(small, self.chat.tokenizer)
        self.drafter = self.proposer = self._checkpoint = self._drafter_record = None
        models = replace(models, revision=self.models.revision)
        self.models = replace(models, drafter="none", ablate=None)
        if (source := models.drafter_source) is not None:
            folder = download(source, models.drafter_revision, hub.DRAFTER_FILES, progress)
            download_weights(source, folder, progress)
            progress(f"Loading {models.drafter}", None)
            if (head := self.target.head_device).type != "cpu":
                release_memory()  # the last drafter's
            needed = _drafter_bytes(models, self._target_config, head)
            device = drafter_device(head, self.target.devices, needed)
            dtype = pick_dtype(models.drafter_dtype or models.dtype, device)
            if small:
                size = self.target.config.vocab_size
                self.proposer = load_draft_model(small, models, device, dtype, size)
                weights = self.proposer.model.model
            else:
                weights = self.drafter = load_drafter(folder, None, device, dtype, models.overrides)
                self.proposer = proposer_without(models.ablate, self.drafter)
                self._checkpoint = checkpoint
            if self._packs:
                pack(weights)
            self._drafter_record = drafter_record(models.drafter, folder, dtype_name(dtype))
        elif models.weightless:
            self.proposer, self._drafter_record = _weightless(models), Model(name=models.drafter)
        self.models = models

    def describe(self, settings: Settings) -> Run:
        own: dict[str, Any] = {}
        if isinstance(self.proposer, SimpleProposer):
            method = self.models.drafter if self.models.weightless else "draft_model"
            own = {"method": method, "drafter_settings": self.proposer.model_dump()}
            own["slots"] = self.proposer.slots(settings.block_size)
        return describe_run(
            settings,
            self.drafter.config if self.drafter else None,
            self._checkpoint,
            self.models.engine_args,
            engine="transformers",
            ablation=self.models.ablate,
            target=self._target_record,
            drafter=self._drafter_record,
            dtype=self._target_record.dtype,
            device=self._device_names,
            versions=versions(*KERNEL_PACKAGES),
            hub_kernels=hub_kernels.loaded() if self.target.hub_kernels else None,
            **own,
        )

    def unsupported(self, settings: Settings) -> dict[str, str]:
        return {}

    def run(self, prompt: Prompt, settings: Settings) -> Generator[Advance, None, None]:
        devices = self.target.devices | {x.device for x in self._drafter_weights()}
        recorder = Recorder(self.proposer, settings, devices)
        with recorder.attached() as hooks:
            commits = self._generate(prompt, settings, hooks)
            prefill = next(commits)
            yield Advance(first=prefill.emitted[0], finish_reason=prefill.finish_reason)
            for commit in commits:
                yield Advance(step=recorder.step(commit), finish_reason=commit.finish_reason)

    def replay(
        self,
        text: Sequence[int],
        start: int,
        anchors: Sequence[int] | None,
        settings: Settings,
        with_target: bool = False,
    ) -> Iterator[Step]:
        if self.proposer is None:
            raise UserError(Advice("A replay needs a drafter. Name one with ", Use("drafter"), "."))
        return replayed_steps(
            self.target, self.proposer, text, start, anchors, settings, with_target
        )

    def answer(
        self, prompts: Sequence[Prompt], settings: Sequence[Settings], concurrency: int
    ) -> list[Completion]:
        if concurrency != 1:
            raise UserError(
                Advice(
                    "The transformers engine runs one request at a time. Use ",
                    Use("engine", "vllm"),
                    ".",
                )
            )
        answers = []
        for prompt, own in zip(prompts, settings, strict=True):
            commits = list(self._generate(prompt, own))
            answers.append(Completion([t for c in commits for t in c.emitted], len(commits) - 1))
        return answers

    def _drafter_weights(self) -> Iterator[torch.Tensor]:
        if isinstance(self.proposer, DraftModel):
            return self.proposer.model.model.parameters()
        return self.drafter.parameters() if self.drafter else iter(())

    def _generate(
        self, prompt: Prompt, settings: Settings, hooks: Hooks | None = None
    ) -> Iterator[Commit]:
        return generate(
            self.target,
            self.proposer,
            prompt.token_ids,
            settings,
            hooks,
            copy_and_replay=self._copy_and_replay,
            spelling=self.chat.spelling,
        )

    def close(self) -> None:
        vars(self).pop("target", None)
        self.drafter = self.proposer = None
        release_memory()


def plan_target(models: Models, progress: Progress) -> tuple[TargetLoader, dict[str, Any]]:
    """The target's loader and its placement. Only small files are downloaded."""
    device, trusted = pick_device(models.device), models.trust_remote_code
    dtype = pick_dtype(models.dtype, device)
    folder = download(models.target, models.revision, target_files(trusted), progress)
    given = {key: value for key, value in models.engine_args.items() if key not in _OWN_ARGUMENTS}
    loader = TargetLoader(
        folder, device, dtype, trusted, models.allow_pickle, models.hub_kernels, given
    )
    drafter = _drafter_bytes(models, loader.config, device)
    wishes = (given.get("device_map"), given.get("max_memory"))
    return loader, place(loader.footprint, drafter, device, models.device == "auto", *wishes)


def _drafter_configs(
    models: Models, target_config: Any
) -> tuple[Checkpoint | None, DrafterConfig | None]:
    """The checkpoint's own settings, and those in force."""
    if models.drafter == MTP:
        raise UserError(
            Advice("Only vLLM runs a target's MTP head. Use ", Use("engine", "vllm"), ".")
        )
    if models.drafter_source is None:
        check_ablation(models.ablate, None)
        if models.weightless:
            _weightless(models)  # which refuses a wrong setting
        elif models.overrides:
            raise UserError(
                Advice(
                    "Plain decoding has no drafter settings to override. ", Drop("overrides"), "."
                )
            )
        return None, None
    if draft_model_folder(models):
        check_ablation(models.ablate, None)
        return None, None
    folder = hub.locate(models.drafter_source, models.drafter_revision, hub.DRAFTER_FILES)
    checkpoint = read_checkpoint(folder)
    in_force = checkpoint.config.overridden(models.overrides)
    check_pair(in_force, target_config)
    check_ablation(models.ablate, in_force)
    return checkpoint.confirmed(models.overrides), in_force


def _weightless(models: Models) -> Proposer:
    return proposer_class(models.drafter).configured(models.overrides)


def _drafter_bytes(models: Models, target_config: Any, device: torch.device) -> int:
    dtype = pick_dtype(models.drafter_dtype or models.dtype, device)
    if small := draft_model_folder(models):
        return draft_model_bytes(small, device, dtype)
    return drafter_bytes(_drafter_configs(models, target_config)[1], dtype)


def drafter_record(name: str, folder: Path, dtype: str) -> Model:
    revision = resolved_revision(folder)
    return Model(name=name, revision=revision, hash=weights_hash(folder), dtype=dtype)


def release_memory() -> None:
    gc.collect()
    if torch.cuda.is_initialized():
        torch.cuda.empty_cache()
