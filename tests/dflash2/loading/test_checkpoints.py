import json

import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoConfig

from dflash2 import Settings, Target, UserError, generate, load_drafter, load_target, save_drafter
from dflash2.loading.compatibility import check_pair
from dflash2.loading.layouts import read_config, write_config
from dflash2.loading.target_loader import TargetLoader
from dflash2.model.drafter import Drafter
from tests import tiny


def shapes(raw):
    with torch.device("meta"):
        return {name: list(x.shape) for name, x in Drafter(read_config(raw)).state_dict().items()}


def parameters(tensors):
    return sum(torch.Size(shape).numel() for shape in tensors.values())


def test_the_published_dflash2_has_exactly_the_listed_tensors(published):
    tensors = shapes(published("Qwen3.8-27B-DFlash2"))
    assert tensors == published("Qwen3.8-27B-DFlash2.tensors")
    assert (len(tensors), parameters(tensors)) == (81, 1_924_404_480)


def test_the_published_dspark_has_its_tensors(published):
    tensors = shapes(published("Qwen3.8-27B-DSpark"))
    assert (len(tensors), parameters(tensors)) == (62, 1_857_358_337)


@pytest.mark.parametrize(
    ("name", "method", "slots", "windows", "causal", "taps"),
    [
        ("Qwen3.8-27B-DFlash2", "dflash2", 7, [2048] * 5, [False] * 5, 5),
        ("Qwen3.8-27B-DSpark", "dspark", 7, [None] * 5, [False] * 5, 5),
        ("Muse-Glimmer-30B-DFlash2", "dflash2", 15, [2048] * 5, [False] * 5, 5),
        ("Qwen3.5-4B-DFlash", "dflash", 15, [4096] * 5 + [None], [True] * 5 + [False], 8),
        ("tiny-speculators-dflash2", "dflash2", 7, [16] * 2, [False] * 2, 2),
        ("tiny-speculators-dspark", "dspark", 7, [None] * 2, [False] * 2, 2),
    ],
)
def test_published_configs_resolve_and_build(published, name, method, slots, windows, causal, taps):
    config = read_config(published(name))
    layers = range(config.num_hidden_layers)
    assert (config.method, config.slots()) == (method, slots)
    assert ([config.window(i) for i in layers], [config.causal(i) for i in layers]) == (
        windows,
        causal,
    )
    assert shapes(published(name))["fc.weight"] == [config.hidden_size, taps * config.hidden_size]
    assert read_config(write_config(config)) == config


def test_mimo_is_refused_by_name(published):
    with pytest.raises(UserError, match=r"attention_sink_bias.*attention_value_scale"):
        read_config(published("MiMo-V2.5-Pro-FP4-DFlash"))


def test_the_fit_comes_from_the_configs(published, tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(published("Qwen3.8-27B")))
    target = AutoConfig.from_pretrained(tmp_path)
    drafter = read_config(published("Qwen3.8-27B-DFlash2"))
    check_pair(drafter, target)
    check_pair(read_config(published("Qwen3.8-27B-DSpark")), target)
    with pytest.raises(UserError, match="hidden size is 2560"):
        check_pair(read_config(published("Qwen3.5-4B-DFlash")), target)


@pytest.fixture
def raw():
    return write_config(tiny.drafter().config)


@pytest.mark.parametrize(
    ("key", "value"),
    {
        "attention_sink_bias": True,
        "causal": True,
        "logit_scale": 2.0,
        "eagle_aux_hidden_state_layer_ids": [1],
        "target_hidden_size": 64,
        "use_aux_hidden_state": False,
        "attention_value_scale": 0.6,
        "use_swa": True,
        "no_rope_layers": [1, 0],
        "partial_rotary_factor": 0.5,
        "markov_head_type": "gated",
        "quantization_config": {"quant_method": "fp8"},
    }.items(),
)
def test_keys_that_are_not_implemented_are_refused_by_name(raw, key, value):
    for config in (
        raw | {key: value},
        raw | {"dflash_config": raw["dflash_config"] | {key: value}},
    ):
        with pytest.raises(UserError, match=key):
            read_config(config)


def test_defaults_and_precedence(raw):
    assert read_config(raw | {"block_size": 3}).block_size == 8
    del raw["dflash_config"]["block_size"], raw["head_dim"]
    assert (read_config(raw | {"block_size": 3}).block_size, read_config(raw).block_size) == (3, 16)
    assert read_config(raw).head_dim == 128
    assert read_config(raw | {"rope_theta": 5.0}).rope_parameters["rope_theta"] == 10000
    assert (
        read_config(raw | {"sliding_window": 9, "use_sliding_window": False}).sliding_window is None
    )
    raw["rope_parameters"]["rope_theta"] = 1e7
    scaled = read_config(raw | {"rope_scaling": {"rope_type": "linear", "factor": 2.0}})
    assert scaled.rope_parameters == {"rope_type": "linear", "factor": 2.0, "rope_theta": 10000}
    del raw["dflash_config"]["selector_rank"]
    with pytest.raises(UserError, match="selector_rank"):
        read_config(raw)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.pop("norm.weight"), "lacks the tensors norm.weight"),
        (lambda t: t.update(sinks=torch.ones(2)), "does not use: sinks"),
        (lambda t: t.update({"fc.weight": torch.ones(2, 2)}), "fc.weight is 2 x 2 floats"),
    ],
)
def test_wrong_tensors_are_errors(change, message, tmp_path):
    save_drafter(tiny.drafter(), tmp_path)
    tensors = {k: x.clone() for k, x in load_file(tmp_path / "model.safetensors").items()}
    change(tensors)
    save_file(tensors, tmp_path / "model.safetensors")
    with pytest.raises(UserError, match=message):
        load_drafter(tmp_path)


def test_a_mask_embedding_file_is_refused(tmp_path):
    save_drafter(tiny.drafter(), tmp_path)
    (tmp_path / "mask_embedding.pt").touch()
    with pytest.raises(UserError, match=r"mask_embedding\.pt"):
        load_drafter(tmp_path)


@pytest.mark.parametrize("kind", ["wrapped-hybrid", "muse"])
def test_sharded_multimodal_targets_load(kind, tmp_path):
    model = tiny.target(kind)
    ids = torch.tensor([[1, 2, 3]])
    model.save_pretrained(tmp_path, max_shard_size="100KB")
    loaded = load_target(tmp_path, device="cpu")
    torch.testing.assert_close(loaded.model(ids).logits, model(ids).logits)
    model_bytes = sum(p.nbytes for p in loaded.model.parameters())
    model_bytes += sum(x.nbytes for x in loaded.model.buffers())
    assert TargetLoader(tmp_path, torch.device("cpu"), torch.float32).footprint.total == model_bytes


def test_pickles_load_only_when_asked(tmp_path):
    model = tiny.target()
    model.config.save_pretrained(tmp_path)
    torch.save(model.state_dict(), tmp_path / "pytorch_model.bin")
    with pytest.raises(UserError, match="allow_pickle=True"):
        load_target(tmp_path)
    loaded = load_target(tmp_path, device="cpu", allow_pickle=True)
    assert torch.equal(loaded.model.lm_head.weight, model.lm_head.weight)


def test_remote_code_never_runs_unasked(tmp_path):
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    (tmp_path / "config.json").write_text(
        '{"model_type": "own", "auto_map": {"AutoConfig": "own.C"}}'
    )
    with pytest.raises(UserError, match="trust_remote_code=True"):
        load_target(tmp_path)
    assert not (tmp_path / "ran").exists()


def test_a_target_with_missing_tensors_is_an_error(tmp_path):
    model = tiny.target()
    model.save_pretrained(
        tmp_path, state_dict={k: x for k, x in model.state_dict().items() if "2.mlp" not in k}
    )
    with pytest.raises(UserError, match="lack 3 of its tensors"):
        load_target(tmp_path)


def test_ropes_other_layout_is_the_usual_one_with_its_channels_paired(tmp_path):
    usual = tiny.drafter()
    paired = tiny.drafter(is_neox_style=False)
    for name, weight in paired.named_parameters():
        if any(part in name for part in ("q_proj", "k_proj", "q_norm", "k_norm")):
            weight.data = weight.unflatten(0, (-1, 2, 8)).transpose(1, 2).flatten(0, 2)
    save_drafter(paired, tmp_path, torch.float32)
    target = Target(tiny.target())
    settings = Settings(max_new_tokens=12)
    misread = paired.with_config(usual.config)
    a, b, c = (
        [commit.path for commit in generate(target, drafter, [1, 2, 3], settings)]
        for drafter in (usual, load_drafter(tmp_path, device="cpu"), misread)
    )
    assert a == b != c


def test_ropes_scaling_and_theta_are_overridden_apart():
    yarn = {"rope_type": "yarn", "factor": 4.0, "rope_theta": 5e5}
    config = tiny.drafter().config.overridden({"rope_parameters": yarn})
    assert config.overridden({"rope_theta": 7}).rope_parameters == yarn | {"rope_theta": 7}
    for more, theta in (({}, 5e5), ({"rope_theta": 7}, 7)):
        plain = config.overridden(more | {"rope_scaling": None})
        assert plain.rope_parameters == {"rope_type": "default", "rope_theta": theta}
    for bad, refusal in (
        ({"rope_scaling": yarn}, "only be null"),
        ({"rope_parameters": 5}, "valid"),
    ):
        with pytest.raises(UserError, match=refusal):
            config.overridden(bad | {"rope_theta": 7})
