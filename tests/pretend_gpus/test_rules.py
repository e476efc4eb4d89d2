"""The pretence's own rules: what CUDA refuses is refused, and what it allows is allowed."""

import copy
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from tests.pretend_gpus.pretence import pretend_gpus

pytestmark = pytest.mark.slow
SIZES = (4000, 8000)


@pytest.fixture
def cards():
    with pretend_gpus(*SIZES) as cards:
        yield cards


def ones(device, size=3):
    return torch.ones(size, device=device)


def index(device):
    return torch.tensor([0, 1], device=device)


def assign(tensor, where, values):
    tensor[where] = values
    return tensor


def gradient(device):
    weight = ones(device).requires_grad_()
    weight.cpu().sum().backward()
    return weight.grad


REFUSED = {
    "a card with the CPU": lambda: ones(0) + ones("cpu"),
    "two cards": lambda: ones(0) @ ones(1),
    "another card's scalar": lambda: ones(0) * ones(1).sum(),
    "a list of tensors": lambda: torch.cat([ones(0), ones("cpu")]),
    "stacked scalars": lambda: torch.stack([ones(0).sum(), torch.tensor(1.0)]),
    "a keyword's tensor": lambda: ones(0).clamp(min=ones(1)),
    "a CPU scalar as the output": lambda: torch.tensor(1.0).add_(ones(0).sum()),
    "a card's indices for the CPU": lambda: ones("cpu")[index(0)],
    "another card's indices": lambda: ones(0)[index(1)],
    "CPU indices in gather": lambda: ones(0).gather(0, index("cpu")),
    "scattered CPU values": lambda: assign(ones(0), index(0), ones("cpu", 2)),
    "a CPU generator": lambda: ones(0).normal_(generator=torch.Generator()),
    "a card's generator": lambda: torch.rand(3, generator=torch.Generator("cuda")),
    "a module on the CPU": lambda: torch.nn.Linear(3, 3)(ones(0)),
    "numpy": lambda: ones(0).numpy(),
    "a third card": lambda: ones(2),
}
# Each with the device of its result.
ALLOWED = {
    "no index": (lambda: ones("cuda"), "cuda:0"),
    "a CPU scalar": (lambda: torch.tensor(2.0) * ones(1), "cuda:1"),
    "CPU indices": (lambda: ones(1)[index("cpu")], "cuda:1"),
    "a copy into a slice": (lambda: assign(ones(0), slice(2), ones(1, 2)), "cuda:0"),
    "a view": (lambda: ones(1).data[1:].view(1, 2), "cuda:1"),
    "one of several results": (lambda: ones(1).topk(2).indices, "cuda:1"),
    "a tensor like it": (lambda: torch.zeros_like(ones(1)).new_ones(2), "cuda:1"),
    "a move to another's device": (lambda: ones(0).to(ones(1)), "cuda:1"),
    "a move to the CPU": (lambda: ones(0).cpu(), "cpu"),
    "a change of type": (lambda: ones(1).to(torch.int64), "cuda:1"),
    "a list of scalars": (lambda: torch.tensor([ones(0).sum(), ones(1).sum()]), "cpu"),
    "a deep copy": (lambda: copy.deepcopy(ones(1)), "cuda:1"),
    "a moved module": (lambda: torch.nn.Linear(3, 3).to(1)(ones(1)), "cuda:1"),
    "a gradient": (lambda: gradient(1), "cuda:1"),
    "its generator": (lambda: ones(1).normal_(generator=torch.Generator("cuda:1")), "cuda:1"),
    "another thread": (lambda: ThreadPoolExecutor(1).submit(ones, 1).result(), "cuda:1"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_cuda_refuses_is_refused(name, cards):
    with pytest.raises((RuntimeError, TypeError), match="device"):
        REFUSED[name]()


@pytest.mark.parametrize("name", ALLOWED)
def test_a_result_lies_where_cuda_puts_it(name, cards):
    call, device = ALLOWED[name]
    assert str(call().device) == device


@pytest.mark.gpu
def test_real_cards_have_these_rules():
    if torch.cuda.device_count() != 2:
        pytest.skip("needs two GPUs")
    for call in REFUSED.values():
        with pytest.raises((RuntimeError, TypeError)):
            call()
    for call, device in ALLOWED.values():
        assert str(call().device) == device


def test_a_move_is_a_copy(cards):
    source = ones("cpu")
    torch.as_tensor(source, device=0).zero_()
    source.to(1).zero_()
    assert source.is_cpu
    assert source.tolist() == [1, 1, 1]


def test_memory_is_taken_until_the_last_view_has_gone(cards):
    tensor = ones(1, 1000)
    view = tensor[:2]
    del tensor
    assert torch.cuda.mem_get_info(0) == (4000, 4000)
    assert torch.cuda.mem_get_info(1) == (4000, 8000)
    del view
    assert torch.cuda.mem_get_info(1) == (8000, 8000)
    assert torch.cuda.max_memory_allocated(1) == 4000


def test_a_card_overflows_also_with_a_result(cards):
    tensor = ones(0, 600)
    with pytest.raises(torch.OutOfMemoryError):
        tensor + 1
    assert torch.cuda.memory_allocated(0) == 2400


def test_a_saved_tensor_goes_back_to_its_card_or_where_it_is_asked(tmp_path):
    path = tmp_path / "tensor.pt"
    with pretend_gpus(*SIZES):
        torch.save(ones(1), path)
        assert str(torch.load(path).device) == "cuda:1"
        assert str(torch.load(path, torch.device("cuda")).device) == "cuda:0"
        assert torch.load(path, "cpu").is_cpu
    with pretend_gpus(SIZES[0]), pytest.raises(RuntimeError, match="invalid device"):
        torch.load(path)


def test_the_pretence_ends_with_its_block():
    real_count = torch.cuda.device_count()
    with pretend_gpus(*SIZES, 100):
        assert torch.cuda.device_count() == 3
        tensor = ones(0)
    assert torch.cuda.device_count() == real_count
    assert tensor.is_cpu
