"""The figure that a probe promises is the one that its fix then gives."""

import re
import shlex

import pytest

import tracing
from tests.planted import FAULTS, planted
from tracing.bundled.gallery import example

pytestmark = [pytest.mark.slow, pytest.mark.demo]
REVERSED = next(fault for fault in FAULTS if fault.name == "layer ids reversed")


def probed(cli, source):
    """The probe's findings by code, the two figures of its promise, and its command's words."""
    findings = {row["code"]: row for row in cli("doctor", source, "--probe", "--json")["findings"]}
    finding = findings["layer-ids"]
    figures = re.search(r"from (\S+) to (\S+) on", finding["evidence"]).groups()
    return findings, figures, shlex.split(finding["advice"].split("`")[1])[1:]


def shown(traces):
    return f"{tracing.summarize(traces).acceptance_length:.2f}"


@pytest.fixture
def faulty(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return planted(REVERSED, "demo", tmp_path / "planted") | {"device": "cpu"}


def test_the_promise_is_a_real_runs_figure_on_the_whole_answer_with_its_own_block(faulty, cli):
    prompt = "Explain how to add two fractions, with three examples."
    options = faulty | {"max_new_tokens": 180, "block_size": 5}
    trace = tracing.record(prompt, **options)
    assert len(trace.output.token_ids) > 161  # the search scores less
    _, (before, after), command = probed(cli, trace.save("my run.json"))
    assert before == shown(trace)
    assert after in cli(*command)
    assert after == shown("fixed.json")
    assert after == shown(tracing.record(prompt, overrides=REVERSED.mend, **options))


def test_in_a_set_the_command_and_the_check_are_of_the_worst_trace(faulty, cli, tmp_path):
    prompt = example("arithmetic").prompt.text
    for number, tokens in enumerate([3, 4, 5, 40, 6]):
        trace = tracing.record(prompt, max_new_tokens=tokens, **faulty)
        trace.save(tmp_path / "set" / f"{number:04}.json")
    findings, (before, after), command = probed(cli, "set")
    assert command[:2] == ["replay", "set/0003.json"]
    assert findings["lossless"]["evidence"].startswith("Only 0003.json was checked.")
    cli(*command)
    assert (before, after) == (shown("set/0003.json"), shown("fixed.json"))

    (tmp_path / "set" / "0000.json").unlink()
    _, (before, after), command = probed(cli, "set")
    assert command[:2] == ["replay", "set"]
    cli(*command)
    assert (before, after) == (shown("set"), shown("fixed"))
