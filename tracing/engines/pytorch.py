"""The `transformers` engine: the project's own decode loop around a Transformers target."""

import gc
from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from dflash2.advice import Advice, Use
from dflash2.decode import Commit, generate
from dflash2.errors import UserError
from dflash2.hooks import Hooks
from dflash2.loading.assumptions import Checkpoint
from dflash2.loading.checkpoint import load_drafter
from dflash2.loading.model_files import resolved_revision, weights_hash
from dflash2.loading.placement import drafter_device, free_bytes
from dflash2.loading.target_loader import load_tokenizer
from dflash2.model import hub_kernels
from dflash2.model.devices import device_names, dtype_name, pick_dtype
from dflash2.model.drafter import Drafter
from dflash2.model.weight_layout import pack
from dflash2.proposers.draft_model import DraftModel
from dflash2.proposers.interface import Proposer, SimpleProposer
from dflash2.settings import Settings
from tracing.engines.ablated_proposer import proposer_without
from tracing.engines.chat import Chat
from tracing.engines.downloads import download_drafter, download_weights
from tracing.engines.interface import Advance, Completion, Progress, ReplayedStep
from tracing.engines.method_loading import LoadedMethod, load_method
from tracing.engines.planning import (
    drafter_configs,
    drafter_sizes,
    plan_loading,
    weightless_proposer,
)
from tracing.engines.provenance import KERNEL_PACKAGES, describe_run, versions
from tracing.engines.recorder import Recorder
from tracing.engines.replayer import replayed_steps
from tracing.engines.small_drafter import (
    check_draft_model,
    draft_model_folder,
    load_draft_model,
)
from tracing.engines.target_hash import target_hash
from tracing.format.trace import OWN_METHOD, Model, Prompt, Run
from tracing.request.models import DRAFTER_OPTIONS, Models


class TransformersEngine:
    """A loaded target with its proposer. `Engine` says what its methods do."""

    def __init__(self, models: Models, progress: Progress) -> None:
        """Load the models. What the configs rule out is refused before any weights are fetched."""
        self.models = models
        own_method = _load_own_method(models, progress)  # its faults show before the long wait
        loader, plan = plan_loading(models, progress)
        self._target_config = loader.config
        self.chat = Chat(load_tokenizer(loader.folder, models.trust_remote_code))
        if draft_model := draft_model_folder(models):
            check_draft_model(draft_model, self.chat.tokenizer)
        self._copy_and_replay = bool(models.engine_args.get("copy_and_replay", False))
        self._packs = bool(models.engine_args.get("pack_weights", True))

        download_weights(models.target, loader.folder, progress, models.allow_pickle)
        progress(f"Loading {models.target}", None)
        self.target = loader.load(**plan.placement)
        if self._packs:
            pack(self.target.model)
        self.context: int | None = getattr(self.target.config, "max_position_embeddings", None)
        self._device_names = device_names(self.target.devices)
        self._target_record = Model(
            name=models.target,
            revision=resolved_revision(loader.folder),
            hash=target_hash(models, progress),
            dtype=dtype_name(pick_dtype(models.dtype, loader.device)),
        )
        if loader.quantization:
            self._target_record.quantization = loader.quantization.method
            self._target_record.quantization_format = loader.quantization.format
        self.drafter: Drafter | None = None  # if the proposer is a block drafter
        self.proposer: Proposer | None = None
        self._checkpoint: Checkpoint | None = None
        self._drafter_record: Model | None = None
        self.own_method: LoadedMethod | None = None
        self._take_drafter(models, own_method, progress)

    def shares_target(self, models: Models) -> bool:
        """Whether `models` differ from the loaded ones in nothing but the drafter."""
        ignored: dict[str, Any] = {key: getattr(self.models, key) for key in DRAFTER_OPTIONS}
        if models.revision == self._target_record.revision:  # another name for the same commit
            ignored["revision"] = self.models.revision
        if models.quantize == self._target_record.quantize != "none":  # however it came about
            ignored["quantize"] = self.models.quantize
        return replace(models, **ignored) == self.models

    def has_room_for(self, models: Models) -> bool:
        """Whether the drafter of `models` would fit beside the target as it lies now."""
        held = sum(weight.nbytes for weight in self._drafter_weights())
        needed = drafter_sizes(models, self._target_config, self.target.head_device).weights - held
        return needed <= 0 or any(free_bytes(device) >= needed for device in self.target.devices)

    def switch_drafter(self, models: Models, progress: Progress) -> None:
        """Replace the drafter, and keep the target.

        If this fails, the engine is left as plain decoding or as it was.
        """
        if self.own_method:  # what it holds is freed before the next method loads
            self.own_method = self.proposer = self._drafter_record = None
            self.models = self.models.without_drafter()
        self._take_drafter(models, _load_own_method(models, progress), progress)

    def _take_drafter(
        self, models: Models, own_method: LoadedMethod | None, progress: Progress
    ) -> None:
        checkpoint, _ = drafter_configs(models, self._target_config)
        if draft_model := draft_model_folder(models):
            check_draft_model(draft_model, self.chat.tokenizer)
        self.drafter = self.proposer = self._checkpoint = self._drafter_record = None
        models = replace(models, revision=self.models.revision, quantize=self.models.quantize)
        self.models = replace(models, drafter="none", ablate=None)
        if (source := models.drafter_source) is not None:
            folder = download_drafter(models, progress)
            download_weights(source, folder, progress)
            progress(f"Loading {models.drafter}", None)
            device = self._place_drafter(models)
            dtype = pick_dtype(models.drafter_dtype or models.dtype, device)
            if draft_model:
                vocabulary = self.target.config.vocab_size
                self.proposer = load_draft_model(draft_model, models, device, dtype, vocabulary)
                module = self.proposer.model.model
            else:
                module = self.drafter = load_drafter(folder, None, device, dtype, models.overrides)
                self.proposer = proposer_without(models.ablate, self.drafter)
                self._checkpoint = checkpoint
            if self._packs:
                pack(module)
            self._drafter_record = drafter_record(models.drafter, folder, dtype_name(dtype))
        elif models.weightless:
            self.proposer = weightless_proposer(models)
            self._drafter_record = Model(name=models.drafter)
        elif own_method:
            self.own_method = own_method
            self.proposer = own_method.proposer
            self._drafter_record = own_method.record
        self.models = models

    def describe(self, settings: Settings) -> Run:
        proposer_fields: dict[str, Any] = {}
        if isinstance(self.proposer, SimpleProposer):
            proposer_fields = {
                "method": self.models.drafter if self.models.weightless else "draft_model",
                "drafter_settings": self.proposer.model_dump(),
                "slots": self.proposer.slots(settings.block_size),
            }
        elif self.own_method:
            proposer_fields = {
                "method": OWN_METHOD,
                "drafter_settings": self.own_method.settings,
                "slots": self.own_method.proposer.slots(settings.block_size),
                "selector": settings.selector,
            }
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
            **proposer_fields,
        )

    def unsupported(self, settings: Settings) -> dict[str, str]:
        return {}

    def run(
        self, prompt: Prompt, settings: Settings, users_hooks: Hooks | None = None
    ) -> Generator[Advance, None, None]:
        devices = self.target.devices | {weight.device for weight in self._drafter_weights()}
        recorder = Recorder(self.proposer, settings, devices)
        with recorder.attached(users_hooks) as hooks:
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
    ) -> Iterator[ReplayedStep]:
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
        for prompt, prompt_settings in zip(prompts, settings, strict=True):
            commits = list(self._generate(prompt, prompt_settings))
            token_ids = [token for commit in commits for token in commit.emitted]
            answers.append(Completion(token_ids, steps=len(commits) - 1))  # less the prefill
        return answers

    def _place_drafter(self, models: Models) -> torch.device:
        """Choose the drafter's device, once the memory of the last drafter is free."""
        head_device = self.target.head_device
        if head_device.type != "cpu":
            release_memory()
        needed = drafter_sizes(models, self._target_config, head_device).weights
        return drafter_device(head_device, self.target.devices, needed)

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
        self.drafter = self.proposer = self.own_method = None
        release_memory()


def _load_own_method(models: Models, progress: Progress) -> LoadedMethod | None:
    if models.own_method is None:
        return None
    progress(f"Loading {models.drafter}", None)
    return load_method(models.own_method, models.overrides)


def drafter_record(name: str, folder: Path, dtype: str) -> Model:
    """A drafter as a trace names it, with the hash of its weights."""
    revision = resolved_revision(folder)
    return Model(name=name, revision=revision, hash=weights_hash(folder), dtype=dtype)


def release_memory() -> None:
    """Give back the memory of tensors that are no longer used."""
    gc.collect()
    if torch.cuda.is_initialized():
        torch.cuda.empty_cache()
