"""Where the models go: on one device if they fit, or else over several GPUs by free memory."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import psutil
import torch
from accelerate.utils import convert_file_size_to_int
from torch import nn
from transformers.integrations.accelerate import compute_module_sizes

from dflash2.advice import Advice, Use
from dflash2.errors import UserError
from dflash2.model.config import DrafterConfig
from dflash2.model.drafter import Drafter

HEADROOM = 1.05  # for caches and activations, at the least
_FILL_STEPS = 100  # `spread` fills the GPUs fuller in so many steps
_STRATEGIES = ("auto", "balanced", "balanced_low_0", "sequential")  # of `device_map`


class TooLarge(UserError):
    """The error for models that do not fit in the free memory."""

    def __init__(self, needed: int, kind: str, free: list[int], expanded: bool) -> None:
        amounts = " + ".join(f"{size / 1e9:.1f}" for size in free)
        self.need = (
            f"weights need {needed / 1e9:.1f} GB, and {HEADROOM - 1:.0%} more to run, but {kind} "
            f"has {amounts} GB free"
        )
        why = ""
        if expanded:
            why = Advice(
                " The target is quantised, but here it would be expanded to full precision; FP8 "
                "stays small only with ",
                Use("hub_kernels", True),
                ", on a GPU of compute capability 8.9 or more.",
            )
        super().__init__(
            Advice(
                f"The models' {self.need}.",
                why,
                " Use ",
                Use("dtype", "bfloat16"),
                ", a smaller or quantised target, or more GPUs. ",
                Use("engine_args", {"device_map": "auto"}),
                " offloads what does not fit, which is slow.",
            )
        )


@dataclass(frozen=True)
class Footprint:
    """The bytes that a target's weights take once loaded, by the parts that cannot be split."""

    body: dict[str, int]  # by module name, in the order of a pass
    head: dict[str, int]  # the output projection, and an embedding that is tied to it
    expanded: bool = False  # the checkpoint is quantised, but will not stay so

    @property
    def total(self) -> int:
        return sum(self.body.values()) + sum(self.head.values())


def footprint(model: Any, quantizer: Any, expanded: bool) -> Footprint:
    """The footprint of a model that has been built on the meta device."""
    sizes = compute_module_sizes(model, quantizer, only_modules=False)[0]
    embedding = model.get_input_embeddings()
    head = model.get_output_embeddings()
    whole = {type(embedding).__name__, type(head).__name__, *(model._no_split_modules or ())}
    body_sizes = {name: int(sizes[name]) for name in _parts(model, whole)}
    with_head = (head, embedding) if model.all_tied_weights_keys else (head,)
    head_sizes = {}
    for name, module in model.named_modules():
        if module in with_head and name in body_sizes:
            head_sizes[name] = body_sizes.pop(name)
    return Footprint(body_sizes, head_sizes, expanded)


def _parts(module: nn.Module, whole: set[str], prefix: str = "") -> list[str]:
    """The names of the parts that cannot be split over devices.

    These are layers, leaves, modules of the `whole` classes, and tensors that a container holds.
    """
    tensors = (*module.named_parameters(recurse=False), *module.named_buffers(recurse=False))
    names = [prefix + name for name, _ in tensors]
    for name, child in module.named_children():
        is_leaf = not list(child.children())
        if is_leaf or isinstance(module, nn.ModuleList) or type(child).__name__ in whole:
            names.append(prefix + name)
        else:
            names += _parts(child, whole, f"{prefix}{name}.")
    return names


def drafter_bytes(config: DrafterConfig | None, dtype: torch.dtype) -> int:
    """The bytes that a drafter's weights will take, or 0 if there is no drafter."""
    if config is None:
        return 0
    with torch.device("meta"):
        return sum(weight.numel() for weight in Drafter(config).parameters()) * dtype.itemsize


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


def _room(kind: str, index: int, caps: Mapping[int | str, int]) -> int:
    """The bytes that are free on a device, or the user's cap for it if that is less."""
    free = free_bytes(torch.device(kind, index))
    return min(free, caps.get(index if kind == "cuda" else kind, free))


def _fitting_map(
    target: Footprint,
    drafter: int,
    device: torch.device,
    any_gpu: bool,
    caps: Mapping[int | str, int],
) -> Mapping[str, Any]:
    """A device map that offloads nothing: all on `device`, or else over several GPUs."""
    needed = target.total + drafter
    room = _room(device.type, device.index or 0, caps)
    if needed * HEADROOM <= room:
        return {"": device}  # asking the other GPUs would take memory on each
    if device.type != "cuda" or not any_gpu:
        raise TooLarge(needed, device.type, [room], target.expanded)
    free = {index: _room("cuda", index, caps) for index in range(torch.cuda.device_count())}
    device_map = spread(target, drafter, free)
    if not device_map:
        raise TooLarge(needed, device.type, list(free.values()), target.expanded)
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
    budgets: dict[int | str, int] = {index: int(size / HEADROOM) for index, size in free.items()}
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
            room = {index: free[index] * share for index in by_room[-count:]}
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
