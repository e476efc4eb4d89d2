"""The self-test passes a sound machine, and each of its checks fails on a planted fault."""

import json
from functools import partial

import pytest
import torch
from transformers import AutoConfig

import tracing
from dflash2 import decode, rollback, verification
from dflash2.loading.layouts import read_config
from tracing.engines import recorder
from tracing.features.selftest import checks, full_size, machine, measures, selftest, shapes
from tracing.features.selftest.outcome import attempt, without_paths
from tracing.features.selftest.small import SmallModels

HYBRID = "Qwen3.8 class + DFlash2"


@pytest.fixture(scope="module")
def check(tmp_path_factory):
    """Makes one check by name. The sound references are taken before any fault is planted."""
    folder, suites = tmp_path_factory.mktemp("selftest"), {}
    for dtype in ("float32", "bfloat16"):
        suites[dtype] = dict(SmallModels(folder, {"device": "cpu", "dtype": dtype}, {}).checks())
        assert attempt("", suites[dtype][f"{HYBRID}: rollback"]).status == "passed"
    yield lambda name, dtype="float32": attempt(name, suites[dtype][name])
    tracing.free_models()


@pytest.fixture
def only(monkeypatch):
    """Cuts a whole run down to the small checks whose names hold one of these words."""

    def choose(*words):
        every = SmallModels.checks
        chosen = lambda self: [c for c in every(self) if any(w in c[0] for w in words)]  # noqa: E731
        monkeypatch.setattr(SmallModels, "checks", chosen)

    return choose


def test_a_sound_machine_passes_with_no_network(cli, hub, tmp_path):
    asked = hub({})
    report = cli("selftest", "--device", "cpu", "--json")
    skipped = [row["name"] for row in report["checks"] if row["status"] != "passed"]
    assert (report["passed"], asked, len(report["checks"])) == (True, [], 18)
    assert [name.partition(":")[0] for name in skipped] == [
        *("Compiled against eager", "Several GPUs", "vLLM", "vLLM")
    ]
    assert "115.3 GB" in report["machine"]["Qwen3.8-27B + DFlash2"]
    assert f"torch {torch.__version__}" in report["machine"]["packages"]


def stale_recurrent_state(monkeypatch):
    """As with a kernel that hands back its last state for every position."""
    real = rollback.TargetState.rollback

    def faulty(self, kept):
        last = [layer.recurrent_states[0].clone() for layer in self._recurrent_layers()]
        real(self, kept)
        for layer, state in zip(self._recurrent_layers(), last, strict=True):
            layer.recurrent_states[0].copy_(state)

    monkeypatch.setattr(rollback.TargetState, "rollback", faulty)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_wrong_rollback_fails_in_either_precision(dtype, check, monkeypatch):
    assert check(f"{HYBRID}: lossless", dtype).status == "passed"
    stale_recurrent_state(monkeypatch)
    results = [check(f"{HYBRID}: {name}", dtype) for name in ("rollback", "lossless")]
    assert [result.status for result in results] == ["failed", "failed"]
    assert "after accept point 3" in results[0].detail


def test_a_fault_at_one_accept_point_alone_is_found(check, monkeypatch):
    real = rollback.TargetState.rollback
    monkeypatch.setattr(
        rollback.TargetState, "rollback", lambda s, kept: real(s, kept + (kept == 5))
    )
    assert "after accept point 4" in check(f"{HYBRID}: rollback").detail


def test_a_failure_exits_with_1_and_reads_as_a_bug_report(cli, only, monkeypatch):
    only(f"{HYBRID}: rollback", "sampling")
    stale_recurrent_state(monkeypatch)
    text = cli("selftest", "--device", "cpu", status=1)
    assert f"FAILED  {HYBRID}: rollback" in text and "cpu in float32" in text
    assert text.endswith("1 FAILED. Of 3 checks, 2 passed and 0 skipped.\n")
    assert "--dtype must be auto," in cli("selftest", "--dtype", "int3", status=2)


def test_a_verify_that_accepts_wrong_drafts_fails(check, monkeypatch):
    def trusting(logits, draft, *rest):
        verdict = verification.rejection_sample(logits, draft, *rest)
        if draft is not None:
            verdict.accepted.fill_(len(draft.path))
        return verdict

    monkeypatch.setattr(decode, "rejection_sample", trusting)
    assert "it is no tie" in check(f"{HYBRID}: lossless", "bfloat16").detail


def test_a_wrong_acceptance_rule_fails(check, monkeypatch):
    monkeypatch.setattr(verification, "accepts", lambda p, q, uniform: uniform * q < 2 * p)
    assert check("Rejection sampling").status == "failed"


def test_a_crash_is_a_failure_that_names_its_place_and_no_path(check, monkeypatch, tmp_path):
    monkeypatch.setattr(checks, "parse", lambda text: open(tmp_path / "absent.so"))  # noqa: PTH123, SIM115
    result = check(f"{HYBRID}: tracing")
    assert (result.status, str(tmp_path) in result.detail) == ("failed", False)
    assert "FileNotFoundError in test_selftest.py:" in result.detail
    assert "absent.so" in result.detail
    assert without_paths(r"C:\Users\ann\x.dll, a/b, 1/2") == ".../x.dll, a/b, 1/2"


def test_a_recorder_that_fails_in_mid_run_fails(check, monkeypatch):
    monkeypatch.setattr(recorder, "to_host", lambda tensors: 1 / 0)
    assert "ZeroDivisionError" in check(f"{HYBRID}: tracing").detail


@pytest.mark.filterwarnings("ignore:.*runs eagerly")
@pytest.mark.parametrize(
    ("backend", "status"),
    [
        (lambda graph, inputs: graph, "passed"),
        (lambda graph, inputs: lambda *x: [1.1 * y for y in graph(*x)], "failed"),
        (lambda graph, inputs: 1 / 0, "skipped"),  # the fallback to eager must not pass for it
    ],
)
def test_compiled_against_eager(backend, status, check, compile_with):
    compile_with(backend)
    assert check("Compiled against eager", "bfloat16").status == status


def test_a_gpu_that_pytorch_does_not_see_is_a_failure(cli, monkeypatch, tmp_path):
    (tmp_path / "0000:01:00.0").mkdir()
    monkeypatch.setattr(machine, "_GPUS", tmp_path)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    (result,) = cli("selftest", "--json", status=1)["checks"]
    assert "has an NVIDIA GPU, but PyTorch" in result["detail"]


def test_the_full_size_is_the_published_one(published, tmp_path):
    target, drafter = shapes.with_depth(64)
    assert drafter == read_config(published("Qwen3.8-27B-DFlash2"))
    (tmp_path / "config.json").write_text(json.dumps(published("Qwen3.8-27B")))
    theirs = AutoConfig.from_pretrained(tmp_path).text_config
    for key in (*shapes.PUBLISHED_TARGET, "layer_types", "linear_conv_kernel_dim"):
        assert getattr(target.text_config, key) == getattr(theirs, key), key


@pytest.fixture
def narrow(monkeypatch, tmp_path, only):
    """The published pair, but narrow and 16 layers deep, on a CPU with so many MB free."""
    sizes = {"vocab_size": 512, "hidden_size": 64, "intermediate_size": 64}
    heads = {"num_attention_heads": 2, "num_key_value_heads": 1}
    linear = {"linear_num_key_heads": 1, "linear_num_value_heads": 2, "num_hidden_layers": 16}
    token_and_layer_ids = {"mask_token_id": 511, "target_layer_ids": [1, 4, 8, 11, 15]}
    monkeypatch.setattr(
        shapes, "PUBLISHED_TARGET", shapes.PUBLISHED_TARGET | sizes | heads | linear
    )
    monkeypatch.setattr(
        shapes, "PUBLISHED_DRAFTER", shapes.PUBLISHED_DRAFTER | sizes | heads | token_and_layer_ids
    )
    monkeypatch.setattr(measures, "_MOST_ROUNDS", 5)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    only()
    return lambda megabytes: monkeypatch.setattr(
        "dflash2.loading.placement.free_bytes", lambda device: megabytes * 1e6
    )


@pytest.mark.slow
def test_full_size_reports_memory_phases_and_the_cost_of_tracing(narrow, cli, tmp_path):
    run = partial(cli, "selftest", "--device", "cpu", "--full-size")
    narrow(1000)
    report = run("--json")
    figures, statuses = report["full_size"], [row["status"] for row in report["checks"]]
    assert (figures["layers"], statuses) == (16, ["passed"] * 4 + ["skipped"])
    assert list(figures["phase_ms"]) == ["backbone", "head", "select", "verify", "accept", "commit"]
    assert figures["tracing_cost"] > 0 and figures["memory_gb"] and figures["step_ms"]["plain"] > 0
    assert not list((tmp_path / "dflash2-lens").iterdir())
    narrow(50)  # four layers need 44 MB with their working memory, and all sixteen need 71
    text = run()
    assert "with 4 of 16 layers, on cpu" in text
    assert "not the real target's" in text and "by phase" in text
    narrow(1)
    report = run("--json")
    assert report["full_size"] is None and "even with 4 of 16" in report["checks"][1]["detail"]


@pytest.mark.slow
@pytest.mark.parametrize("quantize", ["4bit", "8bit"])
def test_full_size_runs_a_quantised_target_whose_weights_are_random(quantize, narrow, monkeypatch):
    spreads = []

    def note_the_spread(engine, prompt):
        layer = engine.target.model.model.layers[0].mlp.up_proj
        spreads.append(float(layer(torch.eye(layer.in_features)).std()))
        return measures.measure(engine, prompt)

    monkeypatch.setattr(full_size, "measure", note_the_spread)
    narrow(1000)
    report = selftest({"device": "cpu", "quantize": quantize}, full_size=True)
    assert report.passed and [check.status for check in report.checks[:3]] == ["passed"] * 3
    assert f"quantised to {quantize}" in report.checks[1].detail
    assert spreads == [pytest.approx(0.02, rel=0.3)]


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("quantize", ["4bit", "8bit"])
def test_a_quantised_target_passes_until_its_rollback_is_wrong(quantize, dtype, check, monkeypatch):
    name = f"Qwen3.8 class quantised to {quantize}"
    assert check(name, dtype).status == "passed"
    stale_recurrent_state(monkeypatch)
    result = check(name, dtype)
    assert result.status == "failed" and "after accept point 3" in result.detail
