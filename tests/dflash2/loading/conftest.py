import pytest
import torch

import tracing


@pytest.fixture(autouse=True)
def no_models_left():
    yield
    tracing.free_models()


@pytest.fixture
def capability(monkeypatch):
    """Makes PyTorch report a GPU of this compute capability."""

    def report(*version):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda *device: version)

    return report


@pytest.fixture
def gpus(monkeypatch):
    """Makes PyTorch report GPUs with so many GiB free."""

    def report(*sizes):
        free = [int(size * 2**30) for size in sizes]
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(free))
        monkeypatch.setattr(torch.cuda, "mem_get_info", lambda index: (free[index], free[index]))
        monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **how: True)
        return free

    return report
