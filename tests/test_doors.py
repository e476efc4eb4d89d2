"""Python, the command line and the page give the same figures, warnings and refusals."""

import base64
import shutil
import warnings
from contextlib import contextmanager
from dataclasses import asdict

import pytest

import tracing
from tests import builders
from tests.conftest import INPUTS, json_lines, words_for
from tests.counters import timed_files
from tests.page import Refused
from tests.users_methods import MethodFile
from tracing.bundled.assets import asset
from tracing.engines.pytorch import TransformersEngine
from tracing.features.selftest import checks
from tracing.request.own_method import with_own_method

EXAMPLES = asset("examples")


@contextmanager
def python_warnings():
    """Collects what Python's door warns of, as texts."""
    texts = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield texts
    ours = (tracing.SetWarning, tracing.RequestWarning)
    texts += [str(warning.message) for warning in caught if warning.category in ours]


def printed_warnings(cli):
    lines = cli.notices.splitlines()
    return [line.partition(": ")[2] for line in lines if line.startswith(("Warning:", "Notice:"))]


def block(blocks, **wanted):
    return next(block for block in blocks if wanted.items() <= block.items())


def steps_of(run):
    """The anchors and accept points of some traces, or of the saved run with this id."""
    saved = tracing.list_runs().set_index("id")
    folder = saved.path[run] if isinstance(run, str) else run
    return tracing.steps(folder)[["trace", "step", "position", "accepted"]].values.tolist()


def folder_of(folder, *examples):
    folder.mkdir()
    for number, name in enumerate(examples):
        shutil.copy(EXAMPLES / f"{name}.json.gz", folder / f"{number}.json.gz")
    return folder


@pytest.fixture
def mixed(tmp_path):
    """A set that draws a warning, since it pools two drafters."""
    return folder_of(tmp_path / "mixed", "arithmetic", "dspark")


@pytest.fixture
def recorded(pair, tmp_path):
    return tracing.record("abcabc", **pair).save(tmp_path / "recorded.json")


@pytest.fixture
def interrupt_second_answer(monkeypatch):
    """Ctrl-C, after two steps of every second answer."""
    run = TransformersEngine.run
    answers = []

    def interrupted(*arguments):
        answers.append(None)
        for number, advance in enumerate(run(*arguments)):
            if len(answers) % 2 == 0 and number == 3:
                raise KeyboardInterrupt
            yield advance

    monkeypatch.setattr(TransformersEngine, "run", interrupted)


def test_record(pair, flags, cli, page, tmp_path):
    prompt = "<|im_start|>twice"
    with python_warnings() as warned:
        trace = tracing.record(prompt, **pair)
    cli("trace", *flags, "--prompt", prompt, "--out", tmp_path / "cli.json")
    run = page.job("run", text=prompt, earlier=[], settings=page.settings)["address"]["run"]
    assert steps_of(trace) == steps_of(tmp_path / "cli.json") == steps_of(run)
    assert len(warned) == 1
    assert warned == printed_warnings(cli) == page.call("trace", scope=run)["head"]["notices"]


@pytest.mark.parametrize("name", ["repeat", "Mixed"])
def test_a_users_method(name, pair, cli, page_with, tmp_path):
    options = pair | {"drafter": MethodFile(tmp_path, pair["drafter"])[name]}
    named = {"drafter": options["drafter"]}
    page = page_with(with_own_method(options))
    trace = tracing.record("abcabc", **options)
    saved = tmp_path / "cli.json"
    cli("trace", *words_for(options), "--prompt", "abcabc", "--out", saved)
    run = page.job("run", text="abcabc", earlier=[], settings=page.settings)["address"]["run"]
    assert steps_of(trace) == steps_of(saved) == steps_of(run)

    in_python = tracing.whatif(trace, exact=True, **named)["policies"]
    printed = cli("whatif", saved, "--exact", *words_for(named), "--json")["policies"]
    page.job("draft_everywhere", scope=run, more="all", settings=page.settings)
    rows = page.call("exact", scope=run, more="all")["figures"]["table"]["rows"]
    assert (
        dict(zip(in_python.policy, in_python.steps, strict=True))
        == {row["policy"]: row["steps"] for row in printed}
        == {row[0]: row[2] for row in rows}
    )


def test_an_empty_prompt_is_refused_before_any_model_loads(cli, page_with, tmp_path):
    absent = {"target": "./no-such-target"}
    page = page_with(absent)
    with pytest.raises(tracing.UserError, match="The prompt is empty") as in_python:
        tracing.record(" ", **absent)
    printed = cli("trace", *words_for(absent), "--prompt", " ", "--out", tmp_path / "x", status=2)
    with pytest.raises(Refused) as running:
        page.job("run", text=" ", earlier=[], settings=page.settings)
    with pytest.raises(Refused) as replaying:
        page.job("replay_log", prompt=" ", answer="An answer", settings=page.settings)
    assert str(in_python.value) == printed.strip() == str(running.value) == str(replaying.value)


def test_record_a_set(pair, flags, cli, page, prompts, tmp_path):
    tracing.record_many(prompts, tmp_path / "python", **pair)
    cli("trace", *flags, "--prompts", prompts, "--out", tmp_path / "cli")
    run = page.run_file(prompts)
    assert steps_of(tmp_path / "python") == steps_of(tmp_path / "cli") == steps_of(run)


def test_a_prompt_that_is_too_long_is_named_and_refused(pair, flags, cli, page, tmp_path):
    prompts = tmp_path / "prompts.txt"
    prompts.write_text("short\n" + "long " * 4000)
    with python_warnings() as warned, pytest.raises(tracing.UserError) as in_python:
        tracing.record_many(prompts, tmp_path / "python", **pair)
    printed = cli("trace", *flags, "--prompts", prompts, "--out", tmp_path / "cli", status=2)
    with pytest.raises(Refused) as in_the_page:
        page.run_file(prompts)
    (left_out,) = warned
    assert printed_warnings(cli) == warned
    assert left_out in str(in_the_page.value)
    refusal = f"{left_out} The rest are saved. To accept that, use"
    assert str(in_python.value) == f"{refusal} `skip_long=True`."
    assert printed.endswith(f"{refusal} --skip-long.\n")


def test_an_interrupted_set_is_no_success(
    pair, flags, cli, page, prompts, tmp_path, interrupt_second_answer
):
    with pytest.raises(KeyboardInterrupt):
        tracing.record_many(prompts, tmp_path / "python", **pair)
    cli("trace", *flags, "--prompts", prompts, "--out", tmp_path / "cli", status=130)
    with pytest.raises(Refused, match="It was stopped"):
        page.run_file(prompts)
    for folder in (tmp_path / "python", tmp_path / "cli", *tracing.list_runs().path):
        assert [tracing.load(f"{folder}/000{n}.json").status for n in (0, 1)] == [
            "complete",
            "cancelled",
        ]


def test_an_interrupted_answer_is_no_success(pair, interrupt_second_answer):
    tracing.record("one", **pair)
    with pytest.warns(tracing.RequestWarning, match="interrupted"):
        assert tracing.record("two", **pair).status == "cancelled"


def test_an_interrupted_selftest_blames_no_check(pair, interrupt_second_answer):
    from tracing.engines.model_cache import MODELS
    from tracing.request.options import resolve

    tracing.record("one", **pair)
    with MODELS.pytorch(resolve(pair)) as engine, pytest.raises(KeyboardInterrupt):
        checks.tracing(engine, [1, 2, 3])


def test_a_run_that_fails_keeps_its_steps(pair, flags, cli, page, prompts, tmp_path, monkeypatch):
    run = TransformersEngine.run

    def failing(*arguments):
        for number, advance in enumerate(run(*arguments)):
            if number == 3:
                raise ValueError("a kernel broke")
            yield advance

    monkeypatch.setattr(TransformersEngine, "run", failing)
    with pytest.raises(tracing.RunFailed, match="a kernel broke") as in_python:
        tracing.record_many(prompts, tmp_path / "python", **pair)
    printed = cli("trace", *flags, "--prompts", prompts, "--out", tmp_path / "cli", status=2)
    with pytest.raises(Refused) as in_the_page:
        page.run_file(prompts)
    assert in_python.value.message == printed.strip() == str(in_the_page.value)
    assert list(tracing.list_runs(tmp_path).traces) == [1, 1]


def test_replay_a_log(agent, cli, page_with, tmp_path):
    log = INPUTS / "sharegpt.json"
    page = page_with(agent)
    with python_warnings() as warned:
        tracing.replay_many(log, tmp_path / "python", **agent)
    cli("replay", *words_for(agent), "--prompts", log, "--out", tmp_path / "cli")
    run = page.run_file(log, "replay_file")
    assert steps_of(tmp_path / "python") == steps_of(tmp_path / "cli") == steps_of(run)
    assert warned == printed_warnings(cli)


def test_replay_a_sampled_trace(pair, cli, page, tmp_path):
    source = tracing.record("abc", temperature=0.8, **pair).save(tmp_path / "sampled.json")
    with python_warnings() as warned:
        replay = tracing.replay(source, selector=False)
    cli("replay", source, "--no-selector", "--out", tmp_path / "cli.json")
    job = page.job("replay", scope=page.open(source), settings=page.settings | {"selector": False})
    in_the_page = steps_of(job["address"]["b"])
    assert steps_of(replay) == steps_of(tmp_path / "cli.json") == in_the_page
    (notice,) = warned
    assert notice in printed_warnings(cli)
    assert notice in job["text"]


@pytest.mark.parametrize("change", [{"temperature": 0.5}, {"system": "Be brief."}])
def test_a_replay_refuses_a_change_to_the_text(change, recorded, pair, cli, tmp_path):
    (name,) = change
    with pytest.raises(tracing.UserError, match=f"so `{name}` would change nothing"):
        tracing.replay(recorded, **change)
    printed = cli("replay", recorded, *words_for(change), "--out", tmp_path / "x.json", status=2)
    assert f"so --{name} would change nothing" in printed
    assert tracing.replay(recorded, temperature=0, **pair).kind == "replay"


@pytest.mark.parametrize("kept", [("code", "prose"), ("prose", "arithmetic")])
def test_compare_pairs_by_prompt(kept, cli, page, tmp_path):
    a = folder_of(tmp_path / "a", "arithmetic", "code", "prose")
    b = folder_of(tmp_path / "b", *kept)
    with python_warnings() as warned:
        comparison = tracing.compare(a, b)
    printed = cli("compare", a, b, "--json")
    scopes = [page.open(*sorted(folder.iterdir())) for folder in (a, b)]
    blocks = page.call("compare", scopes=scopes)
    assert comparison.paired
    assert comparison.difference == printed["difference"] == 0
    assert printed["scoreboard"]["runs"][1]["difference"] == 0
    assert block(blocks, title="Runs")["rows"][1][-1].startswith("+0.00")
    assert warned == [
        "Only the prompts that every run answers are compared, which leaves out 1 trace of A."
    ]
    assert warned == comparison.warnings == printed["warnings"] == printed_warnings(cli)
    assert warned == block(blocks, type="cautions")["lines"]


def test_a_repeated_prompt_pairs_with_its_own_answer():
    answers = [builders.trace(builders.lengths([n] * 4), seed=n) for n in (1, 3, 5)]
    with pytest.warns(tracing.SetWarning, match="1 trace of A"):
        assert tracing.compare(answers, [answers[2], answers[1]]).difference == 0


def test_a_divergence_names_its_trace_in_the_first_run():
    first, second = (builders.trace(builders.lengths([1]), prompt=(n,)) for n in (3, 4))
    first.prompt.text = "another prompt"
    other = second.model_copy(deep=True)
    other.steps[0].path[5] = 2
    with pytest.warns(tracing.SetWarning):
        (divergence,) = tracing.compare([first, second], other).divergences
    assert (divergence.trace, divergence.slot) == (1, 5)


def test_show(mixed, cli, page):
    with python_warnings() as warned:
        summary = tracing.summarize(mixed)
    printed = cli("show", mixed, "--json")
    blocks = page.call("whole_set", scope=page.open(*sorted(mixed.iterdir())))["summary"]
    assert printed["acceptance_length"] == summary.acceptance_length
    assert f"{summary.acceptance_length:.2f}" in str(blocks)
    assert len(warned) == 1
    assert warned == printed["warnings"] == block(blocks, type="cautions")["lines"]


def test_doctor(cli, page):
    findings = tracing.doctor("example-fault")
    printed = cli("doctor", "example-fault", "--json")
    verdict, *shown = page.call("reports", scope="example-fault")["doctor"]
    assert findings.attrs["verdict"] == printed["verdict"]
    assert f"{verdict['lead']} {verdict['text']}" == printed["verdict"]["text"]
    facts = ["code", "severity", "evidence"]
    rows = findings[facts].to_dict("records")
    assert rows == [{key: row[key] for key in facts} for row in printed["findings"]]
    assert [{key: row[key] for key in facts} for row in shown] == [
        row for row in rows if row["code"] not in ("selector-gain", "late-slots")
    ]


def test_each_door_has_its_own_name_for_the_probe(cli, page):
    in_python = tracing.doctor("example-fault").set_index("code").advice["layer-ids"]
    printed = block(cli("doctor", "example-fault", "--json")["findings"], code="layer-ids")
    shown = block(page.call("reports", scope="example-fault")["doctor"], code="layer-ids")
    assert "`doctor(probe=True)`" in in_python
    assert printed["advice"] == in_python.replace("doctor(probe=True)", "doctor --probe")
    assert shown["advice"] == in_python.replace("`doctor(probe=True)`", "“Probe likely fixes”")
    assert "doctor --probe" in tracing.to_html("example-fault")


def test_the_page_leaves_a_users_text_as_it_is(page, tmp_path):
    text = "Drop --set and run `doctor --probe` with --block-size 4."
    trace = builders.trace(builders.lengths([1]))
    trace.prompt.notices = [text]
    scope = page.open(trace.save(tmp_path / "notice.json"))
    assert page.call("trace", scope=scope)["head"]["notices"] == [text]
    findings = page.call("reports", scope=scope)["doctor"]
    assert block(findings, code="request-notice")["evidence"] == text
    with pytest.raises(Refused, match=r"not “--block-size”\.$"):
        page.job("run", text="a", earlier=[], settings=page.settings | {"seed": "--block-size"})


def test_a_refusal_names_the_option_as_each_door_has_it(pair, flags, cli, page_with, tmp_path):
    wrong = {"drafter": "none", "overrides": {"block_size": 4}}
    cause = "Plain decoding has no drafter settings to override."
    with pytest.raises(tracing.UserError) as in_python:
        tracing.record("a", **pair | wrong)
    words = ["--drafter", "none", "--set", "block_size=4", "--prompt", "a"]
    printed = cli("trace", *flags, *words, "--out", tmp_path / "x.json", status=2)
    page = page_with(pair | wrong)
    with pytest.raises(Refused) as in_the_page:
        page.job("run", text="a", earlier=[], settings=page.settings)
    assert str(in_python.value) == f"{cause} Drop `overrides`."
    assert printed == f"{cause} Drop --set.\n"
    assert str(in_the_page.value) == f"{cause} Reset Settings › “Drafter overrides”."


@pytest.mark.parametrize(("job", "needs"), [("doctor", "probe"), ("whatif", "exact")])
def test_an_option_that_would_be_ignored_is_refused(job, needs, cli):
    function = getattr(tracing, job)
    with pytest.raises(tracing.UserError, match=f"`drafter` is only for `{needs}=True`"):
        function("example-code", drafter="no/such")
    printed = cli(job, "example-code", "--drafter", "no/such", status=2)
    assert f"--drafter is only for --{needs}" in printed
    with pytest.raises(tracing.UserError, match="There is no option “probee”"):
        function("example-code", probee=True)
    # These two change nothing, so a script may pass them to every command.
    function("example-code", device="cpu", drafter="demo")
    cli(job, "example-code", "--device", "cpu", "--drafter", "demo")


def test_quick_whatif(mixed, cli, page):
    with python_warnings() as warned:
        variants = tracing.whatif(mixed)["variants"]
    printed = cli("whatif", mixed, "--json")
    blocks = page.call("whatif", scope=page.open(*sorted(mixed.iterdir())))["blocks"]
    lengths = pytest.approx(list(variants["acceptance length"]))
    assert [row["acceptance length"] for row in printed["variants"]] == lengths
    assert [row[2] for row in block(blocks, title="Another path")["rows"]] == lengths
    assert len(warned) == 1
    assert warned == printed["warnings"] == block(blocks, type="cautions")["lines"]


def test_exact_whatif(recorded, cli, page):
    costs = "1=10,8=12"
    scope = page.open(recorded)
    with python_warnings() as warned:
        policies = tracing.whatif(recorded, costs=costs)["policies"]
    printed = cli("whatif", recorded, "--costs", costs, "--json")
    page.job("draft_everywhere", scope=scope, more="", settings=page.settings)
    shown = page.call("exact", scope=scope, costs=costs)["figures"]
    steps = policies[["policy", "steps"]].values.tolist()
    assert steps == [[row["policy"], row["steps"]] for row in printed["policies"]]
    assert shown["policies"] == list(policies.policy)
    assert all([row[0], row[2]] in steps for row in shown["table"]["rows"])
    assert shown["advice"][:2] == printed["recommendation"]["text"].splitlines()[:2]
    assert len(warned) == 2
    assert warned == printed["warnings"] == block(shown["cautions"], type="cautions")["lines"]


def test_empty_costs_are_no_costs(cli):
    assert "variants" in tracing.whatif("example-code", costs="")
    assert "variants" in cli("whatif", "example-code", "--costs", "", "--json")


def test_a_set_warns_of_what_was_not_honoured(pair, flags, cli, page, tmp_path):
    request = {"prompt": "a", "response_format": {"type": "json_object"}}
    prompts = json_lines(tmp_path / "prompts.jsonl", [request, {"prompt": "b"}])
    with python_warnings() as warned:
        tracing.record_many(prompts, tmp_path / "python", **pair)
    cli("trace", *flags, "--prompts", prompts, "--out", tmp_path / "cli")
    blocks = page.call("whole_set", scope=page.run_file(prompts))["summary"]
    assert warned == printed_warnings(cli)
    assert warned[-1].startswith("In 1 of 2 traces part of the request was not honoured")
    assert warned[-1:] == block(blocks, type="cautions")["lines"]


def test_check(recorded, cli, page):
    with python_warnings() as warned:
        check = tracing.check(recorded, drafter="no/such")
    printed = cli("check", recorded, "--drafter", "no/such", "--json")
    scope = page.open(recorded)
    page.job("check", scope=scope)
    assert printed == asdict(check)
    findings = page.call("reports", scope=scope)["doctor"]
    assert block(findings, code="lossless")["evidence"] == str(check)
    assert warned == ["The check runs no drafter, so it ignores `drafter`."]
    assert printed_warnings(cli) == ["The check runs no drafter, so it ignores --drafter."]


def test_inside(recorded, cli, page):
    trace = tracing.load(recorded)
    trace.steps[0].unary[0][0] += 1  # so that the step cannot be drafted again as it was
    trace.save(recorded)
    with python_warnings() as warned:
        attention = tracing.inside(recorded, [0]).steps[0].inside.attention
    printed = cli("inside", recorded, "--step", 0, "--json")["0"]
    scope = page.open(recorded)
    page.job("look_inside", scope=scope, step=0)
    shown = page.call("inside", scope=scope, step=0)["found"]
    assert attention == printed["attention"] == shown["attention"]
    assert warned == printed_warnings(cli) == [shown["notice"]]


@pytest.mark.parametrize("name", ["json", "slots.csv"])
def test_export(name, cli, page, tmp_path):
    in_python = tracing.export("example-code", tmp_path / f"a.{name}", table="slots", steps="2:5")
    words = ["--table", "slots", "--steps", "2:5", "--out", tmp_path / f"b.{name}"]
    cli("export", "example-code", *words)
    sent = page.call("download", scope="example-code", format=name, steps="2:5")
    assert in_python.read_bytes() == (tmp_path / f"b.{name}").read_bytes()
    assert in_python.read_bytes() == base64.b64decode(sent["base64"])


def test_export_refusals(cli, page, tmp_path):
    with pytest.raises(tracing.UserError, match="holds no step") as in_python:
        tracing.export("example-code", tmp_path / "a.json", steps="900:")
    words = ["--steps", "900:", "--out", tmp_path / "b.json"]
    with pytest.raises(Refused) as in_the_page:
        page.call("download", scope="example-code", format="json", steps="900:")
    printed = cli("export", "example-code", *words, status=2)
    assert str(in_python.value) == printed.strip() == str(in_the_page.value)
    with pytest.raises(tracing.UserError, match="must be steps or slots"):
        tracing.export("example-code", tmp_path / "a.csv", table="slot")


def test_every_run_is_listed_with_its_tokens_a_step(agent, cli, page_with, prompts, tmp_path):
    runs = tmp_path / "runs"
    log = json_lines(tmp_path / "log.jsonl", [{"prompt": "a", "completion": "abcabc"}])
    models = words_for(agent)
    cli("trace", *models, "--max-new-tokens", 9, "--prompts", prompts, "--out", runs / "set")
    cli("replay", runs / "set", "--block-size", 2, "--out", runs / "replay")
    cli("replay", *models, "--prompts", log, "--out", runs / "log")
    page = page_with(agent, given=(runs,))
    uploaded = page.open(EXAMPLES / "code.json.gz")
    rows = [*cli("runs", runs, "--json")["runs"], *tracing.list_runs().to_dict("records")]
    assert len(rows) == 4
    assert rows[-1]["id"] == uploaded
    for row in rows:
        length = pytest.approx(tracing.summarize(row["path"]).acceptance_length)
        assert row["acceptance_length"] == length
        assert page.listed(row["id"])["length"] == length


def test_a_visitors_upload_is_listed_with_its_tokens_a_step(page_with, pair):
    page = page_with(pair, password="secret")
    length = tracing.summarize("example-code").acceptance_length
    assert page.listed(page.open(EXAMPLES / "code.json.gz"))["length"] == pytest.approx(length)


def test_a_folder_with_no_header_gets_its_tokens_a_step_once_it_is_opened(page_with, tmp_path):
    page = page_with({}, given=(folder_of(tmp_path / "by-hand", "code"),))
    run = page.call("site")["start"]
    assert page.listed(run)["length"] is None
    page.call("trace", scope=run)
    length = tracing.summarize("example-code").acceptance_length
    assert page.listed(run)["length"] == pytest.approx(length)


def test_compare_a_servers_files(cli, page_with, tmp_path):
    page = page_with({})
    plain, drafting = timed_files.with_and_without(tmp_path)
    comparison = tracing.compare(plain, drafting)
    printed = cli("compare", plain, drafting, "--json")
    address = page.call("open_files", paths=[page.upload(drafting), page.upload(plain)])
    blocks = page.call("compare", scopes=[address["a"], address["b"]])
    assert comparison.verdict.startswith("Which is faster depends on the load.")
    shown = block(blocks, type="verdict")
    assert comparison.verdict == printed["verdict"] == f"{shown['lead']} {shown['text']}"
    changes = [change.change for change in comparison.pairs[0].speeds]
    assert changes == [change["change"] for change in printed["pairs"][0]["speeds"]]
    assert changes == tracing.scoreboard(plain, drafting)["speeds"].change.tolist()

    with pytest.raises(tracing.UserError, match="cannot be taken together") as in_python:
        tracing.compare(plain, "example-prose")
    with pytest.raises(Refused) as in_the_page:
        page.call("compare", scopes=[address["a"], "example-prose"])
    refusal = cli("compare", plain, "example-prose", status=2)
    assert str(in_python.value) == refusal.strip() == str(in_the_page.value)


def test_whatif_on_counters(cli, page_with, tmp_path):
    page = page_with({})
    _, drafting = timed_files.with_and_without(tmp_path)
    costs = "1=10,4=25"
    with python_warnings() as warned:
        frame = tracing.whatif(drafting, costs=costs)["blocks"]
    printed = cli("whatif", drafting, "--costs", costs, "--json")
    name = page.call("open_files", paths=[page.upload(drafting)])["log"]
    blocks = page.call("counters_whatif", name=name, costs=costs)
    speed_ups = [row[-1] for row in block(blocks, type="table")["rows"]]
    assert frame["speed-up"].tolist() == [row["speed_up"] for row in printed["blocks"]] == speed_ups
    assert "no time for the drafter" in warned[-1]
    assert warned == printed_warnings(cli) == block(blocks, type="cautions")["lines"]
