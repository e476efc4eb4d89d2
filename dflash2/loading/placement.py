"""Where the models go: on one device if they fit, or else over several GPUs by free memory."""

from collections.abc import Mapping
from typing import Any

import psutil
import torch
from accelerate.utils import convert_file_size_to_int

from dflash2.errors import UserError
from dflash2.loading.footprints import Footprint

HEADROOM = 1.05  # for what the allocator wastes
_FILL_STEPS = 100  # `spread` fills the GPUs fuller in so many steps
_STRATEGIES = ("auto", "balanced", "balanced_low_0", "sequential")  # of `device_map`


class TooLarge(UserError):
    """The error for models that do not fit in the free memory."""

    def __init__(self, needed: int, kind: str, free: list[int]) -> None:
        amounts = " + ".join(map(gigabytes, free))
        self.room = f"{kind} has {amounts} GB free"
        super().__init__(f"The models need {gigabytes(needed * HEADROOM)} GB, but {self.room}.")


def gigabytes(size: float) -> str:
    """A number of bytes in GB, for a message. A small size keeps enough digits to be compared."""
    return f"{size / 1e9:.1f}" if size >= 1e9 else f"{size / 1e9:.2g}"


def free_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device.index or 0)[0]
    shared: int = psutil.virtual_memory().available
    return min(shared, torch.mps.recommended_max_memory()) if device.type == "mps" else shared


def place(
    target: Footprint,
    drafter: int,
    device: torch.device,
    any_gpu: bool,
    device_map: Any = None,
    max_memory: Mapping[Any, Any] | None = None,
) -> dict[str, Any]:
    """`from_pretrained`'s arguments for the placement, leaving `drafter` bytes free on one device.

    `device_map` and `max_memory` are the user's own. With a `device_map` nothing is refused.
    """
    caps = _caps_in_bytes(max_memory or {})
    if device_map is None:
        return {"device_map": _fitting_map(target, drafter, device, any_gpu, caps)}
    if device_map in _STRATEGIES and not caps and device.type == "cuda":
        return _by_strategy(target, drafter, device_map)
    return {"device_map": device_map, "max_memory": caps or None}


def _caps_in_bytes(max_memory: Mapping[Any, Any]) -> dict[int | str, int]:
    """The user's `max_memory` in bytes, by a GPU's number or another device's type."""
    caps = {}
    for key, size in max_memory.items():
        device = int(key) if str(key).isdigit() else key
        caps[device] = convert_file_size_to_int(size)
    return caps


def room_on(device: torch.device, max_memory: Mapping[Any, Any]) -> int:
    """The bytes that are free on a device, or the user's cap for it if that is less."""
    free = free_bytes(device)
    key = (device.index or 0) if device.type == "cuda" else device.type
    return min(free, _caps_in_bytes(max_memory).get(key, free))


def _fitting_map(
    target: Footprint,
    drafter: int,
    device: torch.device,
    any_gpu: bool,
    caps: Mapping[int | str, int],
) -> Mapping[str, Any]:
    """A device map that offloads nothing: all on `device`, or else over several GPUs."""
    needed = target.total + target.one_pass + drafter
    room = room_on(device, caps)
    if needed * HEADROOM <= room:
        return {"": device}  # asking the other GPUs would take memory on each
    if device.type != "cuda" or not any_gpu:
        raise TooLarge(needed, device.type, [room])
    gpus = range(torch.cuda.device_count())
    free = {index: room_on(torch.device("cuda", index), caps) for index in gpus}
    device_map = spread(target, drafter, free)
    if not device_map:
        raise TooLarge(needed, device.type, list(free.values()))
    return device_map


def _by_strategy(target: Footprint, drafter: int, strategy: str) -> dict[str, Any]:
    """`from_pretrained`'s arguments for a strategy over all GPUs, with room for the drafter."""
    gpus = range(torch.cuda.device_count())
    free = {index: free_bytes(torch.device("cuda", index)) for index in gpus}
    if strategy == "auto":
        device_map = spread(target, drafter, free)
        if device_map:
            return {"device_map": device_map}
        # `auto` would give each GPU an equal share, and offload what the smallest cannot hold.
        strategy = "sequential"
    budgets: dict[int | str, int] = {
        index: max(0, int(size / HEADROOM) - target.one_pass) for index, size in free.items()
    }
    roomiest = max(free, key=free.__getitem__)
    budgets[roomiest] = max(0, budgets[roomiest] - drafter)
    budgets["cpu"] = int(free_bytes(torch.device("cpu")) / HEADROOM)
    return {"device_map": strategy, "max_memory": budgets}


def spread(target: Footprint, drafter: int, free: Mapping[int, int]) -> dict[str, int] | None:
    """A device map over the fewest GPUs that will do, each filled to the same share if it can be.

    A layer's cache lies beside it, so equal shares leave each GPU room in proportion to its need.
    The roomiest GPU comes last, with the head and the drafter.
    """
    by_room = sorted(free, key=lambda index: (free[index], -index))
    for count in range(1, len(free) + 1):
        for step in range(1, _FILL_STEPS + 1):
            share = step / _FILL_STEPS / HEADROOM
            room = {index: free[index] * share - target.one_pass for index in by_room[-count:]}
            device_map = _fill(target, drafter, room)
            if device_map:
                return device_map
    return None


def _fill(target: Footprint, drafter: int, room: dict[int, float]) -> dict[str, int] | None:
    """A device map that fills the GPUs in the order of `room`, or None if the models do not fit."""
    order = list(room)
    places = dict.fromkeys(target.head, order[-1])
    room[order[-1]] -= drafter + sum(target.head.values())
    for name, size in target.body.items():
        while order and size > room[order[0]]:
            del order[0]
        if not order:
            return None
        places[name] = order[0]
        room[order[0]] -= size
    return places if min(room.values()) >= 0 else None


def drafter_device(head: torch.device, devices: set[torch.device], needed: int) -> torch.device:
    """The device for a drafter of `needed` bytes: the head's if it fits, or else the roomiest.

    The drafter's rows go through the target's head in every step.
    """
    if free_bytes(head) >= needed * HEADROOM:
        return head
    return max((device for device in devices if device.type == head.type), key=free_bytes)
