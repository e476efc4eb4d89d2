"""The transformers engine on a real compressed-tensors checkpoint. That package comes with vLLM."""

import torch

from dflash2 import generate
from dflash2.loading.target_loader import TargetLoader
from tests import tiny


def test_the_memory_counted_is_that_after_the_first_pass(tmp_path):
    model, tensors = tiny.target(), {}
    for name, weight in model.named_parameters():
        if name.endswith("_proj.weight"):
            tensors[name] = (weight * 64).to(torch.float8_e4m3fn)
            tensors[f"{name}_scale"] = torch.full((len(weight), 1), 1 / 64)
            weight.copy_(tensors[name].float() / 64)
    weights = {"num_bits": 8, "type": "float", "strategy": "channel"}
    quantization = {
        "quant_method": "compressed-tensors",
        "format": "naive-quantized",
        "quantization_status": "compressed",
        "config_groups": {"all": {"targets": ["Linear"], "weights": weights}},
        "ignore": ["lm_head"],
    }
    tiny.saved(model, tmp_path, tensors, quantization_config=quantization)
    loader = TargetLoader(tmp_path, torch.device("cpu"), torch.float32)
    target = loader.load()
    assert tiny.emitted(generate(target, tiny.drafter(), [1, 2]))[:20] == tiny.reference(
        model, [1, 2], 20
    )
    held = sum(x.nbytes for name, x in target.model.named_parameters() if "scale" not in name)
    assert loader.footprint.expanded and 0 <= loader.footprint.total - held < 1000
