"""The models that the jobs run, and the least memory in which the product will load them."""

from contextlib import suppress
from functools import cache
from unittest import mock

import torch

import tracing
from dflash2 import UserError, save_drafter
from dflash2.loading.target_loader import TargetLoader
from tests import tiny
from tests.pretend_gpus.pretence import WITHOUT_BFLOAT16, pretend_gpus

ROOMY = 24 * 2**30
HIDDEN = 128
# As in a real pair, the target's weights (25 MB) outweigh the drafter and what a pass allocates.
# So two cards that each cannot hold the target have room to run it together.
_TARGET = {
    "hidden_size": HIDDEN,
    "intermediate_size": 4096,
    "max_position_embeddings": 128,
    "initializer_range": 0.1,
}


def write_zoo(folder):
    """Write a dense and a hybrid target, and drafters of each kind that suit both."""
    tiny.saved(tiny.target("llama", **_TARGET), folder / "dense")
    tiny.saved(tiny.target("hybrid", **_TARGET), folder / "hybrid")
    tiny.saved(tiny.target(num_hidden_layers=1), folder / "small-model")
    for method in ("dflash2", "dflash", "dspark"):
        write_drafter(folder / method, method)
    write_drafter(folder / "reduced-vocabulary", "dspark", draft_vocab_size=64)
    return folder


def write_drafter(folder, method, **changes):
    save_drafter(tiny.drafter(method, hidden_size=HIDDEN, **changes), folder, torch.float32)
    return folder


@cache
def least_card(target, drafter="none", **options):
    """The size of the smallest card on which the product begins to load a pair, within 1%.

    It is searched for, so that the machines follow any change in how memory is planned.
    """
    refused = 2**20
    accepted = ROOMY
    while accepted > 1.01 * refused:
        size = int((refused * accepted) ** 0.5)
        if _begins_to_load(size, target=target, drafter=drafter, **options):
            accepted = size
        else:
            refused = size
    return accepted


def _begins_to_load(size, **options):
    tracing.free_models()
    with (
        pretend_gpus(size, capability=WITHOUT_BFLOAT16),
        mock.patch.object(TargetLoader, "load", side_effect=UserError("Far enough.")) as load,
        suppress(UserError),
    ):
        tracing.record("a", **options)
    return load.called
