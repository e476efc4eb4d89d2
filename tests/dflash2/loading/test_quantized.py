"""A quantisation is honoured or refused by name, and so is every tensor."""

import json

import pytest
import torch
from transformers.integrations import finegrained_fp8

import tracing
from dflash2 import Target, UserError, load_target
from dflash2.loading.target_loader import TargetLoader
from tests import tiny

CPU = torch.device("cpu")
FP8 = {"quant_method": "fp8", "activation_scheme": "dynamic", "weight_block_size": [16, 16]}


def in_fp8(model, scale_name):
    """Tensors that hold the MLPs in FP8. The model keeps the values that they stand for."""
    tensors = {}
    for name, weight in model.named_parameters():
        if ".mlp." in name and "visual" not in name:
            tensors[name] = (weight * 64).to(torch.float8_e4m3fn)
            tensors[name + scale_name] = torch.full([n // 16 for n in weight.shape], 1 / 64)
            weight.copy_(tensors[name].float() / 64)
    return tensors


@pytest.mark.parametrize("kind", ["llama", "wrapped-hybrid"])
def test_fp8_is_expanded_unless_its_kernel_may_be_fetched(kind, capability, hub, pair, tmp_path):
    model = tiny.target(kind)
    asked = hub({})
    tensors = in_fp8(model, "_scale_inv")
    folder = tiny.saved(model, tmp_path / "target", tensors, quantization_config=FP8)
    capability(9, 0)
    trace = tracing.record("Hello", **pair | {"target": folder})
    assert trace.output.token_ids == tiny.reference(model, trace.prompt.token_ids, 12)
    assert (trace.run.target.quantization, asked) == ("fp8", [])


def test_fp8_keeps_its_scales_where_transformers_itself_expands_it(tmp_path):
    model = tiny.target()
    tiny.saved(model, tmp_path, in_fp8(model, "_scale_inv"), quantization_config=FP8)
    loaded = load_target(tmp_path, device="cpu", hub_kernels=True).model
    assert loaded.model.layers[0].mlp.up_proj.weight.equal(model.model.layers[0].mlp.up_proj.weight)


@pytest.mark.parametrize(
    ("version", "hub_kernels", "gigabytes"),
    [((9, 0), True, 29.4), ((8, 0), True, 53.8), ((9, 0), False, 53.8)],
)
def test_the_memory_of_the_published_fp8_target(
    version, hub_kernels, gigabytes, published, capability, tmp_path, monkeypatch
):
    """In FP8: 24.35 billion weights of one byte, and 2.54 billion in the embedding and head."""
    quantization = FP8 | {"weight_block_size": [128, 128]}
    config = published("Qwen3.8-27B") | {"quantization_config": quantization}
    (tmp_path / "config.json").write_text(json.dumps(config))
    fetched = []
    monkeypatch.setattr(finegrained_fp8, "load_finegrained_fp8_kernel", lambda: fetched.append(1))
    capability(*version)
    loader = TargetLoader(tmp_path, CPU, torch.bfloat16, hub_kernels=hub_kernels)
    assert round(loader.footprint.total / 1e9, 1) == gigabytes
    assert bool(fetched) != loader.footprint.expanded


@pytest.mark.parametrize(
    ("quantization", "message"),
    [
        ({"quant_method": "modelopt", "quant_algo": "FP8"}, "quantised with modelopt"),
        ({"quant_method": "awq", "bits": 4}, "package that is missing.*gptqmodel"),
        ({"quant_method": "gptq", "bits": 4}, "package that is missing.*optimum"),
        ({"quant_method": "compressed-tensors"}, "package that is missing.*compressed.tensors"),
        ({"quant_method": "eetq"}, "eetq with a kernel from the hub"),
        ({"bits": 4, "group_size": 64}, "quant_method"),
    ],
)
def test_what_cannot_be_honoured_is_named_before_the_download(
    quantization, message, hub, pair, tmp_path
):
    folder = tiny.saved(tiny.target(), tmp_path / "target", quantization_config=quantization)
    asked = hub({"own/target": tiny.files(folder)})
    with pytest.raises(UserError, match=message):
        tracing.record("Hello", **pair | {"target": "own/target"})
    assert not [path for path in asked if path.endswith(".safetensors")]


def test_scales_that_no_config_declares_are_an_error(tmp_path):
    model = tiny.target()
    tiny.saved(model, tmp_path, in_fp8(model, "_scale"))
    with pytest.raises(UserError, match=r"drop.*0\.mlp\.down_proj\.weight_scale.* and 8 more"):
        load_target(tmp_path)
    (tmp_path / "hf_quant_config.json").write_text("{}")
    with pytest.raises(UserError, match=r"modelopt \(hf_quant_config\.json\)"):
        load_target(tmp_path)


def test_layers_that_the_config_leaves_out_are_an_error_unless_named(tmp_path):
    tiny.saved(tiny.target(), tmp_path, num_hidden_layers=3)
    with pytest.raises(UserError, match=r"drop the target's tensors model\.layers\.3\."):
        load_target(tmp_path)
    assert len(load_target(tmp_path, ignore_tensors=r"layers\.3\.").model.model.layers) == 3


def test_tensors_that_no_text_pass_reads_may_go_unused(tmp_path):
    names = ("mtp.fc.weight", "vision_tower.a.weight", "transformer.h.0.attn.masked_bias")
    model = tiny.target("gpt2")
    tiny.saved(model, tmp_path, {name: torch.ones(1) for name in names})
    assert load_target(tmp_path, device="cpu").model.lm_head.weight.equal(model.lm_head.weight)


def test_a_second_quantisation_is_not_ignored(tmp_path):
    four, eight = ({"quant_method": "bitsandbytes", f"load_in_{n}bit": True} for n in (4, 8))
    tiny.saved(tiny.target(), tmp_path, quantization_config=eight)
    with pytest.raises(UserError, match="would ignore the quantization_config"):
        load_target(tmp_path, quantization_config=four)


def test_a_quantised_embedding_is_never_read_as_plain_rows():
    model = tiny.target()
    model.model.embed_tokens.to(torch.float8_e4m3fn)
    with pytest.raises(UserError, match="embedding is quantised"):
        Target(model).embed(torch.tensor([1]))
