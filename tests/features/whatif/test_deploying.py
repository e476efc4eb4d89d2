"""What to deploy, and the segments under each policy, mostly on the lattices that ship."""

import functools
import re
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tracing
from tracing.bundled.gallery import example
from tracing.features.whatif import Costs, draft_and_tally, exact_if_drafted, lattices
from tracing.features.whatif.engine_settings import SERVERS, settings_by_engine
from tracing.features.whatif.exact import exact_whatif, usual_for
from tracing.features.whatif.policies import larger_block, parse_policy
from tracing.features.whatif.policy_report import policy_table, server_settings, usual_rows
from tracing.features.whatif.result import policy_figures
from tracing.runs.library import resolved
from tracing.runs.tables.trace_set import open_set

pytestmark = pytest.mark.filterwarnings("ignore::tracing.SetWarning")
SERVABLE = r"chain|(verify|block):\d+|ngram-(padded|earliest)(:\d+)?"
SETS = [("arithmetic",), ("dspark",), ("prose",), ("sampling",), ("code", "prose", "arithmetic")]


@functools.cache
def tallied(names):
    traces = open_set([example(name) for name in names])
    drafting = draft_and_tally(traces, lambda runs, own: usual_for(traces, runs[0], own), {})
    return traces, drafting.tallies


def figures(*names, costs=None):
    return policy_figures(*tallied(names), costs, own_drafter=True)


times = st.floats(0.1, 1000)
any_costs = st.builds(
    Costs,
    st.fixed_dictionaries({1: times, 8: times}, optional={3: times, 64: times}).map(
        lambda verify: dict(sorted(verify.items()))
    ),
    st.none() | times,
    st.sampled_from([0, 0.05, 0.5]),
)


@settings(max_examples=150)
@given(st.sampled_from(SETS), any_costs)
def test_at_any_costs_the_advice_agrees_with_its_table(names, costs):
    exact = figures(*names, costs=costs)
    advice = exact.advice
    rows = {row.policy: row for row in exact.policies if row.speed_up}
    speeds = {name: row.speed_up for name, row in rows.items()} | {"plain decoding": 1}
    fastest = max(1, *(speeds[name] for name in rows if re.fullmatch(SERVABLE, name)))
    assert speeds[advice.best] == pytest.approx(fastest)
    assert advice.best in advice.text and advice.settings.keys() & {"vLLM", "SGLang", "llama.cpp"}
    assert ("unconfirmed" in advice.text) == (not advice.confirmed)
    assert all(speeds[choice.policy] >= 1 - 1e-9 for choice in advice.servers)
    if speeds["chain"] < 1 - 1e-9:
        assert "keep" not in advice.text.lower() and speeds[advice.policy] >= 1 - 1e-9
    elif advice.policy in rows:
        assert rows[advice.policy].speed_low > 0
    del speeds["oracle"]
    if max(speeds.values()) > 1.01 * fastest:
        assert speeds[advice.unavailable] == pytest.approx(max(speeds.values()))
        assert advice.text.index(advice.best) < advice.text.index(advice.unavailable + " (")
    shown = [row[0] for row in policy_table(exact, usual_rows(exact))["rows"]]
    assert {advice.best, advice.unavailable} - {"plain decoding", None} <= set(shown)
    assert len(set(shown) - {"recorded"}) == 8


def test_a_drafter_that_does_not_pay_is_not_kept_however_little_the_text(cli):
    words = ["whatif", "example-arithmetic", "--costs", "1=10,8=80,64=640,draft=20"]
    advice = cli(*words, "--json")["recommendation"]
    assert (advice["policy"], advice["confirmed"]) == ("plain decoding", False)
    printed = cli(*words)
    assert "only 0.38× the speed of plain decoding" in printed and "without a drafter" in printed


def test_with_little_text_the_fastest_is_named_but_programs_are_not_told_to_change():
    advice = figures("arithmetic", costs=Costs.parse("1=30,6=30,8=60,draft=1")).advice
    assert (advice.policy, advice.best, advice.confirmed) == (None, "block:6", False)
    assert "too little text" in advice.text
    assert advice.settings["llama.cpp"] == "--spec-draft-n-max 5"


def test_without_costs_the_fewest_steps_are_named_and_nothing_is_recommended(cli):
    shown = cli("whatif", "example-code", "--exact", "--json")
    steps = {row["policy"]: row["steps"] for row in shown["policies"]}
    advice = shown["fewest_steps"]
    assert shown["recommendation"] is None and "speed needs" in advice["text"]
    assert steps[advice["best"]] == min(steps[x] for x in steps if re.fullmatch(SERVABLE, x))
    assert advice["unavailable"] == "tree:31"


def test_the_printed_table_is_short_and_json_has_every_row(cli):
    printed = cli("whatif", "example-code", "--exact")
    assert "8 of the 20 policies" in printed and "A block of 3" in printed
    assert "recorded" not in printed and "click" not in printed.lower()
    assert cli("whatif", "example-code", "--exact", "--json")["recorded"]["steps"] == 46
    assert figures("sampling").differing_record().steps == 70


def test_a_larger_block_is_tried_only_where_many_steps_accept_everything():
    assert figures("arithmetic").larger_block == "block:12"
    assert figures("dspark").larger_block == "block:11"
    assert figures("prose").larger_block is None and "larger" not in figures("prose").advice.text


def test_no_model_is_loaded_for_a_larger_block_alone(monkeypatch):
    find = lattices.find

    def find_the_usual(key, file):
        kept = find(key, file)
        return kept if kept and kept.slots <= 7 else None

    monkeypatch.setattr(lattices, "find", find_the_usual)
    frames = tracing.whatif("example-arithmetic", exact=True)
    assert "block:12" not in set(frames["policies"].policy)
    assert "15% of the run's steps accept the whole block" in frames["fewest_steps"].text[0]


def run_of(name, **changes):
    return example(name).run.model_copy(update=changes)


DRAFT_MODEL = {"method": "draft_model", "drafter_settings": {}}


@pytest.mark.parametrize(
    ("run", "spec", "sglang", "llama_cpp"),
    [
        (run_of("code"), "block:4", "DFLASH --speculative-dflash-block-size 4", "n-max 3"),
        (run_of("code"), "block:12", "DFLASH --speculative-dflash-block-size 12", None),
        (run_of("code", slots=3), "block:8", "--speculative-dflash-block-size 8", "n-max 7"),
        (run_of("code"), "verify:3", None, None),
        (run_of("dspark"), "block:3", "DSPARK --speculative-dspark-block-size 3", "n-max 3"),
        (run_of("dspark"), "block:8", "--speculative-dspark-block-size 8", None),
        (run_of("code", **DRAFT_MODEL), "block:12", "--speculative-num-draft-tokens 12", "max 11"),
        (run_of("code"), "cutoff:0.1", None, None),
    ],
)
def test_each_method_has_its_own_flags(run, spec, sglang, llama_cpp):
    settings = settings_by_engine(parse_policy(spec), run)
    for engine, ending in (("SGLang", sglang), ("llama.cpp", llama_cpp)):
        assert settings[engine].endswith(ending) if ending else engine not in settings


def test_vllm_is_told_to_sample_its_drafts_if_the_run_did():
    chain = parse_policy("chain")
    assert '"probabilistic"' in settings_by_engine(chain, run_of("sampling"))["vLLM"]
    assert "probabilistic" not in settings_by_engine(chain, run_of("code"))["vLLM"]


def test_the_older_vllm_is_not_offered_a_checkpoint_that_it_cannot_read():
    run = run_of("code", drafter_settings={"layout": "speculators"})
    versions = [server.version for server in SERVERS if server.setting(parse_policy("chain"), run)]
    assert "0.35" in versions and "0.28" not in versions


def test_a_run_with_a_small_block_tries_the_trained_one():
    assert larger_block(run_of("code", slots=3)).spec == "block:8"


def test_asking_for_lookup_also_tries_it_as_vllm_runs_it():
    frames = tracing.whatif("example-code", policies="ngram:5", costs="1=10,8=10,draft=100")
    assert frames["policies"].policy.tolist() == ["ngram:5"]
    by_version = {server["version"]: server for server in frames["recommendation"].servers[0]}
    assert by_version["0.35"]["policy"] == "ngram-padded:5"
    assert by_version["0.28"]["policy"] == "ngram-earliest:5"
    assert by_version["1.0.1"]["policy"] == "plain decoding"
    assert "NGRAM" in by_version["1.0.1"]["note"]


def test_a_run_that_looks_up_keeps_its_lengths_of_match_and_its_cost(pair):
    options = {"drafter": "ngram", "overrides": {"min_ngram": 2, "max_ngram": 4}}
    trace = tracing.record("abab abab", **pair | options | {"max_new_tokens": 30})
    frames = tracing.whatif(trace, exact=True)
    (servers,) = frames["fewest_steps"].servers
    assert [server["engine"] for server in servers] == ["vLLM", "vLLM"]
    assert '"prompt_lookup_min": 2, "prompt_lookup_max": 4' in servers[0]["setting"]
    rows = tracing.whatif(trace, costs="1=10,64=10,draft=10")["policies"]
    assert rows.speed_up.tolist() == pytest.approx((rows.acceptance_length / 2).tolist())


def tagged(*names):
    traces = [example(name).model_copy(deep=True) for name in names]
    for trace, kind in zip(traces, ("sums", "words", "words"), strict=True):
        trace.prompt.tags = {"kind": kind}
    return traces


def by_segment(frame):
    columns = ["steps", "share_of_steps", "acceptance_length"]
    return {row["value"]: [row[name] for name in columns] for row in frame.to_dict("records")}


def test_the_baselines_segments_are_those_of_the_summary_and_of_quick_whatif():
    traces = tagged("arithmetic", "code", "prose")
    summary = {
        segment.value: pytest.approx(
            [segment.steps, segment.share_of_steps, segment.acceptance_length]
        )
        for segment in tracing.summarize(traces).segments
    }
    assert {"sums", "words", "code", "other text"} == summary.keys()
    exact = tracing.whatif(traces, exact=True)["segments"]
    assert by_segment(exact[exact.policy == "chain"]) == summary
    quick = tracing.whatif(traces)["segments"]
    assert by_segment(quick) == summary
    alone = tracing.whatif(traces[0])["variants"].set_index("variant")["acceptance length"]
    assert quick.set_index("value").oracle["sums"] == pytest.approx(alone["oracle"])


def test_another_policys_segments_are_those_of_its_real_run(pair):
    options = pair | {"max_new_tokens": 30}
    prompts = {"abab": "a", "one two": "a", "three": "b"}

    def run(**changes):
        traces = [tracing.record(prompt, **options | changes) for prompt in prompts]
        for trace, kind in zip(traces, prompts.values(), strict=True):
            trace.prompt.tags = {"kind": kind}
        return traces

    simulated = tracing.whatif(run(), policies="ngram:3")["segments"].query("policy == 'ngram:3'")
    real = tracing.summarize(run(drafter="ngram", block_size=4)).segments
    assert simulated.steps.tolist() == [segment.steps for segment in real]
    assert simulated.tokens.tolist() == [segment.tokens for segment in real]
    assert max(segment.acceptance_length for segment in real) > 1


@pytest.mark.parametrize("name", ["code", "sampling"])
def test_the_parts_share_out_each_policys_steps_and_tokens(name):
    exact = figures(name)
    steps = Counter()
    tokens = Counter()
    for row in exact.segments:
        steps[row.policy] += row.steps
        tokens[row.policy] += row.tokens
    for row in exact.policies:
        assert steps[row.policy] == pytest.approx(row.steps)
        assert tokens[row.policy] == pytest.approx(len(example(name).output.token_ids) - 1)


def test_the_quick_estimate_is_named_for_what_it_is(cli):
    printed = cli("whatif", "example-japanese")
    assert "(verify:N), estimated" in printed and "These are quick estimates" in printed
    assert "shorter block" not in printed and "click" not in printed.lower()


def test_printed_estimates_give_way_to_exact_figures_but_json_keeps_its_keys(cli):
    assert cli("whatif", "example-code") == cli("whatif", "example-code", "--exact")
    assert "variants" in cli("whatif", "example-code", "--json")


def test_estimates_give_way_only_to_what_has_been_drafted(pair, cli, tmp_path):
    path = tmp_path / "trace.json"
    tracing.record("abab", **pair).save(path)
    assert "These are quick estimates" in cli("whatif", path)
    cli("whatif", path, "--policy", "tree:3")  # this drafts the run's own block size alone
    tracing.free_models()
    printed = cli("whatif", path)
    assert "steps" in printed.splitlines()[0] and "estimate" not in printed.lower()
    assert "verify:" in printed and "block:" not in printed.partition("so also try")[0]


def test_a_set_of_drafters_that_share_no_policies_still_gets_estimates():
    lookup = example("code").model_copy(update={"run": run_of("code", method="ngram")})
    assert exact_if_drafted(open_set([example("prose"), lookup])) is None


def test_the_advice_begins_with_what_to_do_and_its_setting_comes_first():
    exact = figures("prose", costs=Costs.parse("1=12,8=14,32=21,draft=2"))
    assert (exact.advice.policy, exact.advice.best) == ("verify:5", "block:6")
    headline, _, faster, unavailable = exact.advice.text.splitlines()
    assert headline == "Switch to verify:5 (only 5 drafts of the 7): about 4% faster."
    assert faster.startswith("The fastest may be block:6") and "unconfirmed" in faster
    assert "tree:7" in unavailable
    assert server_settings(exact).startswith("vLLM: verify:5 (5 drafts)\n")


def test_after_advice_to_keep_a_policy_another_ones_setting_is_not_given_as_the_advised():
    workload = open_set(resolved("example-workload-dflash2"))
    exact = exact_whatif(workload, [], Costs.parse("gpu-idle"), measure=False, changes={})
    assert (exact.advice.policy, exact.advice.best) == (None, "block:6")
    advised, caveat, first_server, *_ = server_settings(exact).splitlines()
    assert advised == "No change from chain is advised."
    assert "unconfirmed" in caveat
    assert "block:6" in first_server
    untimed = exact_whatif(workload, [], None, measure=False, changes={})
    assert server_settings(untimed).startswith("vLLM 0.35 and vLLM 0.28: chain")


@pytest.mark.parametrize("mistake", [("--policy", "nonsense"), ("--costs", "nonsense")])
def test_the_command_refuses_a_mistyped_policy_or_cost_before_it_reads_traces(
    mistake, cli, monkeypatch
):
    monkeypatch.setattr("tracing.cli.console.read_set", lambda *_: pytest.fail("They were read."))
    assert "nonsense" in cli("whatif", "example-arithmetic", *mistake, status=2)
