"""The facts about a machine that a bug report needs, and none about its owner."""

import os
import platform
from pathlib import Path

import psutil
import torch

from dflash2.model.devices import dtype_name, pick_device, pick_dtype
from tracing.engines.provenance import KERNEL_PACKAGES, versions
from tracing.features.selftest.outcome import Failed

_GPUS = Path("/proc/driver/nvidia/gpus")
_VARIABLES = ("DFLASH2_COMPILE", "CUDA_VISIBLE_DEVICES", "USE_HUB_KERNELS")


def describe_machine() -> dict[str, str]:
    packages = versions("kernels", "accelerate", "triton", "vllm", *KERNEL_PACKAGES)
    return {
        "system": f"{platform.system()} {platform.machine()}, Python {platform.python_version()}",
        "memory": f"{psutil.virtual_memory().total / 1e9:.0f} GB, {os.cpu_count()} CPU threads",
        "packages": ", ".join(f"{name} {version}" for name, version in packages.items()),
    } | {name: os.environ[name] for name in _VARIABLES if name in os.environ}


def check_device(device_name: str, dtype: str) -> str:
    """That PyTorch can compute on the device, and does not overlook a GPU."""
    device = pick_device(device_name)
    hidden = "CUDA_VISIBLE_DEVICES" in os.environ
    if (device_name, device.type) == ("auto", "cpu") and not hidden and any(_GPUS.glob("*")):
        build = f"built for CUDA {torch.version.cuda}" if torch.version.cuda else "a CPU build"
        raise Failed(
            f"this machine has an NVIDIA GPU, but PyTorch ({build}) sees none. Install a build "
            "that suits the driver, or test the CPU with --device cpu."
        )
    ones = torch.ones(8, 8, device=device, dtype=pick_dtype(dtype, device))
    if float((ones @ ones).mean()) != 8:
        raise Failed("a matrix product came out wrong")
    gpus = map(torch.cuda.get_device_properties, range(torch.cuda.device_count() * ones.is_cuda))
    names = [
        f"{x.name} ({x.total_memory / 1e9:.0f} GB, capability {x.major}.{x.minor})" for x in gpus
    ]
    about = f"; CUDA {torch.version.cuda} on {', '.join(names)}" if names else ""
    return f"{device} in {dtype_name(ones.dtype)}{about}"
