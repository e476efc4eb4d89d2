"""The texts of a training as token ids. They are checked before any weights are downloaded."""

from collections.abc import Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import torch
from transformers import GenerationConfig

from dflash2.english import counted
from dflash2.errors import UserError
from dflash2.loading.target_loader import TargetLoader, load_tokenizer, model_class
from dflash2.model.hub_kernels import allowed
from dflash2.model.target import Target
from dflash2.training.answer_store import LoggedText
from tracing.engines.asking import ask
from tracing.engines.chat import Chat
from tracing.engines.interface import Progress
from tracing.engines.logged_answers import logged_ids
from tracing.engines.pytorch import TransformersEngine
from tracing.request.options import Options
from tracing.request.prompt_files import Tell
from tracing.request.request import Request

TokenIds = list[int]


@dataclass(frozen=True, kw_only=True)
class Data:
    """What to train on and to measure on, and where the target's answers are kept."""

    sets: Sequence[Sequence[Request]]
    logged: Sequence[Request]  # with their answers
    general: Sequence[Request]  # only for measuring
    self_prompts: int
    max_new_tokens: int
    batch_size: int | None  # None leaves it to the free memory
    folder: Path


class UnloadedEngine(TransformersEngine):
    """An engine whose target has no weights. It renders prompts and logs, and can run nothing."""

    def __init__(self, options: Options, loader: TargetLoader) -> None:
        self.options = options
        self.models = options.models
        trusted = options.models.trust_remote_code
        self.chat = Chat(load_tokenizer(loader.folder, trusted))
        with torch.device("meta"), allowed(self.models.hub_kernels):
            model = model_class(loader.config).from_config(
                deepcopy(loader.config), trust_remote_code=trusted, attn_implementation="eager"
            )
        with suppress(OSError):  # as in `from_pretrained`; the file may list more end tokens
            model.generation_config = GenerationConfig.from_pretrained(loader.folder)
        self.target = Target(model)
        self.context = getattr(self.target.config, "max_position_embeddings", None)

    def prompt_ids(self, requests: Sequence[Request]) -> list[TokenIds]:
        return [ask(self, request, self.options)[0].token_ids for request in requests]

    def texts(self, data: Data, progress: Progress, tell: Tell) -> "Texts":
        """The texts of the user's files."""
        prompt_sets = [self.prompt_ids(requests) for requests in data.sets]
        general = self.prompt_ids(data.general)
        logged = []
        if data.logged:
            logged = logged_ids(self, data.logged, self.options, progress, tell)
        return Texts(prompt_sets, general, logged, data.max_new_tokens)


@dataclass(frozen=True)
class Texts:
    """The prompts that the target is to answer, and the logged answers that it is to read."""

    prompt_sets: list[list[TokenIds]]
    general: list[TokenIds]
    logged: list[LoggedText]
    max_new_tokens: int

    @property
    def prompts(self) -> list[TokenIds]:
        """The prompts whose answers are trained on."""
        return list(chain.from_iterable(self.prompt_sets))

    @property
    def longest(self) -> int:
        """The most tokens that a text to train on may have, with its answer."""
        lengths = [len(prompt) + self.max_new_tokens for prompt in self.prompts]
        lengths += [len(prompt) + len(answer) for prompt, answer in self.logged]
        return max(lengths, default=0)

    @property
    def longest_general(self) -> int:
        return max((len(prompt) + self.max_new_tokens for prompt in self.general), default=0)

    @property
    def longest_answer(self) -> int:
        written = self.max_new_tokens if self.prompt_sets else 0
        return max([written, *(len(answer) for _, answer in self.logged)])

    def with_set(self, prompts: list[TokenIds]) -> "Texts":
        return replace(self, prompt_sets=[*self.prompt_sets, prompts])

    def check_lengths(self, limit: int) -> None:
        """Refuse to train if a prompt and its answer may not fit in the context."""
        if self.longest > limit:
            raise UserError(
                f"A prompt and its answer take {self.longest:,} tokens, past the context limit of "
                f"{limit:,}. Remove it, or lower --max-new-tokens."
            )

    def measurable(self, limit: int, tell: Tell) -> "Texts":
        """Leave out the general prompts that are trained on, or that have no room for an answer."""
        known = set(map(tuple, self.prompts + [prompt for prompt, _ in self.logged]))
        usable = [
            prompt
            for prompt in self.general
            if tuple(prompt) not in known and len(prompt) + self.max_new_tokens <= limit
        ]
        if left_out := len(self.general) - len(usable):
            tell(f"Left out {counted(left_out, 'general prompt')}, as trained on or too long.")
        return replace(self, general=usable)
