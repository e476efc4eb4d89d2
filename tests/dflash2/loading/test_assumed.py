"""A setting that a config lacks gets its own ecosystem's value, and is listed as assumed."""

import json

import pytest
import torch

import tracing
from dflash2 import UserError, load_target, save_drafter
from dflash2.loading.assumptions import read_checkpoint
from dflash2.loading.layouts import write_config
from tests import tiny
from tests.builders import lengths, trace
from tracing.bundled.assets import asset

SLIDING = {"layer_types": ["sliding_attention"] * 2, "sliding_window": 9}


def config(method="dflash2", **changes):
    return write_config(tiny.drafter(method, **{"is_causal": False} | changes).config)


def without(raw, *keys):
    """In whichever section they stand."""
    inner = {k: without(x, *keys) if isinstance(x, dict) else x for k, x in raw.items()}
    return {k: x for k, x in inner.items() if k not in keys}


@pytest.fixture
def read(tmp_path):
    def checkpoint(raw):
        (tmp_path / "config.json").write_text(json.dumps(raw))
        return read_checkpoint(tmp_path)

    return checkpoint


@pytest.mark.parametrize("method", ["dflash2", "dflash", "dspark"])
def test_a_whole_config_assumes_nothing(method, read):
    for layout in ("authors", "speculators"):
        assert read(config(method, layout=layout, **SLIDING)).assumed == {}
    assert read_checkpoint(asset("drafters", method)).assumed == {}


@pytest.mark.parametrize(
    ("name", "assumed"),
    [
        ("Qwen3.8-27B-DFlash2", set()),
        ("Muse-Glimmer-30B-DFlash2", set()),
        ("Qwen3.5-4B-DFlash", {"is_causal"}),
        ("Qwen3.8-27B-DSpark", {"is_causal", "sample_from_anchor"}),
        ("tiny-speculators-dflash2", set()),
        ("tiny-speculators-dspark", set()),
    ],
)
def test_what_the_published_configs_leave_open(name, assumed, published, read):
    assert read(published(name)).assumed.keys() == assumed


@pytest.mark.parametrize(
    ("layout", "absent", "setting", "value"),
    [
        ("authors", "target_layer_ids", "target_layer_ids", (1, 1)),
        ("authors", "block_size", "block_size", 16),
        ("authors", "is_causal", "is_causal", None),
        ("authors", "head_dim", "head_dim", 128),
        ("authors", "rms_norm_eps", "rms_norm_eps", 1e-6),
        ("authors", "use_sliding_window", "sliding_window", None),
        ("authors", "sliding_window", "sliding_window", 4096),
        ("authors", "layer_types", "layer_types", ("full_attention",) * 2),
        (
            "authors",
            "rope_parameters",
            "rope_parameters",
            {"rope_type": "default", "rope_theta": 1e4},
        ),
        ("speculators", "block_size", "block_size", 8),
        ("speculators", "selector_top_k", "selector_top_k", 16),
        ("speculators", "sliding_window_non_causal", "is_causal", False),
    ],
)
def test_an_absent_key_is_settled_and_listed(layout, absent, setting, value, read):
    reading = read(without(config(layout=layout, **SLIDING), absent))
    assert (list(reading.assumed), getattr(reading.config, setting)) == ([setting], value)


@pytest.mark.parametrize(("drafts", "from_anchor"), [(7, True), (6, False), (None, False)])
def test_a_speculators_dspark_without_sample_from_anchor(drafts, from_anchor, read):
    raw = without(config("dspark", layout="speculators"), "sample_from_anchor")
    raw["speculators_config"]["proposal_methods"][0]["speculative_tokens"] = drafts
    reading = read(raw)
    assert (reading.config.sample_from_anchor, reading.config.block_size) == (from_anchor, 7)
    assert ("speculative_tokens" in reading.assumed["sample_from_anchor"]) == bool(drafts)


@pytest.mark.parametrize(
    "keys",
    [
        {"rope_theta": "1e6"},
        {"rope_parameters": {"rope_type": "default", "rope_theta": "1e6"}},
        {"rope_scaling": {"rope_type": "yarn", "factor": "1e6"}},
    ],
)
def test_a_number_of_rope_that_is_given_as_text_is_refused(keys, read):
    with pytest.raises(UserError, match=r"config\.json .* a positive number, not the text “1e6”"):
        read(config() | keys)


def test_a_speculators_backbone_is_read_by_its_own_class(published, read):
    raw = published("speculators-window-without-flag")
    drafter_config = read(raw).config
    by_layer = [(drafter_config.window(i), drafter_config.causal(i)) for i in range(3)]
    assert by_layer == [(2048, True)] * 3
    assert read(without(raw, "head_dim")).config.head_dim == 576 // 6  # Llama's rule, not Qwen3's


def test_values_that_are_set_aside_are_listed(read):
    raw = config(rope_parameters={"rope_type": "default", "rope_theta": 1e7})
    scaled = read(raw | {"rope_scaling": {"rope_type": "linear", "factor": 2.0}})
    assert "10,000,000" in scaled.assumed["rope_parameters"]
    assert "gives 3 at its top level" in read(raw | {"block_size": 3}).assumed["block_size"]
    assert "unknown key" in read(raw | {"shift_label": True}).assumed["shift_label"]


@pytest.mark.parametrize("key", ["shift_label", "is_causal", "target_layer_ids"])
def test_the_speculators_layout_refuses_keys_that_it_would_ignore(key, read):
    with pytest.raises(UserError, match=f"sets {key}, which"):
        read(config(layout="speculators") | {key: True})


@pytest.mark.parametrize(
    "raw",
    [
        config("dflash") | {"architectures": ["DominoDraftModel"]},
        config("dflash", layout="speculators") | {"speculators_model_type": "domino"},
        {"architectures": ["LlamaForCausalLMEagle3"]},
    ],
)
def test_another_methods_drafter_is_named_and_not_called_a_target(raw, read, tmp_path):
    with pytest.raises(UserError, match=r"(?i)(domino|eagle3).*does not implement.*engine='vllm'"):
        read(raw)
    with pytest.raises(UserError, match="The target is a drafter"):
        load_target(tmp_path)


def test_the_trace_the_doctor_and_the_page_say_what_was_assumed(pair, cli, tmp_path):
    save_drafter(tiny.drafter(is_causal=False), tmp_path, torch.float32)
    (tmp_path / "config.json").write_text(json.dumps(without(config(), "target_layer_ids")))

    def findings(**overrides):
        made = tracing.record("Hello", **pair | {"drafter": tmp_path}, overrides=overrides)
        rows = cli("doctor", made.save(tmp_path / "t.out"), "--json")["findings"]
        return made, [row for row in rows if "target_layer_ids" in row["evidence"]]

    made, (finding,) = findings()
    assert list(made.run.assumed_settings) == ["target_layer_ids"]
    assert (finding["code"], finding["severity"]) == ("guessed-setting", "warning")
    assert "[1, 1] was assumed" in finding["evidence"]
    assert "Assumed settings" in tracing.to_html(made)
    (finding,) = findings(target_layer_ids=[0, 2])[1]  # not "its checkpoint says"
    assert (finding["code"], finding["severity"]) == ("guessed-setting", "note")
    assert findings(target_layer_ids=[1, 1])[1] == []


@pytest.mark.parametrize(("counts", "severity"), [([3, 4], "note"), ([0] * 9 + [1], "warning")])
def test_a_customary_default_is_a_warning_only_if_little_is_accepted(counts, severity):
    assumed = {"sample_from_anchor": "a default", "head_dim": "a default"}
    findings = tracing.doctor(trace(lengths(counts), method="dspark", assumed_settings=assumed))
    assert list(findings.severity[findings.code == "guessed-setting"]) == [severity, "note"]
