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
    """The system, its memory, the packages, and the variables that change how models run."""
    packages = versions("kernels", "accelerate", "bitsandbytes", "triton", "vllm", *KERNEL_PACKAGES)
    variables = {name: os.environ[name] for name in _VARIABLES if name in os.environ}
    return {
        "system": f"{platform.system()} {platform.machine()}, Python {platform.python_version()}",
        "memory": f"{psutil.virtual_memory().total / 1e9:.0f} GB, CPU threads: {os.cpu_count()}",
        "packages": ", ".join(f"{name} {version}" for name, version in packages.items()),
        **variables,
    }


def check_device(device_name: str, dtype: str) -> str:
    """Check that PyTorch can compute on the device, and does not overlook a GPU."""
    device = pick_device(device_name)
    fell_back_to_cpu = device_name == "auto" and device.type == "cpu"
    gpus_are_hidden = "CUDA_VISIBLE_DEVICES" in os.environ
    if fell_back_to_cpu and not gpus_are_hidden and any(_GPUS.glob("*")):
        build = f"built for CUDA {torch.version.cuda}" if torch.version.cuda else "a CPU build"
        raise Failed(
            f"this machine has an NVIDIA GPU, but PyTorch ({build}) sees none. Install a build "
            "that suits the driver, or test the CPU with --device cpu."
        )
    ones = torch.ones(8, 8, device=device, dtype=pick_dtype(dtype, device))
    if float((ones @ ones).mean()) != 8:
        raise Failed("a matrix product came out wrong")
    detail = f"{device} in {dtype_name(ones.dtype)}"
    if ones.is_cuda:
        gpus = [_describe_gpu(index) for index in range(torch.cuda.device_count())]
        detail += f"; CUDA {torch.version.cuda} on {', '.join(gpus)}"
    return detail


def _describe_gpu(index: int) -> str:
    gpu = torch.cuda.get_device_properties(index)
    return f"{gpu.name} ({gpu.total_memory / 1e9:.0f} GB, capability {gpu.major}.{gpu.minor})"
