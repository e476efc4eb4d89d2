"""Making PyTorch, and the libraries on top of it, see a machine with pretend cards."""

import os
import threading
import time
from contextlib import ExitStack, contextmanager, nullcontext
from importlib import import_module
from importlib.util import find_spec
from types import SimpleNamespace
from unittest import mock

import accelerate.big_modeling
import torch
import transformers.modeling_utils
from transformers.utils import import_utils

from tests.pretend_gpus.cards import Card, Cards, as_device, device_of_storage
from tests.pretend_gpus.rules import CudaRules, Generator

WITH_BFLOAT16 = (8, 9)  # compute capabilities
WITHOUT_BFLOAT16 = (7, 5)


@contextmanager
def pretend_gpus(*sizes, capability=WITH_BFLOAT16):
    """Within the block the machine has cards of these sizes in bytes. Gives the cards."""
    _import_bitsandbytes()
    cards = Cards(Card(index, size) for index, size in enumerate(sizes))
    stand_ins = {
        torch: {"Generator": Generator},
        torch.cuda: _cuda_functions(cards, capability),
        torch.accelerator: {"synchronize": cards.named},
        torch.serialization: _saving_and_loading(cards),
        threading.Thread: {"run": _run_under_the_rules(cards)},
        # These two ask the allocator and the driver, which the pretence lacks.
        transformers.modeling_utils: {"caching_allocator_warmup": _nothing},
        accelerate.big_modeling: {"check_cuda_p2p_ib_support": lambda: True},
    }
    with ExitStack() as stack:
        stack.enter_context(_forgetting_the_machine())
        stack.enter_context(mock.patch.dict(os.environ, DFLASH2_COMPILE="0"))
        for owner, attributes in stand_ins.items():
            stack.enter_context(mock.patch.multiple(owner, **attributes))
        stack.enter_context(CudaRules(cards))
        yield cards


def _import_bitsandbytes():
    """Import bitsandbytes while it sees no card, since it chooses its back end only once."""
    if find_spec("bitsandbytes"):
        with mock.patch("kernels.get_kernel", side_effect=OSError("tests fetch no kernel")):
            import_module("bitsandbytes")


def _cuda_functions(cards, capability):
    def properties(device=None):
        card = cards.named(device)
        major, minor = capability
        return SimpleNamespace(name=card.name, total_memory=card.size, major=major, minor=minor)

    def memory(device=None):
        card = cards.named(device)
        return card.free, card.size

    return {
        "is_available": lambda: True,
        "device_count": lambda: len(cards),
        "current_device": lambda: 0,
        "device": nullcontext,
        "get_device_name": lambda device=None: cards.named(device).name,
        "get_device_properties": properties,
        "get_device_capability": lambda device=None: capability,
        "is_bf16_supported": lambda including_emulation=True: (
            including_emulation or capability >= (8, 0)
        ),
        "mem_get_info": memory,
        "memory_allocated": lambda device=None: cards.named(device).used,
        "memory_reserved": lambda device=None: cards.named(device).used,
        "max_memory_allocated": lambda device=None: cards.named(device).peak,
        "reset_peak_memory_stats": lambda device=None: cards.named(device).reset_peak(),
        "empty_cache": _nothing,
        "synchronize": cards.named,
        "current_stream": cards.named,
        "is_current_stream_capturing": lambda: False,
        "Event": _Event,
    }


class _Event:
    """A CUDA event on the host's clock. Pretend work is done by the time that its call returns."""

    def __init__(self, enable_timing=False):
        self._seconds = None

    def record(self, stream=None):
        self._seconds = time.perf_counter()

    def synchronize(self):
        pass

    def elapsed_time(self, end):
        return 1000 * (end._seconds - self._seconds)


def _saving_and_loading(cards):
    """`torch.save` notes each tensor's card. `torch.load` puts it back there, or where asked."""

    def restore(storage, location):
        if as_device(location).type == "cuda":
            cards.named(location).hold(storage)
        return storage

    return {
        "location_tag": lambda storage: str(device_of_storage(storage)),
        "default_restore_location": restore,
    }


def _run_under_the_rules(cards):
    """`Thread.run` with the rules in force, since a mode of PyTorch holds only in its thread."""
    run = threading.Thread.run

    def run_under_the_rules(thread):
        with CudaRules(cards):
            run(thread)

    return run_under_the_rules


@contextmanager
def _forgetting_the_machine():
    """Transformers remembers whether there is a GPU. It must ask again, before and after."""
    import_utils.is_torch_cuda_available.cache_clear()
    try:
        yield
    finally:
        import_utils.is_torch_cuda_available.cache_clear()


def _nothing(*args, **kwargs):
    pass
