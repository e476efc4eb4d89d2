"""Runs the parts of a training under two meters: one of meta tensors, and the CPU's allocator."""

from contextlib import contextmanager, nullcontext
from itertools import accumulate
from types import SimpleNamespace
from unittest.mock import patch

import torch
from torch.profiler import ProfilerActivity, profile

from dflash2.training import batches, trainer
from dflash2.training.answers import SOFT_LABELS, Answer
from dflash2.training.held_out import Split
from dflash2.training.recipe import Recipe


@contextmanager
def allocated():
    """Give an object whose `peak` is, after the block, the most that PyTorch held on the CPU."""
    meter = SimpleNamespace(peak=None)
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as profiler:
        yield meter
    events = [
        event for event in profiler.profiler.kineto_results.events() if event.name() == "[memory]"
    ]
    events.sort(key=lambda event: event.start_ns())
    meter.peak = max(accumulate(event.nbytes() for event in events))


class RandomAnswers:
    """An answer store whose labels all differ, which makes the scored vocabulary its largest."""

    def __init__(self, config, tokens, device):
        width = len(config.target_layer_ids) * config.hidden_size
        self.features = torch.randn(tokens - 1, width, device=device).bfloat16()
        self.tokens = tokens
        self.vocab_size = config.vocab_size

    def __getitem__(self, index):
        generator = torch.Generator().manual_seed(index)
        length = min(128, self.tokens - 2)
        top_ids = torch.randint(self.vocab_size, (length, SOFT_LABELS), generator=generator)
        tokens = torch.randint(self.vocab_size, (self.tokens,), generator=generator)
        return Answer(tokens, self.features.clone(), top_ids, torch.zeros(top_ids.shape))

    def field(self, index, name):
        return getattr(self[index], name)


def trainer_of(target, drafter, store, answers_per_pass, anchors=32):
    """A trainer whose step has two passes, so that the second meets the first one's gradients."""
    recipe = Recipe(steps=9, answers_per_step=2 * answers_per_pass, anchors_per_answer=anchors)
    split = Split([0], list(range(1, 17)))
    return trainer.Trainer(target, drafter, store, split, recipe, True, answers_per_pass)


@contextmanager
def training_on_meta():
    """Stand in for what the meta device lacks: autocast, fused AdamW, and the labels' values."""

    def scored_vocabulary(batch, frequent, vocab_size, generator):
        labels = batch.labels.numel() + batch.soft_ids.numel()
        size = batches.scored_count(trainer.FREQUENT_TOKENS + labels, vocab_size)
        return batch.labels.new_empty(size), torch.empty(size, device="meta")

    with (
        patch.object(trainer, "scored_vocabulary", scored_vocabulary),
        patch.object(trainer.Trainer, "_autocast", lambda self: nullcontext()),
        patch("torch.optim.adam._device_dtype_check_for_fused"),
    ):
        yield
