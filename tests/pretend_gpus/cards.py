"""Pretend cards, and which of them a tensor lies on.

The tag is on a tensor's storage, so its views and its `.data` lie where it does.
"""

import threading
import weakref

import torch

CPU = torch.device("cpu")


class Card:
    """A card of `size` bytes. A storage counts from when it is placed here until it is freed."""

    def __init__(self, index, size):
        self.device = torch.device("cuda", index)
        self.name = f"Pretend GPU {index}"
        self.size = size
        self.used = 0
        self.peak = 0
        self._lock = threading.RLock()  # Transformers loads weights in several threads

    @property
    def free(self):
        return self.size - self.used

    def hold(self, storage):
        size = storage.nbytes()
        with self._lock:
            if size > self.free:
                raise torch.OutOfMemoryError(
                    f"CUDA out of memory. Tried to allocate {size:,} bytes on {self.device}, "
                    f"where {self.free:,} of {self.size:,} are free."
                )
            self.used += size
            self.peak = max(self.peak, self.used)
        storage.pretend_device = self.device
        weakref.finalize(storage, self._release, size)

    def reset_peak(self):
        self.peak = self.used

    def _release(self, size):
        with self._lock:
            self.used -= size


class Cards(list):
    """A machine's cards, in the order of their indices."""

    def named(self, device=None):
        """The card that a device, its name or its index means. With no index, the first."""
        index = as_device("cuda" if device is None else device).index
        if index >= len(self):
            raise RuntimeError(f"CUDA error: invalid device ordinal {index}")
        return self[index]


def as_device(name):
    """A device as a tensor would report it: 1 is cuda:1, and "cuda" is cuda:0."""
    if isinstance(name, int):
        return torch.device("cuda", name)
    device = torch.device(name)
    if device.type == "cuda":
        return torch.device("cuda", device.index or 0)
    return torch.device(device.type)


def device_of_storage(storage):
    return getattr(storage, "pretend_device", None) or storage.device


def device_of(tensor):
    return device_of_storage(tensor.untyped_storage())
