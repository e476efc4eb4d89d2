"""Choosing the device and the precision."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import torch

from dflash2.errors import BadOption
from dflash2.options import must_be

_DTYPES = {
    "float32": torch.float32,
    "fp32": torch.float32,
    "bfloat16": torch.bfloat16,
    "bf16": torch.bfloat16,
    "float16": torch.float16,
    "fp16": torch.float16,
}


def pick_device(name: str | torch.device = "auto") -> torch.device:
    """The device of this name. `auto` is CUDA if there is one, then MPS, then the CPU."""
    counts = {"cuda": torch.cuda.device_count(), "mps": int(torch.mps.is_available()), "cpu": 1}
    if name == "auto":
        return torch.device(next(kind for kind, count in counts.items() if count))
    try:
        device = torch.device(name)
    except RuntimeError:
        raise must_be("device", "auto, cpu, cuda, cuda:N or mps", str(name)) from None
    if (device.index or 0) >= counts.get(device.type, 0):
        raise BadOption(
            "device", f"PyTorch sees no device {name} on this machine. Use auto or cpu."
        )
    return device


def pick_dtype(name: str | torch.dtype, device: torch.device, option: str = "dtype") -> torch.dtype:
    """The precision of this name, which was given for `option`.

    `auto` is bf16 on a GPU that has it, and otherwise fp32. Never fp16: drafters overflow in it.
    """
    if isinstance(name, torch.dtype):
        return name
    if name == "auto":
        return torch.bfloat16 if device.type == "cuda" and fast_in_bf16(device) else torch.float32
    if name not in _DTYPES:
        raise must_be(option, "auto, float32, bfloat16 or float16", name)
    return _DTYPES[name]


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def long_dtype_name(name: str) -> str:
    """A precision's full name, such as `bfloat16` for `bf16`. Other names stay as they are."""
    return dtype_name(_DTYPES[name]) if name in _DTYPES else name


def device_names(devices: Iterable[torch.device]) -> str:
    """The devices' names, GPUs first: such as "cpu", or "NVIDIA L40S + NVIDIA L4"."""
    ordered = sorted(devices, key=lambda device: (device.type == "cpu", device.index or 0))
    return " + ".join(
        torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
        for device in ordered
    )


def fast_in_bf16(device: torch.device) -> bool:
    """Whether the hardware multiplies bf16 itself. Emulated, it is slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def synchronize(devices: Iterable[torch.device]) -> None:
    """Wait until each device has done all the work that it was given."""
    for device in devices:
        if device.type not in ("cpu", "meta"):
            torch.accelerator.synchronize(device)


@contextmanager
def without_cudnn_attention() -> Iterator[None]:
    """Keep PyTorch from using cuDNN's attention within the block.

    It is PyTorch's first choice from the H100 on, but builds a plan for each new key length. In
    decoding that is every step.
    """
    enabled = torch.backends.cuda.cudnn_sdp_enabled()
    torch.backends.cuda.enable_cudnn_sdp(False)
    try:
        yield
    finally:
        torch.backends.cuda.enable_cudnn_sdp(enabled)
