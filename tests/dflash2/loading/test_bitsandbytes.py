"""Targets that bitsandbytes quantises, against Transformers' `generate` with the same settings."""

import json
import subprocess
import sys

import pytest
import torch
import transformers as hf

import tracing
from dflash2 import UserError, load_target
from dflash2.loading import quantization
from dflash2.loading.bitsandbytes_settings import PRESETS
from dflash2.loading.target_loader import TargetLoader
from tests import tiny
from tests.conftest import slow_but
from tracing.bundled.published import DEMO_TARGET
from tracing.engines.model_cache import MODELS
from tracing.request.options import options_from

bitsandbytes = pytest.importorskip("bitsandbytes")

CPU = torch.device("cpu")
NF4 = {"load_in_4bit": True, "bnb_4bit_quant_type": "nf4", "bnb_4bit_use_double_quant": True}
SETTINGS = {"4bit": NF4, "8bit": {"load_in_8bit": True}}
FP4 = {"quant_method": "bitsandbytes", "load_in_4bit": True}


def by_transformers(target, **settings):
    """The target as Transformers alone loads it, multiplying in float32 on any CPU."""
    config = hf.BitsAndBytesConfig(**settings)
    model = hf.AutoModelForCausalLM.from_pretrained(
        target, quantization_config=config, dtype=torch.float32, device_map={"": "cpu"}
    )
    for module in model.modules():
        module.support_avx512bf16_for_cpu = False
    return model


def written_by(model, trace):
    return tiny.reference(model, trace.prompt.token_ids, len(trace.output.token_ids))


def quantization_of(trace):
    return trace.run.target.quantization, trace.run.target.quantization_format


@pytest.mark.parametrize("kind", slow_but("wrapped-hybrid", ["llama", "wrapped-hybrid", "gpt2"]))
def test_4_bits_give_generates_text_and_the_trace_says_so(kind, pair, tmp_path):
    folder = tiny.saved(tiny.target(kind), tmp_path)
    options = pair | {"target": folder, "max_new_tokens": 24}
    trace = tracing.record("Hello", **options, quantize="4bit")
    assert trace.output.token_ids == written_by(by_transformers(folder, **NF4), trace)
    assert trace.output.token_ids != tracing.record("Hello", **options).output.token_ids
    assert quantization_of(trace) == ("bitsandbytes", "nf4")
    assert tracing.check(trace).verdict == "identical"


def test_8_bits_give_generates_text_plainly_and_pass_the_check_with_a_drafter(pair, tmp_path):
    folder = tiny.saved(tiny.target("hybrid"), tmp_path)
    options = pair | {"target": folder, "quantize": "8bit", "max_new_tokens": 24}
    plain = tracing.record("Hello", **options | {"drafter": "none"})
    assert plain.output.token_ids == written_by(by_transformers(folder, load_in_8bit=True), plain)
    assert quantization_of(plain) == ("bitsandbytes", "int8")
    assert tracing.check(tracing.record("Hello", **options)).verdict != "mismatch"


@pytest.mark.slow
@pytest.mark.demo
def test_the_demo_in_4_bits_gives_generates_text():
    trace = tracing.record("Why is the sky blue?", quantize="4bit", max_new_tokens=24)
    assert trace.output.token_ids == written_by(by_transformers(DEMO_TARGET, **NF4), trace)
    assert tracing.summarize(trace).acceptance_length > 1


@pytest.mark.slow
@pytest.mark.demo
def test_the_demo_in_8_bits_is_judged_by_its_own_rounding():
    options = {"quantize": "8bit", "max_new_tokens": 24}
    plain = tracing.record("Why is the sky blue?", **options, drafter="none")
    model = by_transformers(DEMO_TARGET, load_in_8bit=True)
    assert plain.output.token_ids == written_by(model, plain)
    trace = tracing.record("Why is the sky blue?", **options)
    assert tracing.check(trace).verdict != "mismatch"
    trace.output.token_ids[10] = trace.prompt.token_ids[0]
    wrong = tracing.check(trace)
    assert wrong.verdict == "mismatch" and wrong.margin > wrong.swing > 0.1
    assert "when it reads several tokens at once" in str(wrong)


@pytest.mark.parametrize(("quantize", "number_format"), [("4bit", "nf4"), ("8bit", "int8")])
def test_a_checkpoint_that_is_quantised_already_loads(quantize, number_format, pair, tmp_path):
    model = by_transformers(pair["target"], **SETTINGS[quantize])
    options = pair | {"target": tiny.saved(model, tmp_path), "drafter": "none"}
    trace = tracing.record("Hello", **options)
    assert trace.output.token_ids == written_by(model, trace)
    assert quantization_of(trace) == ("bitsandbytes", number_format)
    loaded = MODELS._engine
    assert tracing.record("Hello", **options, quantize=quantize).output == trace.output
    assert tracing.check(trace).verdict == "identical"
    assert MODELS._engine is loaded
    (other,) = SETTINGS.keys() - {quantize}
    with pytest.raises(UserError, match=f"quantised already, in {number_format}.*made {other}"):
        tracing.record("Hello", **options, quantize=other)


@pytest.mark.parametrize(
    "settings", [FP4, {"load_in_4bit": True}, hf.BitsAndBytesConfig(load_in_4bit=True)]
)
def test_an_engine_argument_is_recorded_and_loaded_again(settings, pair, tmp_path):
    trace = tracing.record("Hello", **pair, engine_args={"quantization_config": settings})
    trace = tracing.load(trace.save(tmp_path / "trace.json"))
    model = by_transformers(pair["target"], load_in_4bit=True)
    assert trace.output.token_ids == written_by(model, trace)
    assert quantization_of(trace) == ("bitsandbytes", "fp4")
    tracing.free_models()
    assert tracing.check(trace).verdict == "identical"


def test_a_released_trace_that_called_itself_unquantised_is_corrected(pair, tmp_path):
    trace = tracing.record("Hello", **pair, engine_args={"quantization_config": FP4})
    saved = json.loads(trace.save(tmp_path / "trace.json").read_text())
    saved["run"]["target"]["quantization"] = None
    del saved["run"]["target"]["quantization_format"]
    (tmp_path / "trace.json").write_text(json.dumps(saved))
    released = tracing.load(tmp_path / "trace.json")
    assert quantization_of(released) == ("bitsandbytes", "fp4")
    assert tracing.check(released).verdict == "identical"


def test_a_trace_passes_on_only_the_settings_of_bitsandbytes(pair):
    trace = tracing.record("Hello", **pair, quantize="4bit")
    trace.run.engine_args = {"quantization_config": FP4 | {"other": 1}, "gguf_file": "x"}
    assert options_from(trace, {}).models.engine_args == {"quantization_config": FP4}


@pytest.mark.parametrize("settings", [FP4, *PRESETS.values()])
def test_the_footprint_is_what_really_loads(settings, tmp_path):
    tiny.saved(tiny.target("hybrid", hidden_size=512, intermediate_size=1024), tmp_path)
    arguments = {"quantization_config": settings}
    loader = TargetLoader(tmp_path, CPU, torch.bfloat16, arguments=arguments)
    loaded = sum(tensor.nbytes for tensor in loader.load().model.state_dict().values())
    assert loader.footprint.total == pytest.approx(loaded, rel=0.02)
    whole = TargetLoader(tmp_path, CPU, torch.bfloat16).footprint
    worked_out = whole.quantized(settings, torch.bfloat16)
    assert worked_out.total == pytest.approx(loader.footprint.total, rel=1e-4)


def test_a_cpu_with_bfloat16_multiplies_in_the_precision_that_was_asked_for(pair, monkeypatch):
    ids = torch.tensor([[1, 2, 3]])
    expected = load_target(pair["target"], device="cpu", quantize="4bit").model(ids).logits
    monkeypatch.setattr(bitsandbytes.nn.modules, "has_avx512bf16", lambda: True)
    target = load_target(pair["target"], device="cpu", quantize="4bit")
    assert target.model(ids).logits.equal(expected)


# It makes bitsandbytes take this CPU for one that its hub kernel is for, and notes each request.
_ON_A_CPU_WITH_A_KERNEL = """
import ctypes, sys, kernels
real = ctypes.CDLL.__getattr__
def symbol(library, name):
    return (lambda: True) if name == "has_avx512bf16_cpu" else real(library, name)
ctypes.CDLL.__getattr__ = symbol
kernels.get_kernel = lambda name, **options: print("asked for", name)
import tracing
tracing.record("Hi", target=sys.argv[1], drafter="none", quantize="4bit", max_new_tokens=2,
               device="cpu", hub_kernels=sys.argv[2] == "True")
"""


@pytest.mark.slow
@pytest.mark.parametrize("allowed", [False, True])
def test_bitsandbytes_asks_for_its_kernel_only_if_that_is_allowed(allowed, pair):
    command = [sys.executable, "-c", _ON_A_CPU_WITH_A_KERNEL, pair["target"], str(allowed)]
    ended = subprocess.run(command, capture_output=True, text=True, check=True)
    assert ("asked for kernels-community/quantization-bitsandbytes" in ended.stdout) == allowed
    assert "Failed to load" not in ended.stderr


def test_a_missing_package_is_named_before_the_download(hub, pair, folders, monkeypatch):
    monkeypatch.setattr(quantization, "is_bitsandbytes_available", lambda: False)
    asked = hub({"own/target": tiny.files(folders / "target")})
    with pytest.raises(UserError, match=r'missing: bitsandbytes.*pip install "\.\[quantize\]"'):
        tracing.record("Hello", **pair | {"target": "own/target"}, quantize="4bit")
    assert not [path for path in asked if path.endswith(".safetensors")]


def test_a_wrong_value_and_vllm_are_refused(cli, flags, tmp_path):
    words = ("trace", *flags, "--prompt", "Hello", "--out", tmp_path / "trace.json")
    assert "none, 4bit or 8bit, not “3bit”" in cli(*words, "--quantize", "3bit", status=2)
    error = cli(*words, "--quantize", "4bit", "--engine", "vllm", status=2)
    assert "Only the transformers engine quantises" in error
