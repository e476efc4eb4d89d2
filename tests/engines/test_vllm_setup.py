"""What is decided before vLLM starts, and what is said when it does not. No vLLM is needed."""

import json
import runpy
import tomllib
from types import SimpleNamespace

import pytest
import torch
from packaging.requirements import Requirement

from dflash2 import Settings, UserError
from dflash2.loading.hub import DRAFTER_FILES, locate, locate_weights
from dflash2.loading.layouts import write_config
from dflash2.loading.model_files import weights_hash
from tests import tiny
from tests.conftest import ROOT
from tracing.engines.vllm import arguments
from tracing.engines.vllm.description import describe, known_checkpoint
from tracing.engines.vllm.startup import cause
from tracing.request.models import Models

POINTS = RuntimeError("Engine core initialization failed. See root cause above.")
HARMLESS = ["Traceback (most recent call last):", "ModuleNotFoundError: No module named 'x'"]


def logged(*lines):
    return [f"(Worker pid=7) ERROR 12-25 17:21:58 [core.py:941] {line}\n" for line in lines]


def test_the_cause_is_the_error_that_a_process_logged():
    relayed = logged("Exception: WorkerProc initialization failed due to an exception.")
    full = logged("torch.OutOfMemoryError: CUDA out of memory.")
    assert cause(POINTS, [*full, *relayed, *HARMLESS]) == "OutOfMemoryError: CUDA out of memory"
    bare = logged("    assert a == b", "           ^^^^^^", "AssertionError")
    assert cause(POINTS, [*HARMLESS, *bare, *relayed]) == "AssertionError at `assert a == b`"
    assert cause(POINTS, [*HARMLESS, "Loading"]).startswith("its process ended with no error")
    assert cause(TypeError("no such\nargument."), full) == "no such argument"


def test_a_spawned_process_does_not_build_the_app():
    assert "demo" not in runpy.run_path(str(ROOT / "app.py"), run_name="__mp_main__")
    assert runpy.run_path(str(ROOT / "app.py"), run_name="app")["demo"].title == "DFlash2 Lens"


def test_the_extra_admits_no_version_that_caps_transformers_below_ours():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    admitted = Requirement(*project["optional-dependencies"]["vllm"]).specifier
    assert [n for n in range(27, 38) if f"0.{n}.1" in admitted] == [28, 29, 30, 35, 36]


def test_the_defaults_yield_to_the_users_and_dtypes_get_their_long_names():
    chosen = arguments.engine_arguments(Models(dtype="bf16", engine_args={"max_model_len": 9}))
    assert (chosen["dtype"], chosen["max_model_len"], chosen["max_num_seqs"]) == ("bfloat16", 9, 32)


def test_a_target_too_large_for_vllms_gpus_is_refused_from_its_index(tmp_path, monkeypatch):
    (tmp_path / "config.json").write_text("{}")
    (tmp_path / "model.safetensors.index.json").write_text('{"metadata": {"total_size": 55.6e9}}')
    card = SimpleNamespace(total_memory=48e9)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda index: card)
    with pytest.raises(UserError, match=r"55\.6 GB.*48\.0 GB on 1 of 2.*tensor_parallel_size': 2"):
        arguments.check_target(tmp_path, {})
    for enough in ({"tensor_parallel_size": 2}, {"quantization": "fp8"}, {"cpu_offload_gb": 20}):
        arguments.check_target(tmp_path, enough)


@pytest.fixture
def for_vllm(tmp_path, monkeypatch):
    """Gives `speculative_config`, and the changed config.json if there is one."""
    monkeypatch.setattr(arguments, "vllm_version", lambda: (0, 35))
    (tmp_path / "target").mkdir()
    (tmp_path / "target" / "config.json").write_text('{"model_type": "known_only_to_vllm"}')

    def prepare(raw, **models):
        (tmp_path / "config.json").write_text(json.dumps(raw))
        places = (tmp_path / "target", tmp_path, known_checkpoint(tmp_path))
        return arguments.drafter_arguments(Models(**models), Settings(), *places)

    return prepare


@pytest.mark.parametrize(
    ("name", "method", "drafts"),
    [
        ("Qwen3.8-27B-DFlash2", "dflash", 7),
        ("Qwen3.8-27B-DSpark", "dspark", 7),
        ("MiMo-V2.5-Pro-FP4-DFlash", "dflash", 7),
        ("Muse-Glimmer-30B-DFlash2", "dflash", 15),
    ],
)
def test_published_drafters_reach_vllm_unchanged(name, method, drafts, for_vllm, published):
    speculative, changed = for_vllm(published(name))
    assert (speculative["method"], speculative["num_speculative_tokens"]) == (method, drafts)
    assert changed is None


def test_a_drafter_of_a_class_that_only_vllm_has(for_vllm):
    raw = {"architectures": ["MuseGlimmerAssistantModel"], "block_size": 16, "mask_token_id": 1}
    speculative = for_vllm(raw)[0]
    assert (speculative["method"], speculative["num_speculative_tokens"]) == ("dflash", 15)
    with pytest.raises(UserError, match="`overrides` cannot change"):
        for_vllm(raw, overrides={"block_size": 4})
    with pytest.raises(UserError, match="not swapped"):
        for_vllm({"architectures": ["BertModel"]})


def test_vllm_is_given_the_settings_that_the_trace_will_show(for_vllm, published):
    raw = published("Qwen3.8-27B-DSpark")  # it gives theta and the layer ids several times over
    changed = for_vllm(raw, overrides={"rope_theta": 5.0, "target_layer_ids": [1, 2, 3, 4, 5]})[1]
    assert "10000000" not in json.dumps(changed) and "61" not in json.dumps(
        changed["dflash_config"]
    )
    raw = published("Qwen3.8-27B-DFlash2")
    del raw["dflash_config"]["target_layer_ids"]
    assert for_vllm(raw)[1]["dflash_config"]["target_layer_ids"] == [1, 16, 31, 46, 61]


def test_a_drafter_with_gemmas_norm_is_refused_since_vllm_ignores_that(for_vllm):
    raw = write_config(tiny.drafter(use_gemma_norm=True).config)
    with pytest.raises(UserError, match="vLLM ignores the drafter's use_gemma_norm"):
        for_vllm(raw)
    assert "use_gemma_norm" not in for_vllm(raw, overrides={"use_gemma_norm": False})[1]


def test_vllm_is_given_ropes_layout_under_the_name_that_it_reads(for_vllm):
    raw = write_config(tiny.drafter().config) | {"rope_is_neox_style": False}
    assert for_vllm(raw)[1]["is_neox_style"] is False
    assert "neox" not in json.dumps(for_vllm(raw, overrides={"is_neox_style": True})[1])


def test_trusting_the_targets_code_does_not_let_vllm_run_the_drafters(for_vllm, published):
    raw = published("MiMo-V2.5-Pro-FP4-DFlash")
    assert raw.keys() - for_vllm(raw, trust_remote_code=True)[1].keys() == {"auto_map"}


def test_a_server_describes_a_drafter_from_the_hub_cache_and_downloads_nothing(hub, folders):
    asked = hub({"own/drafter": tiny.files(folders / "dflash2")})
    model = {"revision": None, "dtype": "float32", "quantization": None}
    reply = {"vllm": "0.32.0", "device": "cpu", "context": 9, "engine_args": {}, "slots": 7}
    reply |= {"target": model | {"name": "t"}, "drafter": model | {"name": "own/drafter"}}
    reply |= {"method": "dflash2", "sees_target": True, "sees_lattice": True, "in_force": {}}
    run = describe([reply])[0]
    assert (asked, run.drafter.hash, run.drafter_settings) == ([], None, {})
    assert run.assumed_settings  # it says that nothing could be checked
    locate_weights("own/drafter", locate("own/drafter", None, DRAFTER_FILES))
    run = describe([None, reply])[0]
    assert (run.drafter.hash, run.drafter.revision) == (weights_hash(folders / "dflash2"), "c" * 40)
    assert run.drafter_settings["selector_top_k"] == 16
