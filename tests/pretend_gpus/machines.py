"""The machines that jobs run on. Given the zoo's folder, each is a context that gives its cards.

Most have no bfloat16, so that the same command runs in float32 on all of them.
"""

from contextlib import contextmanager
from unittest import mock

import torch

from tests.pretend_gpus.pretence import WITH_BFLOAT16, WITHOUT_BFLOAT16, pretend_gpus
from tests.pretend_gpus.zoo import ROOMY, least_card


@contextmanager
def cpu(zoo):
    """No card and no pretence, whatever this computer has."""
    with (
        mock.patch.object(torch.cuda, "device_count", lambda: 0),
        mock.patch.object(torch.cpu, "get_capabilities", dict),
        mock.patch("tracing.engines.pytorch.pack", _copy_weights),
    ):
        yield []


def _copy_weights(model):
    """In place of packing, copy the weights as a move to a card does.

    A product rounds differently in a packed layout, and at the odd addresses of a mapped file.
    """
    for weight in model.parameters():
        weight.data = weight.data.clone()


def one_card(zoo):
    return _cards(ROOMY)


def one_card_with_bfloat16(zoo):
    return pretend_gpus(ROOMY, capability=WITH_BFLOAT16)


def tightest_card(zoo):
    """The smallest card that is accepted for the hybrid target with its DFlash2 drafter."""
    return _cards(least_card(zoo / "hybrid", zoo / "dflash2"))


def almost_large_enough(zoo):
    return _cards(_too_little(zoo))


def small_card(zoo):
    return _cards(_too_little(zoo) // 2)


def card_of(size):
    """The machine with one card of this size."""
    return lambda zoo: _cards(size)


def two_cards(zoo):
    """Neither holds a target alone. The second is larger, so it gets the head and the drafter."""
    return _cards(*_unequal_sizes(zoo))


def two_cards_larger_first(zoo):
    """The first gets the head and the drafter, so the token ids go in on the second."""
    return _cards(*reversed(_unequal_sizes(zoo)))


@contextmanager
def drafter_away_from_the_head(zoo):
    """Two cards, with the drafter on the first, as when it finds no room beside the head."""
    first = torch.device("cuda", 0)
    with (
        two_cards(zoo) as cards,
        mock.patch("tracing.engines.pytorch.drafter_device", return_value=first),
    ):
        yield cards


def first_card_full(zoo):
    return _cards(0, ROOMY)


def two_roomy_cards(zoo):
    """For the self-test, which has models of its own and spreads them by itself."""
    return _cards(ROOMY // 2, ROOMY)


def _unequal_sizes(zoo):
    return int(0.85 * _too_little(zoo)), _too_little(zoo)


def _too_little(zoo):
    """A size that is just too small for either target, even with no drafter."""
    return int(0.98 * min(least_card(zoo / "dense"), least_card(zoo / "hybrid")))


def _cards(*sizes):
    return pretend_gpus(*sizes, capability=WITHOUT_BFLOAT16)
