"""The memory that this machine has free for a training, and what each stage would take of it."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from dflash2.loading.footprints import Footprint
from dflash2.loading.placement import HEADROOM, gigabytes, room_on
from dflash2.training.target_memory import TargetNeed

HOST = torch.device("cpu")


def memory_of(device: torch.device | str | int) -> torch.device:
    """The memory that a device draws on: a CUDA GPU's own, or else the computer's."""
    device = torch.device("cuda", device) if isinstance(device, int) else torch.device(device)
    return torch.device("cuda", device.index or 0) if device.type == "cuda" else HOST


@dataclass(frozen=True)
class Usage:
    """What a stage would take of one memory, with what the allocator wastes, and what is free."""

    memory: torch.device
    needed: int
    free: int

    @property
    def place(self) -> str:
        return "of main memory" if self.memory == HOST else f"on {self.memory}"


def fit(usages: Sequence[Usage]) -> bool:
    return all(usage.needed <= usage.free for usage in usages)


def shortage(usages: Sequence[Usage]) -> str:
    """The figures of a refusal, for the first memory that is too small."""
    usage = next(usage for usage in usages if usage.needed > usage.free)
    return f"{gigabytes(usage.needed)} GB {usage.place}, where {gigabytes(usage.free)} GB are free"


def taken(usages: Sequence[Usage]) -> str:
    """What a stage takes of each memory, such as "20.1 GB on cuda:0 (24.0 free)"."""
    return " and ".join(
        f"{gigabytes(usage.needed)} GB {usage.place} ({gigabytes(usage.free)} free)"
        for usage in usages
    )


@dataclass
class Machine:
    """The free memory, as it was when it was first asked for, and at most the user's caps."""

    device: torch.device
    max_memory: Mapping[Any, Any]  # by a GPU's number, or another device's type
    _free: dict[torch.device, int] = field(default_factory=dict)

    def free(self, memory: torch.device) -> int:
        if memory not in self._free:
            asked = self.device if memory == memory_of(self.device) else memory
            self._free[memory] = room_on(asked, self.max_memory)
        return self._free[memory]

    def usages(self, moments: Iterable[Counter[torch.device]]) -> list[Usage]:
        """The most that any of these moments takes of each memory, GPUs first."""
        most: Counter[torch.device] = Counter()
        for needs in moments:
            most |= needs
        ordered = sorted(most, key=lambda memory: (memory == HOST, memory.index))
        return [Usage(each, int(most[each] * HEADROOM), self.free(each)) for each in ordered]


@dataclass(frozen=True)
class TargetLayout:
    """Where a target will lie: by memory, the bytes of its weights and its share of the cache."""

    weights: Counter[torch.device]
    cache_shares: dict[torch.device, float]

    @classmethod
    def planned(cls, footprint: Footprint, loading: Mapping[str, Any]) -> "TargetLayout":
        """The layout that these arguments of `TargetLoader.load` give."""
        device_map = loading["device_map"]
        with_cache = footprint.with_cache(footprint.total)
        weights: Counter[torch.device] = Counter()
        cache: Counter[torch.device] = Counter()
        for name, size in (footprint.body | footprint.head).items():
            memory = memory_of(device_map.get(name, device_map.get("")))
            cache[memory] += with_cache.body.get(name, size) - size
            moves = name == footprint.embedding and loading.get("embedding_on_cpu")
            weights[HOST if moves else memory] += size
        return cls(weights, {memory: size / cache.total() for memory, size in cache.items()})

    @classmethod
    def loaded(cls, footprint: Footprint, devices: set[torch.device]) -> "TargetLayout":
        """The layout of a target that is loaded by the user's own device map.

        Any of its GPUs may hold the whole cache, and an offloaded part while that runs.
        """
        memories = {memory_of(device) for device in devices}
        working = (memories - {HOST}) or memories
        largest_part = max((footprint.body | footprint.head).values())
        return cls(Counter(dict.fromkeys(working, largest_part)), dict.fromkeys(working, 1.0))

    def needs(self, need: TargetNeed) -> Counter[torch.device]:
        """The bytes on each memory while the target does some work."""
        needs = self.weights + Counter({HOST: need.host})
        for memory, share in self.cache_shares.items():
            needs[memory] += int(share * need.cache) + need.one_pass
        return needs
