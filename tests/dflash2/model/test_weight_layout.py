from collections import defaultdict
from types import SimpleNamespace

import pytest
import torch

from dflash2.model import weight_layout
from tests import tiny


@pytest.fixture
def packs(monkeypatch):
    if not torch.backends.cpu.get_cpu_capability().startswith("AVX"):
        pytest.skip("needs an x86 CPU")
    monkeypatch.setattr(weight_layout, "TRIALS", defaultdict(weight_layout.LayoutTrial))
    monkeypatch.setattr(weight_layout, "_FEWEST_WEIGHTS", 1)


def test_each_width_settles_on_the_layout_that_is_faster_for_it(packs, monkeypatch):
    """On a made-up clock, the packed layout costs 3 at any width, and the plain one 2 a row."""
    layer, now, used = torch.nn.Linear(16, 24).requires_grad_(False), [0], []
    product = weight_layout.PackedLinear._product

    def timed(self, rows, packed):
        now[0] += 3 if packed else 2 * len(rows)
        used.append((len(rows), packed))
        return product(self, rows, packed)

    monkeypatch.setattr(weight_layout.PackedLinear, "_product", timed)
    monkeypatch.setattr(weight_layout, "time", SimpleNamespace(perf_counter=lambda: now[0]))
    weight_layout.pack(layer)
    for rows in [torch.randn(1, 16), torch.randn(8, 16)] * 20:
        torch.testing.assert_close(layer(rows), rows @ layer.weight.T + layer.bias)
    assert len(set(used[:4])) == 4 and set(used[-10:]) == {(1, False), (8, True)}


@pytest.mark.parametrize("fault", [lambda *_: torch.ops.mkldnn.gone(), lambda rows, *_: rows * 2])
def test_a_private_operator_that_is_gone_or_wrong_is_not_used(fault, packs, monkeypatch):
    model = tiny.target()
    assert weight_layout.can_pack.__wrapped__()
    monkeypatch.setattr(weight_layout, "can_pack", weight_layout.can_pack.__wrapped__)
    monkeypatch.setattr(weight_layout, "_packed_linear", fault)
    weight_layout.pack(model)
    assert type(model.lm_head) is torch.nn.Linear
