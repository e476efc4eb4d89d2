"""Comparing servers' files, and estimating fewer drafts from them."""

import pytest

import tracing
from tests.conftest import INPUTS
from tests.counters.timed_files import (
    DRAFTING,
    PLAIN,
    VLLM_START,
    bench_json,
    bench_text,
    vllm_drafts,
    vllm_dump,
    vllm_line,
    vllm_log,
    with_and_without,
    written,
)
from tracing.bundled.assets import asset

SURVIVAL = (0.8, 0.5, 0.2)
TRACE = asset("examples") / "arithmetic.json.gz"
pytestmark = pytest.mark.filterwarnings("ignore:The file counts only the steps that drafted")


@pytest.fixture
def compared(tmp_path):
    return lambda first, second: tracing.compare(*written(tmp_path, a=first, b=second))


def test_the_verdict_names_the_loads_whichever_file_comes_first(compared):
    plain = vllm_log(PLAIN, noise=0)
    drafting = vllm_log(DRAFTING, SURVIVAL, noise=0)
    sentence = (
        "Which is faster depends on the load. {1} drafts, and {0} shows no drafts. {1} is 150% "
        "faster at 1 request at once, 50% faster at 4, and 25% slower at 32."
    )
    assert compared(plain, drafting).verdict == sentence.format("A", "B")
    assert compared(drafting, plain).verdict == sentence.format("B", "A")


def test_many_loads_share_their_clauses(compared):
    plain = vllm_log({load: 100 * load for load in range(1, 7)}, noise=0)
    drafting = vllm_log({1: 200, 2: 300, 3: 360, 4: 400, 5: 400, 6: 420}, SURVIVAL, noise=0)
    assert compared(plain, drafting).verdict.endswith(
        "is 20% to 100% faster at 1, 2 and 3 requests at once, not clearly faster or slower at 4, "
        "and 20% to 30% slower at 5 and 6."
    )


@pytest.mark.parametrize(
    ("speeds", "kind"),
    [({1: 150}, "net win"), ({4: 300}, "net loss"), ({1: 103, 4: 370}, "no clear difference")],
)
def test_only_a_clear_change_is_a_win_or_a_loss(compared, speeds, kind):
    (pair,) = compared(vllm_log(PLAIN), vllm_log(speeds, SURVIVAL, seed=1)).pairs
    assert pair.verdict.kind == kind
    assert [change.running for change in pair.speeds] == list(speeds)


def test_noise_alone_is_seldom_called_a_change(compared):
    def noisy(seed):
        return vllm_log({4: 400}, seed=seed, noise=0.2)

    kinds = [compared(noisy(seed), noisy(-seed - 99)).pairs[0].verdict.kind for seed in range(60)]
    assert kinds.count("no clear difference") >= 57


def test_a_busier_server_is_not_a_faster_one(compared):
    """The drafting server's mean speed is the higher, but it is slower at each load."""
    plain = vllm_log({1: 100}, intervals=50) + vllm_log({32: 2400})
    drafting = vllm_log({1: 80}, SURVIVAL) + vllm_log({32: 1800}, SURVIVAL, intervals=50)
    assert compared(plain, drafting).pairs[0].verdict.kind == "net loss"


@pytest.mark.parametrize(
    ("first", "second", "reason"),
    [
        (vllm_log({1: 100}), vllm_log({8: 900}, SURVIVAL), "never ran at the same load"),
        (vllm_log({17: 100}), vllm_log({20: 900}, SURVIVAL), "never ran at the same load"),
        (vllm_log(PLAIN), vllm_drafts(900, SURVIVAL), "B holds no speeds"),
        (vllm_log(PLAIN), vllm_log(DRAFTING, SURVIVAL, intervals=2), "fewer than 3 measurements"),
        (vllm_log(PLAIN), 3 * vllm_line(0, 0), "B gives no speed"),
        (vllm_log(PLAIN), bench_text(300, 4), "measure different things"),
        (vllm_log(PLAIN), vllm_dump(0, 100, 100, 2), "measure different things"),
        (5 * vllm_line(500, 8, 100), 5 * vllm_line(300, 8, 3000), "differ in length"),
        (bench_json(300, 4), bench_json(500, 4, answer=2000), "differ in length"),
        (bench_text(300, 4), (INPUTS / "bench-serve.txt").read_text(), "B does not show a steady"),
        (vllm_log(PLAIN), 2 * (VLLM_START.format("m") + vllm_log(PLAIN)), "2 servers or restarts"),
    ],
    ids=range(11),
)
def test_files_that_cannot_tell_say_why(compared, first, second, reason):
    (pair,) = compared(first, second).pairs
    assert pair.verdict.kind == "cannot tell"
    assert reason in pair.verdict.text


def test_another_model_is_not_a_win_for_drafting(compared):
    large = VLLM_START.format("org/large") + vllm_log({1: 50})
    small = VLLM_START.format("org/small") + vllm_log({1: 200}, SURVIVAL)
    (pair,) = compared(large, small).pairs
    assert pair.verdict.kind == "faster"
    assert "different engines or models" in pair.verdict.text


def test_paced_benchmarks_are_judged_by_a_requests_own_speed(compared):
    (pair,) = compared(bench_text(400, rate=2), bench_text(400, rate=2, tpot=5, length=3)).pairs
    assert pair.verdict.kind == "net win"
    assert "100% faster at 2 requests a second" in pair.verdict.text


def test_a_sweep_may_have_a_file_for_each_load(tmp_path):
    paths = written(
        tmp_path,
        a=bench_text(100, 1),
        b=bench_text(2000, 32),
        c=bench_text(200, 1, length=3),
        d=bench_text(1500, 32, length=3),
    )
    verdicts = tracing.scoreboard(*paths)["verdicts"]
    assert verdicts[["against", "letter", "kind"]].values.tolist() == [
        ["A", "C", "net win"],
        ["B", "D", "net loss"],
    ]


def test_the_gate_holds_acceptance_and_speed(cli, tmp_path):
    before, worse, slower, silent = written(
        tmp_path,
        before=vllm_log(DRAFTING, SURVIVAL),
        worse=vllm_log(DRAFTING, (0.6, 0.3, 0.1), seed=1),
        slower=vllm_log(DRAFTING | {4: 400}, SURVIVAL, seed=1),
        silent=vllm_log({2: 100}),
    )
    cli("compare", before, worse, "--fail-on-drop", 10, status=1)
    assert "acceptance length is 20.0% below" in cli.notices
    cli("compare", before, worse, "--fail-on-drop", 25)
    cli("compare", before, slower, "--fail-on-drop", 10, "--json", status=1)
    assert "speed (requests: 4)" in cli.notices
    cli("compare", slower, before, "--fail-on-drop", 0)
    assert "nothing to test: B" in cli("compare", before, silent, "--fail-on-drop", 5, status=2)


def test_what_counters_cannot_do_is_refused_by_its_true_cause(cli, tmp_path):
    plain, drafting = with_and_without(tmp_path)
    refusals = {
        "cannot be taken together": ("compare", drafting, TRACE),
        "from 2 to 26": ("compare", drafting),
        "absent.log": ("compare", drafting, tmp_path / "absent.log"),
        "workload.jsonl": ("compare", drafting, INPUTS / "workload.jsonl"),
        "only for traces": ("compare", plain, drafting, "--save-hard", tmp_path / "hard.jsonl"),
        "counts no drafts": ("whatif", plain),
        "takes one file": ("whatif", plain, drafting),
        "hold no text": ("whatif", drafting, "--exact"),
        "name no models": ("whatif", drafting, "--drafter", "demo-dspark"),
        "return_spec_tokens_details": ("whatif", INPUTS / "sglang-dp.log"),
        "LLAMA_TRACE=1": ("whatif", INPUTS / "llama-ngram.log"),
    }
    for cause, words in refusals.items():
        assert cause in cli(*words, status=2)


def test_fewer_drafts_are_the_counted_steps_cut_short(cli, tmp_path):
    (path,) = written(tmp_path, server=vllm_drafts(2500, SURVIVAL))
    shown = cli("whatif", path, "--costs", "1=10,4=25,draft=1", "--json")
    columns = {key: [row[key] for row in shown["blocks"]] for key in shown["blocks"][0]}
    assert columns["acceptance_length"] == pytest.approx([1.8, 2.3, 2.5])
    assert columns["estimate"] == [True, True, False]
    assert columns["tokens_per_second"] == pytest.approx([1800 / 16, 2300 / 21, 2500 / 26])
    assert columns["speed_up"] == pytest.approx([18 / 16, 23 / 21, 25 / 26])
    assert "fastest with 1 draft. That gives an estimated 1.12×" in shown["advice"]


@pytest.mark.parametrize(
    ("costs", "advice"),
    [
        ("1=10,4=11,draft=1", "not be clearly faster. With the 3 drafts"),
        ("1=10,4=40,draft=9", "gains nothing from drafting"),
        ("1=10,2=11,draft=1", "1 token and 4 tokens"),
    ],
)
def test_the_advice_follows_the_costs(cli, tmp_path, costs, advice):
    (path,) = written(tmp_path, server=vllm_drafts(2500, SURVIVAL))
    assert advice in cli("whatif", path, "--costs", costs, "--json")["advice"]


def test_a_presets_costs_are_called_assumed(cli, tmp_path):
    (path,) = written(tmp_path, server=vllm_drafts(2500, SURVIVAL))
    shown = cli("whatif", path, "--costs", "gpu-idle", "--json")
    assert shown["advice"].startswith("At the assumed costs of a 27B model on an idle GPU, ")
    assert any("assumed, not measured" in warning for warning in shown["warnings"])
