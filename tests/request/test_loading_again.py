"""Every command that examines a trace loads its target as it was loaded, or says why not."""

import json

import pytest

import tracing
from tests import tiny
from tracing.engines.model_cache import MODELS
from tracing.ui import form

pytest.importorskip("bitsandbytes")

FP4 = {"quant_method": "bitsandbytes", "load_in_4bit": True}
COMMANDS = {
    "check": (),
    "whatif": ("--policy", "chain"),
    "inside": ("--step", 0),
    "doctor": ("--probe",),
    "replay": ("--out", "replay.json"),
}
EVERY_COMMAND = [
    pytest.param(name, marks=pytest.mark.slow) if name == "doctor" else name for name in COMMANDS
]


@pytest.fixture
def recorded(pair, tmp_path, monkeypatch):
    """Saves a trace that was made with these options, and frees its models."""
    monkeypatch.chdir(tmp_path)

    def record(**options):
        trace = tracing.record("Hello", **pair | options)
        tracing.free_models()
        return trace.save(tmp_path / "trace.json")

    return record


def loaded_format():
    return MODELS._engine._target_record.quantization_format


@pytest.mark.parametrize("command", EVERY_COMMAND)
def test_the_same_quantisation_is_loaded_again(command, recorded, cli):
    printed = cli(command, recorded(quantize="4bit"), *COMMANDS[command]) + cli.notices
    assert loaded_format() == "nf4"
    for doubt in ("not-lossless", "not that run", "drafts differently", "--engine-arg"):
        assert doubt not in printed


@pytest.mark.parametrize("command", EVERY_COMMAND)
def test_a_needed_argument_is_named_and_taken(command, recorded, cli, tmp_path):
    folder = tiny.saved(tiny.target(num_hidden_layers=5), tmp_path / "target", num_hidden_layers=4)
    trace = recorded(target=folder, engine_args={"ignore_tensors": "layers.4"})
    error = cli(command, trace, *COMMANDS[command], status=2)
    assert "The trace was made with --engine-arg ignore_tensors=layers.4." in error
    printed = cli(command, trace, *COMMANDS[command], "--engine-arg", "ignore_tensors=layers.4")
    assert "was made with --engine-arg" not in printed + cli.notices


@pytest.mark.parametrize("command", EVERY_COMMAND)
def test_an_argument_that_loading_can_do_without_is_still_named(command, recorded, cli):
    trace = recorded(engine_args={"attn_implementation": "eager"})
    printed = cli(command, trace, *COMMANDS[command]) + cli.notices
    assert "made with --engine-arg attn_implementation=eager" in printed


def test_another_quantisation_is_never_called_a_mismatch(recorded, cli):
    trace = recorded(quantize="4bit")
    error = cli("check", trace, "--quantize", "none", status=2)
    assert "had the quantisation bitsandbytes nf4, and the one here has none" in error

    on_vllm = json.loads(trace.read_text())
    on_vllm["run"]["engine"] = "vllm"
    on_vllm["run"]["target"] |= {"quantization": "fp8", "quantization_format": None}
    trace.write_text(json.dumps(on_vllm))
    assert "vLLM ran the target quantised (fp8)" in cli("check", trace, status=2)
    cli("replay", trace, "--out", "replay.json")
    assert "vLLM ran the target quantised (fp8)" in cli.notices


def test_a_wrong_token_of_a_quantised_target_is_still_a_mismatch(recorded):
    trace = tracing.load(recorded(quantize="4bit"))
    trace.output.token_ids[5] = trace.prompt.token_ids[0]
    checked = tracing.check(trace)
    assert (checked.verdict, checked.index) == ("mismatch", 5)
    assert checked.swing < 1e-3


def test_a_replay_with_another_quantisation_says_what_it_shows(recorded, cli):
    source = recorded()
    printed = cli("replay", source, "--quantize", "4bit", "--out", "replay.json")
    assert "nf4" in printed and "The text is still the source's" in cli.notices
    replay = tracing.load("replay.json")
    assert tracing.compare(tracing.load(source), replay).largest_logit_gap > 0.01
    cli("replay", "replay.json", "--quantize", "none", "--out", "back.json")
    assert tracing.compare(tracing.load(source), tracing.load("back.json")).largest_logit_gap < 0.01


@pytest.mark.parametrize(
    "words", [("--quantize", "4bit"), ("--engine-arg", f"quantization_config={json.dumps(FP4)}")]
)
def test_lattices_of_one_quantisation_are_not_kept_for_another(words, recorded, cli):
    trace = recorded()
    cli("whatif", trace, "--policy", "chain", *words)
    assert loaded_format() is not None
    cli("whatif", trace, "--policy", "chain")
    assert loaded_format() is None


def test_a_folder_is_not_resumed_with_another_quantisation(cli, flags, prompts, tmp_path):
    words = ("trace", *flags, "--prompts", prompts, "--out", tmp_path / "run")
    cli(*words, "--quantize", "4bit")
    cli(*words, "--quantize", "4bit")
    for quantize in ("8bit", "none"):
        assert "the target's quantisation" in cli(*words, "--quantize", quantize, status=2)


def test_the_doctor_tells_a_quantised_target_from_a_quantised_drafter(recorded):
    trace = tracing.load(recorded(quantize="4bit"))
    findings = tracing.doctor(trace).set_index("code")
    assert "nf4); the drafter is not" in findings.evidence["quantized-target"]
    assert "low-precision" not in findings.index
    trace.run.drafter.quantization = "fp8"
    trace.run.target.quantization = trace.run.target.quantization_format = None
    findings = tracing.doctor(trace).set_index("code")
    assert "The drafter is quantised (fp8)" in findings.evidence["low-precision"]
    assert "quantized-target" not in findings.index


def test_the_page_quantises_restores_and_replays_by_its_settings(page):
    def format_of(run):
        return page.workspace.scope(run).traces.headers[0].run.target.quantization_format

    quantised = page.settings | {"quantize": "4bit"}
    run = page.job("run", text="Hello", earlier=[], settings=quantised)["address"]["run"]
    assert format_of(run) == "nf4"
    trace = page.workspace.scope(run).traces.load(0)
    assert form.of_trace(page.workspace.site, trace)["quantize"] == "4bit"
    page.job("check", scope=run)
    assert loaded_format() == "nf4"
    assert format_of(page.job("replay", scope=run, settings=quantised)["address"]["b"]) == "nf4"
    assert format_of(page.job("replay", scope=run, settings=page.settings)["address"]["b"]) is None


def test_a_run_that_was_kept_before_the_option_restores_it_too(page):
    run = page.job("run", text="Hello", earlier=[], settings=page.settings)["address"]["run"]
    del page.workspace.scope(run).run.settings["form"]["quantize"]
    assert page.call("request", scope=run)["settings"] == page.settings
