"""Every command that loads a model, on pretend cards, against the same command on the CPU."""

import re
from unittest import mock

import pytest
import typer
from accelerate.hooks import AlignDevicesHook

import tracing
from dflash2.loading import target_loader
from dflash2.loading.memory_plan import PairSizes
from tests.conftest import ROOT
from tests.pretend_gpus import jobs, machines
from tests.pretend_gpus.jobs import JOBS
from tests.pretend_gpus.results import assert_same_results
from tests.pretend_gpus.zoo import least_card, write_drafter
from tracing.cli import main
from tracing.features.doctor.experiment import Change
from tracing.features.doctor.probing import search

pytestmark = pytest.mark.slow
LOAD_NO_MODEL = {"runs", "show", "compare", "export", "fetch", "schema"}
CROSSING_CARDS_MOST = (
    "trace, hybrid, sampled",
    "trace, draft model",
    "replay, sampled",
    "whatif, sampled",
    "inside",
)
# The one needs vLLM, and the other the published shapes.
BEYOND_THE_PRETENCE = {
    "tracing.features.selftest.vllm_checks",
    "tracing.features.selftest.full_size",
}


def assert_refused_before_loading(shell):
    refusal = " ".join(str(shell.error).split())
    assert re.search(r"need.* GB.* cuda.* GB.* free", refusal)
    assert shell.loads == []
    assert [card.peak for card in shell.cards] == [0]


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def checks_of(shell):
    """The details of the checks that a self-test passed, by name."""
    if shell.error:
        raise shell.error
    (report,) = shell.printed
    passed = [check for check in report["checks"] if check["status"] == "passed"]
    return {check["name"]: check["detail"] for check in passed}


@pytest.mark.parametrize("name", JOBS)
def test_on_one_card(name, run_job, on_the_cpu):
    shell = run_job(JOBS[name], machines.one_card)
    assert_same_results(shell, on_the_cpu(JOBS[name]))
    assert shell.loads[0] == {"cuda:0"}
    assert shell.cards[0].used == 0, "something stays on the card once the models are freed"


@pytest.mark.parametrize("name", JOBS)
def test_on_two_unequal_cards(name, run_job, on_the_cpu):
    shell = run_job(JOBS[name], machines.two_cards)
    assert_same_results(shell, on_the_cpu(JOBS[name]))
    assert shell.loads[0] == {"cuda:0", "cuda:1"}


@pytest.mark.parametrize("name", JOBS)
def test_a_card_that_is_too_small_is_refused_before_any_weights_load(name, run_job):
    shell = run_job(JOBS[name], machines.small_card)
    assert_refused_before_loading(shell)
    assert name == "the page" or shell.error.status == 2


@pytest.mark.parametrize(
    "machine", [machines.two_cards_larger_first, machines.drafter_away_from_the_head]
)
@pytest.mark.parametrize("name", CROSSING_CARDS_MOST)
def test_on_two_cards_in_other_ways(name, machine, run_job, on_the_cpu):
    shell = run_job(JOBS[name], machine)
    assert_same_results(shell, on_the_cpu(JOBS[name]))
    assert shell.loads[0] == {"cuda:0", "cuda:1"}


def test_the_smallest_card_that_is_accepted_holds_a_run(run_job, on_the_cpu):
    job = JOBS["trace, hybrid, sampled"]
    assert_same_results(run_job(job, machines.tightest_card), on_the_cpu(job))


def test_a_card_that_is_too_small_runs_the_pair_if_the_rest_is_offloaded(run_job, on_the_cpu):
    job = jobs.trace("dense", "dflash2", *jobs.SAMPLED, "--engine-arg", "device_map=auto")
    shell = run_job(job, machines.small_card)
    assert_same_results(shell, on_the_cpu(job))
    assert "meta" in shell.loads[0]
    assert shell.cards[0].peak > 0


def test_a_target_writes_its_own_prompts_on_a_card(run_job, on_the_cpu):
    job = jobs.train_on_its_own_prompts
    assert_same_results(run_job(job, machines.one_card), on_the_cpu(job))


@pytest.mark.parametrize("quantize", ["4bit", "8bit"])
def test_a_card_that_is_too_small_runs_the_target_quantised(quantize, run_job, on_the_cpu):
    pytest.importorskip("bitsandbytes")
    trace = jobs.trace("hybrid", "dflash2", *jobs.SHORT, "--quantize", quantize)

    def job(shell):
        trace(shell)
        tracing.free_models()
        shell("check", "a.json", "--json")

    shell = run_job(job, machines.almost_large_enough)
    assert_same_results(shell, on_the_cpu(job))
    assert shell.loads == [{"cuda:0"}] * 2


@pytest.mark.parametrize("name", [*CROSSING_CARDS_MOST, "train, fine-tuning"])
def test_with_the_embedding_left_on_the_cpu(name, run_job, on_the_cpu, monkeypatch):
    expected = on_the_cpu(JOBS[name])
    every_choice = PairSizes.choices
    monkeypatch.setattr(PairSizes, "choices", lambda *args: every_choice(*args)[-1:])
    with mock.patch.object(target_loader, "AlignDevicesHook", wraps=AlignDevicesHook) as hook:
        assert_same_results(run_job(JOBS[name], machines.two_cards), expected)
    assert hook.called


def test_a_named_card_is_the_only_one_used(run_job, on_the_cpu):
    job = jobs.trace("dense", "dspark", *jobs.SAMPLED, "--device", "cuda:1")
    shell = run_job(job, machines.two_roomy_cards)
    assert_same_results(shell, on_the_cpu(JOBS["trace, DSpark"]))
    assert shell.cards[0].peak == 0
    assert tracing.load(shell.folder / "a.json").run.device == shell.cards[1].name


def test_a_card_with_bfloat16_uses_it_unasked(run_job, on_the_cpu):
    shell = run_job(jobs.trace("hybrid", "dflash2", *jobs.SAMPLED), machines.one_card_with_bfloat16)
    asked = jobs.trace("hybrid", "dflash2", *jobs.SAMPLED, "--dtype", "bfloat16")
    assert_same_results(shell, on_the_cpu(asked))


@pytest.mark.parametrize("name", ["hybrid, sampled", "DFlash", "DSpark", "draft model"])
def test_the_sampled_jobs_both_accept_and_reject_drafts(name, on_the_cpu):
    steps = tracing.load(on_the_cpu(JOBS[f"trace, {name}"]).folder / "a.json").steps
    assert any(0 < step.accepted < len(step.path) for step in steps)


def test_the_n_gram_job_finds_something_to_draft(on_the_cpu):
    steps = tracing.load(on_the_cpu(JOBS["trace, n-gram"]).folder / "a.json").steps
    assert any(step.path for step in steps)


def test_the_probe_tries_a_float32_drafter_that_the_card_has_no_room_for(zoo, run_job, tmp_path):
    drafter = write_drafter(tmp_path / "heavy", "dflash2", intermediate_size=8192)
    in_float32 = (drafter / "model.safetensors").stat().st_size
    size = least_card(zoo / "dense", drafter, drafter_dtype="bfloat16") + in_float32 // 2
    only_the_precision = [Change("low-precision", "precision", "in float32", {}, "float32")]

    def job(shell):
        with (
            mock.patch.object(search, "suspects", return_value=only_the_precision),
            mock.patch.object(search, "sweep", return_value=[]),
        ):
            jobs.probe(shell, "--drafter", drafter, "--drafter-dtype", "bfloat16")

    roomy = run_job(job, machines.one_card)
    assert roomy.cards[0].peak > size
    assert_same_results(run_job(job, machines.card_of(size)), roomy)


def test_a_refusal_keeps_the_file_that_it_would_have_replaced(run_job):
    folder = run_job(JOBS["trace"], machines.cpu).folder
    before = files_in(folder)
    assert_refused_before_loading(run_job(JOBS["trace"], machines.small_card, folder))
    assert files_in(folder) == before


def test_a_half_done_set_outlasts_a_refusal_and_is_finished_on_a_card(run_job, on_the_cpu):
    folder = run_job(jobs.trace_a_set, machines.two_cards).folder
    (folder / "set" / "0001.json").unlink()
    before = files_in(folder)
    assert_refused_before_loading(run_job(jobs.trace_a_set, machines.small_card, folder))
    assert files_in(folder) == before
    finished = run_job(jobs.trace_a_set, machines.one_card, folder)
    assert_same_results(finished, on_the_cpu(jobs.trace_a_set))


@pytest.mark.parametrize("machine", [machines.cpu, machines.one_card])
def test_a_training_outlasts_a_refusal_and_goes_on_without_its_cards(machine, run_job, on_the_cpu):
    folder = run_job(jobs.train, machines.two_cards_larger_first).folder
    before = files_in(folder)
    assert_refused_before_loading(run_job(jobs.resume_training, machines.small_card, folder))
    assert files_in(folder) == before
    finished = run_job(jobs.resume_training, machine, folder)
    assert_same_results(finished, on_the_cpu(jobs.train_and_resume))


def test_the_selftest_on_two_cards(run_job, on_the_cpu):
    checks = checks_of(run_job(jobs.SELFTEST, machines.two_roomy_cards))
    expected = checks_of(on_the_cpu(jobs.SELFTEST))
    assert "Pretend GPU 1" in checks["Device"]
    assert checks.pop("Several GPUs").startswith("on 2 GPUs")
    assert checks == expected | {"Device": checks["Device"]}


def test_the_selftest_on_one_card(run_job, on_the_cpu):
    shell = run_job(jobs.SHORT_SELFTEST, machines.one_card)
    checks = checks_of(shell)
    assert "Pretend GPU 0" in checks.pop("Device")
    (lossless,) = checks.items()
    assert lossless in checks_of(on_the_cpu(jobs.SELFTEST)).items()
    assert shell.loads[0] == {"cuda:0"}


def test_the_selftest_says_when_the_card_is_too_small(run_job):
    shell = run_job(jobs.SHORT_SELFTEST, machines.card_of(2**20))
    assert shell.error.status == 1
    assert re.search(r'"failed",\s*"detail": "[^"]*need [^"]* GB free', str(shell.error))
    assert shell.loads == []


def test_every_command_is_in_the_table_or_is_known_to_load_no_model(on_the_cpu):
    in_the_table = set()
    for job in [*JOBS.values(), jobs.SELFTEST]:
        in_the_table |= on_the_cpu(job).commands
    assert set(main.COMMANDS) - in_the_table == LOAD_NO_MODEL
    commands = typer.main.get_command(main.build()).commands
    for name in LOAD_NO_MODEL:
        assert "device" not in [parameter.name for parameter in commands[name].params]


def test_the_table_reaches_every_module_that_borrows_an_engine(on_the_cpu):
    """So a new flag or job of the page that loads a model needs a row too."""
    borrowers = set()
    for path in (ROOT / "tracing").rglob("*.py"):
        if re.search(r"\bMODELS\.(engine|pytorch)\(", path.read_text()):
            borrowers.add(".".join(path.relative_to(ROOT).with_suffix("").parts))
    reached = set()
    for job in [*JOBS.values(), jobs.SELFTEST]:
        reached |= on_the_cpu(job).borrowers
    assert borrowers - reached == BEYOND_THE_PRETENCE
