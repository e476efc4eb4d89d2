"""A speed is read only with the load that it was measured at, and of the thing it measures."""

import json
import re

import pytest

import tracing
from tests.capped import run_command
from tests.conftest import INPUTS
from tests.counters import timed_files
from tests.counters.timed_files import (
    PLAIN,
    SGLANG_PREFILL,
    bench_json,
    bench_result,
    bench_text,
    dump,
    llama_log,
    sglang_line,
    vllm_dump,
    vllm_line,
    vllm_log,
)
from tracing.counters.speeds import band_of


@pytest.fixture
def read(tmp_path):
    def speeds(text):
        (path,) = timed_files.written(tmp_path, server=text)
        return tracing.engine_speeds(path)

    return speeds


def rows(speeds):
    return [
        (speed.measure, speed.running, round(speed.tokens_per_second, 1), speed.samples)
        for speed in speeds.by_load
    ]


def test_vllms_ramps_tails_and_idle_intervals_are_no_speeds(read):
    speeds = read(vllm_log(PLAIN, noise=0))
    assert rows(speeds) == [("server", load, speed, 6) for load, speed in PLAIN.items()]
    assert "8 in which the server was idle" in speeds.notes[-1]


def test_vllms_prefill_is_kept_apart_and_a_changing_load_is_left_out(read):
    lines = [(1, 8), (800, 8), (500, 8, 1000), (300, 2), (50, 1), (20, 1, 30), (90, 1)]
    speeds = read("".join(vllm_line(*line) for line in lines))
    assert rows(speeds) == [
        ("server", 1, 90, 1),
        ("server", 8, 800, 1),
        ("server with prefill", 8, 500, 1),
    ]
    assert speeds.by_load[-1].prompt_share == 2


def test_each_rank_has_its_own_load(read):
    speeds = read(3 * (vllm_line(100, 1, rank=0) + vllm_line(700, 8, rank=1)))
    assert rows(speeds) == [("server", 1, 100, 2), ("server", 8, 700, 2)]
    assert "that of one rank" in speeds.notes[0]


def test_the_servers_of_a_joined_log_have_their_own_loads_and_are_counted(read):
    speeds = read(3 * f"one-1  | {vllm_line(100, 1)}two-1  | {vllm_line(700, 8)}")
    assert rows(speeds) == [("server", 1, 100, 2), ("server", 8, 700, 2)]
    assert speeds.starts == 2


def test_sglangs_benchmark_names_its_limit_in_its_own_way(read):
    speeds = read(bench_text(600, 8).replace("Maximum request", "Max request"))
    assert (speeds.engine, speeds.by_load[0].running) == ("SGLang", 8)


@pytest.mark.parametrize("prefill", [SGLANG_PREFILL, ""], ids=["whole", "grepped"])
def test_sglangs_line_after_a_pause_is_no_speed(read, prefill):
    text = ""
    for held in (100, 900, 300):
        text += prefill + sglang_line(0.6, 1, held)
        text += sglang_line(150, 1, held + 40) + sglang_line(170, 1, held + 80)
    assert rows(read(text)) == [("server", 1, 160, 6)]


@pytest.mark.parametrize("named_on_each_line", [True, False])
def test_llama_cpps_load_is_the_requests_that_ran_together(read, named_on_each_line):
    alone = [(0, 0, 10, 50), (1, 20, 30, 70)]
    together = [
        (slot, start + slot / 100, start + 9.9, 20) for slot in range(3) for start in (40, 50)
    ]
    joined_midway = [(0, 70, 80, 40), (1, 75, 80, 30)]
    speeds = read(llama_log(alone + together + joined_midway, named_on_each_line))
    assert [(round(row[1] or 0), *row[2:]) for row in rows(speeds)] == [
        (1, 60, 2),
        (2, 30, 1),
        (3, 20, 6),
        (0, 40, 1),
    ]


def test_llama_cpps_load_is_unknown_if_a_cut_or_a_grep_hides_requests(read):
    lines = llama_log([(0, 0, 30, 20), (1, 5, 10, 20), (1, 11, 40, 20)]).splitlines(keepends=True)
    grepped = [line for line in lines if "eval time" in line]
    assert rows(read("".join(lines[1:]))) == [("request", None, 20, 3)]
    assert rows(read("".join(grepped))) == [("request", None, 20, 3)]


def test_real_llama_cpp_agrees_with_its_own_figures(engines):
    gauge = re.search(
        r"\nllamacpp:predicted_tokens_seconds (\S+)", (engines / "llama-sound.prom").read_text()
    )
    for ending, running in (("log", 1), ("prom", 1), ("jsonl", None)):
        (speed,) = tracing.engine_speeds(engines / f"llama-sound.{ending}").by_load
        assert (speed.measure, speed.running) == ("request", running)
        # Its metrics count the first token of each answer, which takes no decoding.
        assert speed.tokens_per_second == pytest.approx(float(gauge[1]), rel=0.015)


def test_dumps_give_a_load_only_if_the_gauge_and_the_passes_agree(read):
    dumps = [
        vllm_dump(0, 0, 0, 0),
        vllm_dump(4, 100, 100, 2),  # one request a pass, whatever runs now
        vllm_dump(4, 200, 500, 14),
        vllm_dump(4, 300, 2500, 114),  # a burst between the dumps
        vllm_dump(4, 10, 40, 1),  # a restart
        vllm_dump(4, 110, 440, 13),
        vllm_dump(4, 210, 840, 25)[:150],
    ]
    speeds = read("".join(dumps))
    assert rows(speeds) == [
        ("request", 1, 150, 1),
        ("request", 4, 100, 2),
        ("request", None, 60, 1),
    ]
    assert speeds.starts == 2


def test_counts_of_tokens_are_a_speed_only_with_times(read):
    def series(times):
        return "".join(
            dump(
                "vllm",
                time=time,
                num_requests_running=2,
                generation_tokens_total=900 * number,
                prompt_tokens_total=5,
            )
            for number, time in enumerate(times)
        )

    assert rows(read(series([1790000000000, 1790000005000]))) == [("server", 2, 180, 1)]
    with pytest.raises(tracing.UserError):
        read(series(["", ""]))


def test_sglangs_dumps_count_a_gap_for_each_token(read):
    text = "".join(
        dump(
            "sglang",
            num_running_reqs=6,
            inter_token_latency_seconds_count=400 * number,
            inter_token_latency_seconds_sum=5 * number,
        )
        for number in range(3)
    )
    assert rows(read(text)) == [("request", 6, 80, 2)]


def test_llama_cpps_metrics_show_a_drafter_that_they_do_not_count(read):
    def metrics(tokens):
        counts = {"tokens_predicted_seconds_total": 5, "n_decode_total": 100}
        return dump(
            "llamacpp", "", tokens_predicted_total=tokens, n_busy_slots_per_decode=2, **counts
        )

    assert read(metrics(450)).shows_drafter
    assert not read(metrics(200)).shows_drafter


@pytest.mark.parametrize(
    "response",
    [
        {"timings": {"predicted_n": 101, "predicted_ms": 2000.0}},
        {"response": {"body": {"metrics": {"mean_itl_ms": 20, "generation_time_ms": 2000}}}},
        {"meta_info": {"decode_throughput": 50.0, "completion_tokens": 101}},
    ],
    ids=["llama.cpp", "vLLM", "SGLang"],
)
def test_a_response_has_its_own_speed_and_no_load(read, response):
    for text in (2 * (json.dumps(response) + "\n"), json.dumps([response] * 2, indent=1)):
        assert rows(read(text)) == [("request", None, 50, 2)]


def test_a_streams_running_totals_are_one_request(read):
    def chunk(tokens, choices):
        timings = {"predicted_n": tokens, "predicted_ms": 1000}
        return f"data: {json.dumps({'id': 'a', 'choices': choices, 'timings': timings})}\n\n"

    text = chunk(5, [{"finish_reason": None}]) + chunk(31, [{"finish_reason": "stop"}])
    assert rows(read(text + chunk(31, []))) == [("request", None, 30, 1)]


@pytest.mark.parametrize("form", [bench_text, bench_json])
def test_a_sweep_of_benchmarks_has_the_loads_that_it_was_told_to_make(read, form):
    speeds = read(form(90, 1) + form(600, 8, tpot=12.5) + form(900) + form(400, rate=2))
    loads = {
        (speed.running, speed.request_rate): round(speed.tokens_per_second)
        for speed in speeds.by_load
        if speed.measure == "benchmark"
    }
    assert loads == {(1, None): 90, (8, None): 600, (50, None): 900, (None, 2): 400}
    assert ("benchmark request", 8, 80, 1) in rows(speeds)


def test_a_benchmark_that_does_not_state_its_load_has_none(read):
    pasted = tracing.engine_speeds(INPUTS / "bench-serve.txt")
    assert rows(pasted) == [("benchmark", None, 218.7, 1)]
    ramp = json.dumps(bench_result(90, 4) | {"ramp_up_strategy": "linear"}, indent=2)
    assert {speed.running for speed in read(ramp).by_load} == {None}


def test_bands_of_load_are_exact_up_to_eight_and_then_a_quarter_wide_at_most():
    assert [band_of(load) for load in (1, 8, 9, 10, 11, 16, 17, 33, 64)] == [
        1, 8, 10, 10, 12, 16, 20, 40, 64,
    ]  # fmt: skip


def test_a_file_with_no_drafter_shows_its_speeds_and_passes_no_gate(cli, tmp_path):
    plain, drafting = timed_files.with_and_without(tmp_path)
    assert "counts no drafts" in cli("show", plain)
    for path in (plain, drafting):
        assert "Speed in" in cli("show", path)
        assert cli("show", path, "--json")["speeds"] == tracing.engine_speeds(path).model_dump()
    assert "no acceptance length" in cli("show", plain, "--fail-below", 1, status=2)
    assert "counts no drafts" in cli("doctor", plain, status=2)
    with pytest.raises(tracing.UserError, match="counts no drafts"):
        tracing.engine_counters(plain)


@pytest.mark.slow
def test_a_long_log_with_every_load_is_read_in_a_fixed_memory(tmp_path):
    path = tmp_path / "long.log"
    with path.open("w") as file:
        for running in range(1, 150_001):
            file.write(2 * vllm_line(100, running, rank=running % 1000))
    shown = run_command("show", path, "--json", mib=300, seconds=60)
    by_load = json.loads(shown.out)["speeds"]["by_load"]
    assert len(by_load) < 70
    assert {speed["tokens_per_second"] for speed in by_load} == {100}
