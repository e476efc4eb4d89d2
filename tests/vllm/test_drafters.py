"""Drafters that vLLM runs and the transformers engine does not, or that vLLM reads its own way."""

import json
import shutil

import pytest
import torch
from safetensors.torch import save_file

import tracing
from dflash2 import load_drafter, save_drafter
from tests import tiny
from tracing.format.files import parse
from tracing.format.trace import dumps


def changed_copy(source, folder, nested=None, **top):
    shutil.copytree(source, folder, ignore=shutil.ignore_patterns("work"))
    raw = json.loads((folder / "config.json").read_text()) | top
    raw["dflash_config"] |= nested or {}
    (folder / "config.json").write_text(json.dumps(raw))
    return folder


def traced_by_vllm_alone(drafter, on_vllm, on_torch, **options):
    """Gives the trace, once it is known to be whole and lossless."""
    with pytest.raises(tracing.UserError, match="--engine vllm"):
        tracing.record("one", **on_torch | {"drafter": drafter})
    trace = parse(dumps(tracing.record("one", **on_vllm | {"drafter": drafter} | options)))
    assert trace.output == tracing.record("one", **on_torch).output
    assert (trace.status, trace.run.dropped, trace.run.slots) == ("complete", 0, 3)
    assert all(len(step.path) == len(step.picks) == 3 for step in trace.steps)
    assert "guessed-setting" in tracing.to_html(trace) or not trace.run.assumed_settings
    return trace


def test_a_drafter_with_a_quantization_config(models, on_vllm, on_torch, tmp_path):
    """Its layers are all exempt, since vLLM has no quantised kernel here."""
    scheme = {
        "targets": ["Linear"],
        "weights": {"num_bits": 8, "type": "int", "strategy": "channel"},
    }
    quantization = {"quant_method": "compressed-tensors", "format": "pack-quantized"}
    quantization |= {"config_groups": {"all": scheme}, "ignore": ["re:.*"]}
    drafter = changed_copy(models / "dflash2", tmp_path / "d", quantization_config=quantization)
    trace = traced_by_vllm_alone(drafter, on_vllm, on_torch)
    assert (trace.run.drafter.quantization, trace.run.missing) == (
        "compressed-tensors",
        ["timings"],
    )
    assert trace.steps[0].candidates == tracing.record("one", **on_torch).steps[0].candidates
    assert "low-precision" in set(tracing.doctor(trace).code)


def test_a_drafter_with_mimos_window_and_mask_embedding(models, on_vllm, on_torch, tmp_path):
    nested = {"use_swa": True, "swa_window_size": 32}
    drafter = changed_copy(models / "dflash", tmp_path / "d", nested)
    torch.save(torch.zeros(tiny.HIDDEN), drafter / "mask_embedding.pt")
    run = traced_by_vllm_alone(drafter, on_vllm, on_torch).run
    assert (run.method, run.drafter_settings["swa_window_size"]) == ("dflash", 32)
    assert "vLLM" in next(iter(run.assumed_settings.values()))


def test_an_eagle3_head(on_vllm, on_torch, tmp_path):
    config = tiny.target(head_dim=32, num_hidden_layers=1).config.to_dict()
    config |= {"architectures": ["LlamaForCausalLMEagle3"], "draft_vocab_size": 256}
    config |= {"eagle_aux_hidden_state_layer_ids": [1, 2, 3]}
    (tmp_path / "config.json").write_text(json.dumps(config))
    h = tiny.HIDDEN
    shapes = {"fc": (h, 3 * h), "norm": (h,), "lm_head": (256, h)}
    layer = {f"{name}norm": (h,) for name in ("hidden_", "input_layer", "post_attention_layer")}
    layer |= {
        f"self_attn.{n}_proj": (rows, 2 * h) for n, rows in (("q", 128), ("k", 64), ("v", 64))
    }
    layer |= {"self_attn.o_proj": (h, 128), "mlp.down_proj": (h, 48)}
    layer |= {"mlp.gate_proj": (48, h), "mlp.up_proj": (48, h)}
    shapes |= {f"midlayer.{name}": shape for name, shape in layer.items()}
    tensors = {f"{name}.weight": torch.randn(shape) for name, shape in shapes.items()}
    save_file(tensors | {"d2t": torch.zeros(256).long()}, tmp_path / "model.safetensors")
    with pytest.raises(tracing.UserError, match="--block-size"):
        tracing.record("one", **on_vllm | {"drafter": tmp_path})
    trace = traced_by_vllm_alone(tmp_path, on_vllm, on_torch, block_size=4)
    assert trace.run.method == "eagle3" and "EAGLE-3" in tracing.to_html(trace)
    with pytest.raises(tracing.UserError, match="Only vLLM runs this trace's method"):
        tracing.replay(trace)
    assert tracing.replay(trace, drafter=on_torch["drafter"]).run.method == "dflash2"


def test_the_trace_has_the_settings_that_vllm_built(models, on_vllm, tmp_path):
    """It sorts the layer ids, and in the speculators layout makes full layers causal."""
    drafter = load_drafter(models / "dflash", device="cpu")
    ids = drafter.config.target_layer_ids
    changes = {"layout": "speculators", "is_causal": None, "target_layer_ids": ids[::-1]}
    drafter.config = drafter.config.overridden(changes)
    save_drafter(drafter, tmp_path, torch.float32)
    trace = tracing.record("one", **on_vllm | {"drafter": tmp_path})
    assert trace.run.checkpoint_settings == {"target_layer_ids": list(ids[::-1]), "is_causal": None}
    assert {"layer-ids", "settings-changed"} <= set(tracing.doctor(trace).code)
    again = tracing.replay(trace)  # with those settings, PyTorch drafts as vLLM did
    assert [step.path for step in again.steps] == [step.path for step in trace.steps]
