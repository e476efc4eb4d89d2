"""Engines' counters. vLLM's are tested on the real engine too; SGLang's lines follow its source."""

import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import tracing
from dflash2 import UserError
from tests import builders
from tests.conftest import INPUTS, json_lines
from tests.request.test_logs_as_prompts import VALUES
from tracing.counters.responses import Responses


def vllm_line(second, length, accepted, drafted, rates):
    return (
        f"INFO 12-26 10:00:{second:02} [metrics.py:120] SpecDecoding metrics: Mean acceptance "
        f"length: {length}, Accepted throughput: 1.00 tokens/s, Drafted throughput: 3.00 tokens/s, "
        f"Accepted: {accepted} tokens, Drafted: {drafted} tokens, Per-position acceptance rate: "
        f"{rates}, Avg Draft acceptance rate: {accepted / drafted:.1%}"
    )


VLLM = [
    vllm_line(0, "2.50", 15, 30, "0.800, 0.500, 0.200"),
    "INFO 12-26 10:00:05 Engine 000: Avg prompt throughput: 0.0 tokens/s",
    vllm_line(10, "1.50", 45, 270, "0.400, 0.100, 0.000"),
]
WRAPPINGS = {
    "bare": str,
    "server": lambda line: f"\x1b[1;36m(APIServer pid=7)\x1b[0;0m \x1b[32m{line}\x1b[0m",
    "compose": lambda line: f"vllm-1  | {line}\r",
    "docker": lambda line: json.dumps({"log": f"\x1b[0m{line}\n", "stream": "stdout"}),
    "kubernetes": lambda line: f"[pod/llm-0/server] stdout F {line}",
}


def read(tmp_path, lines, encode=str.encode):
    (tmp_path / "server.log").write_bytes(encode("\n".join(lines)))
    return tracing.engine_counters(tmp_path / "server.log")


@pytest.mark.parametrize(
    "encode", [str.encode, lambda x: x.encode("utf-16"), lambda x: gzip.compress(x.encode())]
)
@pytest.mark.parametrize("wrapping", WRAPPINGS)
def test_vllms_intervals_are_pooled_by_their_steps(wrapping, encode, tmp_path):
    summary = read(tmp_path, map(WRAPPINGS[wrapping], VLLM), encode)
    assert (summary.steps, summary.acceptance_length, summary.acceptance_rate) == (100, 1.6, 0.2)
    assert summary.survival == pytest.approx([0.44, 0.14, 0.02])
    (note,) = summary.notes
    assert "only the steps that drafted" in note and not summary.over_all_steps
    assert [(x.seconds, x.acceptance_length) for x in summary.trend] == [(0, 2.5), (10, 1.5)]


def test_steps_are_called_estimated_where_blocks_were_short(tmp_path):
    summary = read(tmp_path, [vllm_line(0, "2.50", 1500, 2400, "0.800, 0.500, 0.200")])
    assert summary.steps == 1000 and "estimated" in summary.notes[0]


def dump(steps, accepted, engine=0):
    counts = {"drafts": steps, "draft_tokens": 2 * steps, "accepted_tokens": accepted}
    labels = f'{{engine="{engine}",model_name="m"}}'
    lines = [f"vllm:spec_decode_num_{name}_total{labels} {x:.6e}" for name, x in counts.items()]
    return [
        "# TYPE vllm:spec_decode_num_drafts_total counter",
        *lines,
        "vllm:other_created 1.7e+09",
    ]


def test_metrics_add_up_over_engines_but_not_over_dumps(tmp_path):
    assert read(tmp_path, dump(10, 10) + dump(30, 10, engine=1)).acceptance_length == 1.5
    summary = read(tmp_path, dump(10, 10) + dump(10, 10) + dump(30, 20) + dump(5, 0))
    assert (summary.steps, [x.acceptance_length for x in summary.trend]) == (35, [2, 1.5, 1])
    with pytest.raises(UserError, match="count no drafts yet"):
        read(tmp_path, dump(0, 0))


def test_sglangs_three_forms(tmp_path):
    line = (
        "[2026-12-26 10:00:0{} TP0] Decode batch, #running-req: {}, #token: 90, token usage: 0.00, "
        "accept len: {}, accept rate: {}, block accept len: 9.00, cuda graph: True"
    )
    log = read(tmp_path, [line.format(0, 1, "5.00", "0.80"), line.format(4, 3, "3.00", "0.40")])
    assert (log.acceptance_length, log.acceptance_rate, log.steps) == (3.5, 0.5, None)
    gauges = [
        'sglang:spec_accept_length{tp_rank="0"} 3.5',
        'sglang:spec_accept_rate{tp_rank="0"} 0.5',
    ]
    metrics = read(tmp_path, gauges)
    assert (metrics.acceptance_length, metrics.acceptance_rate) == (3.5, 0.5)
    assert "only the last stretch" in metrics.notes[0] and not metrics.survival
    details = {"spec_verify_ct": 4, "spec_num_correct_drafts": 5, "spec_num_proposed_drafts": 8}
    details["spec_correct_drafts_histogram"] = [1, 1, 2]
    rows = [
        {"meta_info": details},
        {"response": {"sglext": {"spec_tokens_details": details}}},
        {"id": 3},
    ]
    each = tracing.engine_counters(json_lines(tmp_path / "x.jsonl", rows))
    assert (each.acceptance_length, each.acceptance_rate, each.survival) == (
        2.25,
        0.625,
        [0.75, 0.5],
    )
    assert each.notes == ["Entries with no counters are left out: 1 of 3."]


def test_llama_cpp_counts_a_restored_step_once_among_other_requests(tmp_path):
    lines = [
        "slot update: id  0 | task 1 | accepted  1/ 3 draft tokens (restore checkpoint)",
        "slot update: id  1 | task 2 | accepted  3/ 3 draft tokens",
        "slot update: id  1 | task 2 | accepted 3/3 draft tokens, new n_tokens = 9",
        "slot update: id  0 | task 1 | accepted  2/ 2 draft tokens",
        "slot update: id  0 | task 1 | accepted  0/ 3 draft tokens",
    ]
    summary = read(tmp_path, lines)
    assert (summary.steps, summary.drafted, summary.accepted, summary.readings) == (3, 9, 4, 2)


@pytest.mark.parametrize("ending", ["log", "prom", "jsonl"])
@pytest.mark.parametrize(
    ("name", "steps", "in_responses", "drafted", "accepted"),
    [("sound", 188, 191, 1292, 517), ("faulty", 200, 203, 1358, 505)],
)
def test_llama_cpps_real_output(name, steps, in_responses, drafted, accepted, ending, engines, cli):
    shown = cli("show", engines / f"llama-{name}.{ending}", "--json")
    steps = in_responses if ending == "jsonl" else steps
    assert (shown["steps"], shown["drafted"], shown["accepted"]) == (steps, drafted, accepted)
    assert shown["acceptance_length"] == pytest.approx(1 + accepted / steps)
    assert shown["acceptance_rate"] == pytest.approx(accepted / drafted)
    if (name, ending) == ("sound", "log"):
        assert shown["survival"] == tracing.engine_counters(engines / "llama-sound.prom").survival


def test_the_doctor_claims_no_more_than_counters_hold(cli, tmp_path):
    good, bad = VLLM[0], vllm_line(20, "1.10", 1, 30, "0.100, 0.000, 0.000")
    for lines, warned in (
        ([good], []),
        ([bad] * 3, ["low-acceptance"]),
        ([good] * 5 + [bad] * 4, ["acceptance-drop"]),
    ):
        read(tmp_path, lines)
        findings = tracing.doctor(tmp_path / "server.log")
        assert findings.query("severity == 'warning'").code.tolist() == warned
        printed = cli("doctor", tmp_path / "server.log")
        assert "counters-only" in printed and "No warnings" not in printed


def test_files_are_not_pooled_and_one_without_counters_is_refused(cli, tmp_path):
    read(tmp_path, VLLM)
    log = tmp_path / "server.log"
    assert [file["steps"] for file in cli("show", log, log, "--json")["files"]] == [100, 100]
    assert "Over time" in cli("show", log) and "20.0%" in cli("show", log)
    assert "apart from traces" in cli("show", log, "example-code", status=2)
    assert "replay --prompts" in cli("show", INPUTS / "request-response.jsonl", status=2)


def test_traces_have_the_rate_that_engines_print():
    summary = tracing.summarize(builders.trace(builders.lengths([7, 0, 2, 5])))
    assert (summary.acceptance_length, summary.acceptance_rate) == (4.5, 0.5)


@given(st.lists(VALUES))
def test_json_without_counters_has_none(rows):
    responses = Responses()
    for row in rows:
        responses.add(row)
    assert responses.finish() is None
