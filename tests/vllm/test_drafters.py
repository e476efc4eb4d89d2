"""Drafters that vLLM runs and the transformers engine does not, or that vLLM reads its own way."""

import json
import shutil
from importlib.metadata import version

import pytest
import torch
from packaging.version import Version
from safetensors.torch import load_file, save_file

import tracing
from dflash2 import load_drafter, save_drafter
from tests import tiny
from tests.conftest import words_for
from tests.lattices import assert_close
from tests.vllm.conftest import ARGUMENTS, engine_words
from tracing.format.files import parse
from tracing.format.trace import dumps

MTP_NORMS = ("norm", "pre_fc_norm_hidden", "pre_fc_norm_embedding")


def changed_copy(source, folder, nested=None, **top):
    shutil.copytree(source, folder, ignore=shutil.ignore_patterns("work"))
    raw = json.loads((folder / "config.json").read_text()) | top
    raw["dflash_config"] |= nested or {}
    (folder / "config.json").write_text(json.dumps(raw))
    return folder


def traced_by_vllm_alone(drafter, on_vllm, on_torch, **options):
    """Gives the trace, once it is known to be whole and lossless."""
    with pytest.raises(tracing.UserError, match="engine='vllm'"):
        tracing.record("one", **on_torch | {"drafter": drafter})
    trace = parse(dumps(tracing.record("one", **on_vllm | {"drafter": drafter} | options)))
    assert trace.output == tracing.record("one", **on_torch).output
    assert (trace.status, trace.run.dropped, trace.run.slots) == ("complete", 0, 3)
    assert all(len(step.path) == len(step.picks) == 3 for step in trace.steps)
    assert "guessed-setting" in tracing.to_html(trace) or not trace.run.assumed_settings
    return trace


def test_a_drafter_with_a_quantization_config(models, on_vllm, on_torch, tmp_path):
    """The drafter's layers are all exempt, since vLLM has no quantised kernel here."""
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
    assert_close(trace.steps[0], tracing.record("one", **on_torch).steps[0], "unary")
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
    with pytest.raises(tracing.UserError, match="`block_size`"):
        tracing.record("one", **on_vllm | {"drafter": tmp_path})
    trace = traced_by_vllm_alone(tmp_path, on_vllm, on_torch, block_size=4)
    assert trace.run.method == "eagle3" and "EAGLE-3" in tracing.to_html(trace)
    with pytest.raises(tracing.UserError, match="Only vLLM runs this trace's method"):
        tracing.replay(trace)
    assert tracing.replay(trace, drafter=on_torch["drafter"]).run.method == "dflash2"


def test_ropes_other_layout_is_recorded_as_vllm_ran_it(models, on_vllm, on_torch, tmp_path):
    drafter = {
        "drafter": changed_copy(models / "dflash2", tmp_path / "d", rope_is_neox_style=False)
    }
    theirs = tracing.record("one", **on_vllm | drafter)
    as_configured = tracing.record("one", **on_torch | drafter)
    usual = tracing.record("one", **on_torch)
    assert as_configured.steps[0].unary != usual.steps[0].unary
    if version("vllm").startswith("0.28."):  # it takes the target's layout, and the trace says so
        assert theirs.run.checkpoint_settings == {"is_neox_style": False}
        assert_close(theirs.steps[0], usual.steps[0], "unary")
    else:
        assert theirs.run.drafter_settings == as_configured.run.drafter_settings
        assert_close(theirs.steps[0], as_configured.steps[0], "unary")


def test_the_trace_has_the_settings_that_vllm_built(models, on_vllm, tmp_path):
    """vLLM sorts the layer ids, and in the speculators layout makes full layers causal."""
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


needs_0_35 = pytest.mark.skipif(
    Version(version("vllm")) < Version("0.35"), reason="its V2 model runner lacks the method"
)


@needs_0_35
@pytest.mark.parametrize("method", ["ngram", "draft_model"])
def test_lookup_and_a_draft_model_draft_as_on_the_pytorch_engine(
    method, on_vllm, on_torch, tmp_path
):
    near = tiny.nearby(tiny.target(head_dim=32))
    drafter = {
        "drafter": "ngram" if method == "ngram" else tiny.saved(near, tmp_path),
        "block_size": 4,
    }
    theirs = parse(dumps(tracing.record("one", **on_vllm | drafter)))
    ours = tracing.record("one", **on_torch | drafter | {"max_new_tokens": 16})
    assert (theirs.run.method, theirs.run.dropped) == (method, 0) == (ours.run.method, 0)
    assert theirs.output.token_ids == ours.output.token_ids[:10]
    assert {bool(step.accepted) for step in theirs.steps} == {True, False}
    for a, b in zip(theirs.steps, ours.steps, strict=False):
        if a.accepted > len(b.path):  # vLLM's padding was right by luck, and the anchors now differ
            break
        assert (a.path, a.accepted) == (b.path, b.accepted)
        assert [x.p for x in a.picks or ()] == [x.p for x in b.picks or ()]
    assert method != "ngram" or not all(step.path for step in theirs.steps)
    assert tracing.compare(theirs, tracing.replay(theirs)).difference is not None


def test_a_targets_own_mtp_head(hybrid, cli, tmp_path):
    folder = tmp_path / "t"
    shutil.copytree(hybrid["target"], folder)
    tensors, h = load_file(folder / "model.safetensors"), tiny.HIDDEN
    head = {
        f"mtp.layers.0.{k.split('layers.3.')[1]}": x for k, x in tensors.items() if "layers.3." in k
    }
    head |= {f"mtp.{name}.weight": torch.zeros(h) for name in MTP_NORMS}
    head["mtp.fc.weight"] = torch.cat([torch.eye(h), torch.eye(h)], 1)
    save_file(tensors | {k: x.clone() for k, x in head.items()}, folder / "model.safetensors")
    config = json.loads((folder / "config.json").read_text())
    config["text_config"]["mtp_num_hidden_layers"] = 1
    (folder / "config.json").write_text(json.dumps(config))

    options = {"target": folder, "dtype": "float32", "max_new_tokens": 8}
    with pytest.raises(tracing.UserError, match="engine='vllm'"):
        tracing.record("one", **options, drafter="mtp")
    ours = tracing.record("one", **options, drafter=hybrid["drafter"])
    trace = tracing.record("one", **options, drafter="mtp", engine="vllm", engine_args=ARGUMENTS)
    assert (trace.output, trace.run.method, trace.run.drafter.name) == (ours.output, "mtp", "mtp")
    assert all(len(step.path) == 3 and step.picks[0].p in (0, 1) for step in trace.steps)
    assert "MTP" in tracing.to_html(parse(dumps(trace)))
    assert tracing.compare(trace, ours).difference is not None
    baselines = tracing.whatif(trace, policies=["ngram"], drafter=hybrid["drafter"])["baselines"]
    assert baselines.steps.tolist() == [len(ours.steps), len(trace.steps)]

    (tmp_path / "prompts.txt").write_text("one")
    words = [*words_for(options), *engine_words(ARGUMENTS), "--engine", "vllm", "--drafter", "mtp"]
    words += ["--prompts", tmp_path / "prompts.txt", "--out", tmp_path / "out", "--json"]
    arm = cli("bench", *words)["arms"][0]
    assert arm["acceptance_length"] == tracing.summarize(trace).acceptance_length
