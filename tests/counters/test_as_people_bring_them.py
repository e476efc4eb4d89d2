"""Counters in the forms that people paste and save, old and new."""

import json

import pytest
from pytest import approx

import tracing
from dflash2 import UserError
from tests.conftest import INPUTS, json_lines
from tests.counters import simulated
from tests.counters.simulated import Request
from tests.counters.test_counters import dump, read, vllm_line
from tracing.counters.readings import CounterFile
from tracing.counters.responses import counters_of
from tracing.features.servers import counters_report, summarize_counters

RIGHT = {
    "llama-paste.txt": {"acceptance_length": 1.76, "steps": 140, "over_all_steps": False},
    "llama-per-position.log": {"acceptance_length": 2.77, "survival": [0.76, 0.58, 0.43]},
    "llama-ngram.log": {
        "acceptance_length": 1.035,
        "steps": 5030,
        "readings": 6,
        "engine_length": 18.6,
    },
    "llama-ngram-responses.jsonl": {"acceptance_length": 1.035, "steps": 5030, "readings": 6},
    "vllm-ngram.log": {"acceptance_length": 1.19, "engine_length": 2.90, "over_all_steps": True},
    "mlx-rounds.jsonl": {"engine": "mlx-vlm", "steps": 56, "acceptance_length": 5.54},
    "sglang-bonus-rate.log": {
        "acceptance_length": 1.83,
        "acceptance_rate": 0.275,
        "engine_rate": 0.454,
    },
    "llama-stream.txt": {"readings": 1, "steps": 13, "acceptance_length": 4.85},
    "restart.prom": {"acceptance_length": 2.64},
    "cut-short.prom": {"acceptance_length": 4.0, "left_out": 1},
    "bench-serve.txt": {"steps": 4000, "acceptance_length": 3.33, "acceptance_rate": 0.333},
}
TOLD = {
    "llama-paste.txt": ("counter-notes", "only the steps that drafted"),
    "llama-ngram.log": ("low-acceptance", "reports 18.60 tokens a step itself"),
    "vllm-ngram.log": ("low-acceptance", "1.19 tokens a step"),
    "sglang-bonus-rate.log": ("counters-only", "27.5% of its drafts"),
    "sglang-dp.log": ("parts-differ", "3.18 tokens for rank 0"),
    "vllm-loop.log": ("may-loop", "stuck in a loop"),
    "restart.prom": ("counter-notes", "restart"),
    "cut-short.prom": ("counter-notes", "cut short"),
}


def notes(summary):
    return " ".join(summary.notes)


@pytest.mark.parametrize("name", RIGHT)
def test_each_file_gives_its_true_figures(name, cli):
    shown = cli("show", INPUTS / name, "--json")
    for key, right in RIGHT[name].items():
        assert shown[key] == approx(right, abs=0.005), key
    assert f"{shown['acceptance_length']:.2f}" in cli("show", INPUTS / name)


@pytest.mark.parametrize("name", TOLD)
def test_the_doctor_tells_what_a_file_shows(name):
    code, words = TOLD[name]
    assert words in tracing.doctor(INPUTS / name).set_index("code").evidence[code]


@pytest.mark.parametrize("name", RIGHT)
def test_no_other_file_is_said_to_loop_or_to_have_unlike_parts(name):
    assert not {"may-loop", "parts-differ"} & set(tracing.doctor(INPUTS / name).code)


def test_ranks_are_shown_apart(cli):
    summary = tracing.engine_counters(INPUTS / "sglang-dp.log")
    assert [point.seconds for point in summary.trend] == list(range(6))
    groups = summary.groups
    assert [group.name for group in groups] == [f"rank {rank}" for rank in range(4)]
    assert [group.acceptance_length for group in groups] == approx([3.18, *[1.13] * 3], abs=0.03)
    assert "rank 2" in cli("show", INPUTS / "sglang-dp.log")


def test_the_gate_passes_nothing_in_silence(cli, tmp_path):
    paste = INPUTS / "llama-paste.txt"
    cli("show", paste, "--fail-below", 3, status=1)
    cli("show", INPUTS / "vllm-ngram.log", "--fail-below", 2, status=1)
    cli("show", paste, "--fail-below", 1.5)
    assert "passes, with a caveat" in cli.notices
    cli("show", INPUTS / "bench-serve.txt", "--fail-below", 1.5)
    assert not cli.notices
    summary = read(tmp_path, ["draft acceptance rate = 0.50000 (  100 accepted /   200 generated)"])
    assert (summary.acceptance_length, summary.steps, summary.acceptance_rate) == (None, None, 0.5)
    refusal = cli("show", tmp_path / "server.log", "--fail-below", 1, status=2)
    assert "no acceptance length" in refusal
    assert "unknown" in tracing.doctor(tmp_path / "server.log").evidence.iloc[-1]
    assert "unknown" in json.dumps(counters_report(summary))


V0 = (
    "INFO 10-16 19:05:47 metrics.py:367] Speculative metrics: Draft acceptance rate: 0.600, System "
    "efficiency: 0.625, Number of speculative tokens: 3, Number of accepted tokens: {}, Number of "
    "draft tokens: {}, Number of emitted tokens: {}."
)
STATISTICS = (
    "statistics draft-mtp: #calls(b,g,a) = 1 9 9, #gen drafts = {}, #acc drafts = 1, "
    "#gen tokens = {}, #acc tokens = {}, dur(b,g,a) = 0.1, 0.1, 0.1 ms"
)
TIMINGS = {"predicted_n": 126, "draft_n": 150, "draft_n_accepted": 75}
# Each has 100 steps of 3 drafts, and 150 accepted.
FORMS = {
    "vLLM V0": [V0.format(90, 150, 100), V0.format(180, 300, 250)],
    "vLLM with the rate first": [
        "SpecDecoding metrics: Draft acceptance rate: 50.0%, Mean acceptance length: 2.50, Accepted"
        ": 150 tokens, Drafted: 300 tokens, Per-position acceptance rate: 0.800, 0.500, 0.200"
    ],
    "vLLM without the bonus": [vllm_line(0, "1.50", 150, 300, "0.800, 0.500, 0.200")],
    "vLLM offline": [
        "total_num_output_tokens: 251",
        "num_drafts: 100",
        "num_draft_tokens: 300",
        "num_accepted_tokens: 150",
        "mean acceptance length: 2.50",
    ],
    "vLLM's saved benchmark": [
        json.dumps(
            {
                "completed": 2,
                "total_output_tokens": 252,
                "spec_decode_acceptance_length": 2.5,
                "spec_decode_num_drafts": 100,
                "spec_decode_draft_tokens": 300,
                "spec_decode_accepted_tokens": 150,
                "spec_decode_per_position_acceptance_rates": [0.8, 0.5, 0.2],
            }
        )
    ],
    "llama.cpp's statistics": [STATISTICS.format(40, 120, 10), STATISTICS.format(100, 300, 150)],
    "llama-speculative": ["n_draft   = 3", "n_predict = 250", "n_drafted = 300", "n_accept  = 150"],
    "timings from jq": [json.dumps(TIMINGS, indent=2)] * 2,
    "pieces of responses": [f'... "timings":{json.dumps(TIMINGS)}}}'] * 2,
    "streams that share no id": [
        "data: " + json.dumps({"stop": stop, "timings": timings})
        for stop, timings in [(False, simulated.timings(5, 3, 3)), (True, TIMINGS)] * 2
    ],
}


@pytest.mark.parametrize("form", FORMS)
def test_other_forms_give_the_same_figures(form, tmp_path):
    summary = read(tmp_path, FORMS[form])
    assert (summary.steps, summary.drafted, summary.accepted) == (100, 300, 150)
    assert summary.acceptance_length == 2.5 and not summary.left_out


def test_sglang_without_rates_or_drafts(tmp_path):
    line = "Decode batch. #running-req: 2, #token: 9, accept len: 2.50, gen throughput (token/s): 1"
    response = json.dumps({"meta_info": {"completion_tokens": 251, "spec_verify_ct": 100}})
    for text in (line, "Accept length:         2.50", response):
        summary = read(tmp_path, [text])
        assert (summary.engine, summary.acceptance_length) == ("SGLang", 2.5)
        assert summary.acceptance_rate is None and summary.drafted is None


def test_a_rate_that_may_count_the_bonus_is_called_sglangs_own(cli, tmp_path):
    read(tmp_path, ["Decode batch, #running-req: 1, accept len: 2.50, accept rate: 0.50, "])
    shown = cli("show", tmp_path / "server.log")
    assert "as SGLang counts it" in shown and "Share of drafts accepted" not in shown


def test_vllms_verified_drafts(tmp_path):
    line = vllm_line(0, "2.50", 150, 300, "0.800, 0.500, 0.200")
    from_log = read(tmp_path, [line.replace("Per-pos", "Verified: 200 tokens, Per-pos")])
    sample = 'vllm:spec_decode_num_verified_tokens_total{engine="0",model_name="m"} 160.0'
    from_metrics = read(tmp_path, [*dump(100, 120), sample])
    assert (from_log.verified, from_metrics.verified) == (200, 160)
    assert "75.0% of those" in notes(from_log) and "75.0% of those" in notes(from_metrics)


def test_one_series_restarts_alone(tmp_path):
    summary = read(tmp_path, dump(100, 50) + dump(200, 390, 1) + dump(400, 200) + dump(10, 5, 1))
    assert (summary.steps, summary.accepted) == (610, 595)
    assert [(group.name, group.steps) for group in summary.groups] == [
        ("rank 0", 400),
        ("rank 1", 210),
    ]


def test_a_stated_length_outranks_counted_steps(tmp_path):
    steps = ["task 1 | accepted  3/ 3 draft tokens"] * 4
    summary_line = "task 1 | draft acceptance = 1.000 (12 accepted / 12 generated), mean len = 3.00"
    summary = read(tmp_path, [*steps, summary_line])
    assert summary.acceptance_length == 3 and "disagree" in notes(summary)


@pytest.mark.parametrize(
    "impossible",
    [
        vllm_line(10, "2.50", 400, 300, "0.800, 0.500, 0.200"),
        vllm_line(10, "0.20", 150, 300, "0.800, 0.500, 0.200"),
        vllm_line(10, "900.00", 899, 900, "1.000"),
    ],
)
def test_an_impossible_line_is_left_out_or_refused(impossible, tmp_path):
    summary = read(tmp_path, [vllm_line(0, "2.00", 100, 200, "0.600, 0.400"), impossible])
    assert (summary.acceptance_length, summary.left_out) == (2, 1)
    with pytest.raises(UserError, match=r"none that give a figure.*Left out: 1 period"):
        read(tmp_path, [impossible])


def test_requests_that_accept_nothing_are_not_dropped(tmp_path):
    nothing = "draft acceptance = 0.00000 (0 accepted / 300 generated), mean len = 1.00"
    some = "draft acceptance = 0.50000 (150 accepted / 300 generated), mean len = 2.50"
    assert read(tmp_path, [nothing, some]).acceptance_length == 1.75
    assert read(tmp_path, [nothing.partition(",")[0]]).acceptance_length == 1


def test_a_server_without_a_drafter_is_not_counted_as_drafting_nothing(tmp_path):
    plain = simulated.llama_log([Request(0, 3, [], 500)])
    drafting = simulated.llama_log([Request(0, 3, [1, 2] * 20, 0)])
    summary = read(tmp_path, [*plain, "main: server is listening on http://x", *drafting])
    assert summary.acceptance_length == 2.5 and "may have no drafter" in notes(summary)


def test_an_idle_gap_is_not_taken_for_an_interval(tmp_path):
    requests = [Request(number, 3, [1, 2] * 20, 60) for number in (0, 1, 30)]
    texts = simulated.vllm_log(requests)
    texts[2] = texts[2].replace("Drafted throughput: 12.00", "Drafted throughput: 0.41")
    assert read(tmp_path, texts).steps == 303


def test_a_short_pause_is_not_taken_for_an_interval(tmp_path):
    line = "INFO 12-26 10:00:{:02} Engine 000: Avg generation throughput: {} tokens/s"
    lines = [line.format(0, 0.5), line.format(2, 125.0), vllm_line(2, "2.50", 150, 300, "")]
    lines += [line.format(4, 0.0), line.format(12, 125.0), vllm_line(12, "2.50", 150, 300, "")]
    summary = read(tmp_path, lines)
    assert (summary.steps, summary.over_all_steps) == (200, True)


def test_first_tokens_of_short_answers_are_not_taken_for_steps(tmp_path):
    answered = ['INFO: 127.0.0.1:5 - "POST /v1/chat/completions HTTP/1.1" 200 OK'] * 20
    summary = read(tmp_path, answered + simulated.vllm_log([Request(0, 3, [1, 2] * 20, 19)]))
    assert (summary.acceptance_length, summary.over_all_steps) == (2.5, True)


def test_models_are_shown_apart(tmp_path):
    rows = [
        {"model": "good", "timings": TIMINGS},
        {"model": "poor", "timings": simulated.timings(101, 270, 10)},
    ]
    findings = tracing.doctor(json_lines(tmp_path / "log.jsonl", rows)).set_index("code")
    assert "2.50 tokens for model good, but 1.11" in findings.evidence["parts-differ"]


def test_a_response_whose_steps_are_unknown_has_no_counters():
    assert counters_of({"timings": simulated.timings(3, 7, 2)}) is None
    assert counters_of({"timings": TIMINGS | {"draft_rounds": 49}}).steps == 49


def test_an_impossible_figure_that_a_release_saved_is_not_shown():
    reading = {"steps": 1, "accepted": 106, "drafted": 420}
    saved = {"engine": "llama.cpp", "form": "log", "unit": "request", "readings": [reading]}
    summary = summarize_counters(CounterFile.model_validate(saved))
    assert (summary.acceptance_length, summary.steps) == (None, None)
    assert "Open the engine's file again" in notes(summary)


def test_llama_cpps_own_count_of_tries_outranks_steps_from_tokens(tmp_path):
    """A real server, whose /metrics counted 57 passes after the prefills for these 186 tokens."""
    log = INPUTS / "llama-past-the-end.log"
    summary = tracing.engine_counters(log)
    assert (summary.steps, summary.acceptance_length) == (57, approx(186 / 57))

    lines = [line for line in log.read_text().splitlines() if "statistics" not in line]
    (tmp_path / "grepped.log").write_text("\n".join(lines))
    grepped = tracing.engine_counters(tmp_path / "grepped.log")
    assert grepped.steps == 50 and "may be too high" in " ".join(grepped.notes)
