"""Code from the hub. Transformers is told that the model is on CUDA, and the hub is on loopback."""

import json
import os
import subprocess
import sys

import pytest
import torch
from huggingface_hub import constants
from kernels import LayerRepository
from transformers import AutoModelForCausalLM
from transformers.integrations import finegrained_fp8, hub_kernels

import tracing
from dflash2 import Target, UserError, generate, load_target
from tests import tiny

ACTIVATION = "kernels-community/activation"
# A kernel whose result differs from the layer that it replaces, so that its use shows.
KERNEL = {
    "build/torch-universal/__init__.py": b"from . import layers\n",
    "build/torch-universal/layers.py": b"import torch\n"
    b"class NewGELU(torch.nn.Module):\n"
    b"    def forward(self, input):\n"
    b"        return input.tanh()\n",
    "build/torch-universal/metadata.json": json.dumps(
        {
            "name": "activation",
            "id": "_activation_for_a_test",
            "version": 2,
            "license": "MIT",
            "python-depends": [],
            "backend": {"type": "cpu"},
        }
    ).encode(),
}


@pytest.fixture
def on_cuda(monkeypatch):
    real = hub_kernels._kernels_kernelize
    monkeypatch.setattr(
        hub_kernels,
        "_kernels_kernelize",
        lambda model, **how: real(model, **how | {"device": "cuda"}),
    )
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device=None: (12, 1))


@pytest.mark.parametrize("kind", ["llama", "wrapped-hybrid"])
def test_a_run_asks_the_hub_for_nothing(kind, on_cuda, hub, pair, tmp_path):
    model = tiny.target(kind)
    asked = hub({})
    folder = tiny.saved(model, tmp_path / "target")
    trace = tracing.record("Hello", **pair | {"target": folder})
    assert trace.output.token_ids == tiny.reference(model, trace.prompt.token_ids, 12)
    assert (asked, trace.run.hub_kernels) == ([], None)
    with pytest.raises(Exception, match=r"kernels-community|Atlas"):  # left alone, it would ask
        AutoModelForCausalLM.from_pretrained(folder)
    assert asked


def test_kernels_run_when_asked_for_and_the_trace_names_them(
    on_cuda, hub, cli, flags, pair, tmp_path
):
    hub({ACTIVATION: KERNEL})
    folder = tiny.saved(tiny.target("gpt2"), tmp_path / "target")
    words = [*flags, "--target", folder, "--prompt", "Hello", "--out", tmp_path / "fast.json"]
    cli("trace", *words, "--hub-kernels")
    fast = tracing.load(tmp_path / "fast.json")
    assert fast.run.hub_kernels == [f"{ACTIVATION}@{'c' * 40}"]
    by_argument = pair | {"target": folder, "engine_args": {"use_kernels": True}}
    assert tracing.record("Hello", **by_argument).output == fast.output
    plain = tracing.record("Hello", **pair | {"target": folder})
    assert (plain.run.hub_kernels, plain.output != fast.output) == (None, True)
    assert tracing.replay(fast).run.hub_kernels is None  # a trace may come from anyone


def test_no_other_publishers_layer_is_loaded(on_cuda, tmp_path, monkeypatch):
    wanted = set()

    def load(self):
        wanted.add(str(self).split("`")[1])
        raise FileNotFoundError  # as when it has no build for this machine

    monkeypatch.setattr(LayerRepository, "load", load)
    folder = tiny.saved(tiny.target("hybrid"), tmp_path)
    load_target(folder, device="cpu", hub_kernels=True).model.train().eval()
    assert "kernels-community/fla" in wanted
    assert {name.partition("/")[0] for name in wanted} == {"kernels-community"}
    AutoModelForCausalLM.from_pretrained(folder)
    assert "Atlas-Inference/gdn" in wanted


def test_kernels_that_cannot_be_had_are_found_before_the_weights(on_cuda, hub, folders, pair):
    asked = hub({"own/target": tiny.files(folders / "target")})
    with pytest.raises(UserError, match="kernels cannot be loaded"):
        tracing.record("Hello", **pair | {"target": "own/target"}, hub_kernels=True)
    assert not [path for path in asked if path.endswith(".safetensors")]


@pytest.mark.parametrize("key", ["attn_implementation", "_attn_implementation"])
def test_a_config_cannot_bring_a_kernel(key, hub, tmp_path):
    asked = hub({})
    tiny.saved(tiny.target(), tmp_path / "target", **{key: "kernels-community/flash-attn3"})
    try:
        used = load_target(tmp_path / "target", device="cpu").config._attn_implementation
    except UserError as error:
        assert "kernels-community/flash-attn3" in str(error) and "hub_kernels=True" in str(error)
    else:
        assert used == "sdpa"
    assert asked == []


def test_a_missing_attention_package_is_not_replaced_from_the_hub(hub, folders):
    asked = hub({})
    with pytest.raises(UserError, match=r"(?i)flash.?att"):
        load_target(folders / "target", device="cpu", attn_implementation="flash_attention_2")
    assert asked == []


def test_a_layer_cannot_fetch_a_kernel_in_its_first_pass(hub):
    asked = hub({})
    model = tiny.target()
    model.lm_head.register_forward_hook(lambda *_: finegrained_fp8.load_finegrained_fp8_kernel())
    with pytest.raises(UserError, match=r"finegrained-fp8.*hub_kernels=True"):
        next(generate(Target(model, hub_kernels=False), None, [1, 2]))
    assert asked == []


@pytest.mark.slow
def test_fetched_kernels_work_offline(hub, tmp_path):
    """In a new process, which has loaded no kernel yet."""
    hub({ACTIVATION: KERNEL})
    folder = tiny.saved(tiny.target("gpt2"), tmp_path / "target")
    script = f"""
import sys, torch
from transformers.integrations import hub_kernels as own
from tracing.cli.main import main
real = own._kernels_kernelize
own._kernels_kernelize = lambda model, **how: real(model, **how | dict(device="cuda"))
torch.cuda.get_device_capability = lambda device=None: (9, 0)
main([*sys.argv[1:], "--target", {str(folder)!r}, "--drafter", "none", "--hub-kernels"])
"""
    places = {"HF_ENDPOINT": constants.ENDPOINT, "HF_HUB_CACHE": constants.HF_HUB_CACHE}
    trace = ["trace", "--prompt", "Hi", "--max-new-tokens", "2", "--out", tmp_path / "t.json"]
    for words, offline in ((["fetch"], "0"), (trace, "1")):
        environment = os.environ | places | {"HF_HUB_OFFLINE": offline}
        subprocess.run([sys.executable, "-c", script, *words], env=environment, check=True)
    assert tracing.load(tmp_path / "t.json").run.hub_kernels == [f"{ACTIVATION}@{'c' * 40}"]
