"""Nothing is said of a part that the method lacks, and no probe is offered that would refuse."""

import re

import pytest

import tracing
from tests.builders import RUN, step, trace
from tests.conftest import slow_but
from tests.features.doctor.answers import answer

_NO_PARTS = {"selector": False}
METHODS = {
    "dflash2": {"missing": ["scores"]},
    "dflash": _NO_PARTS,
    "dspark": {"drafter_settings": {"markov_rank": 8}},
    "draft_model": _NO_PARTS,
    "mtp": _NO_PARTS | {"engine": "vllm"},
    "eagle3": _NO_PARTS | {"engine": "vllm"},
    "ngram": _NO_PARTS | {"drafter": {"name": "ngram"}},
    "plain": _NO_PARTS | {"drafter": None},
}
BLOCK_METHODS = ("dflash2", "dflash", "dspark")
_NO_BLOCK = r"selector|backbone|walk|\bblocks?\b|one pass|layer ids|rope|sliding"
FOREIGN_WORDS = {
    "dflash2": "markov",
    "dflash": "selector|backbone|walk|markov",
    "dspark": "selector|backbone|walk",
    "draft_model": _NO_BLOCK,
    "mtp": _NO_BLOCK,
    "eagle3": r"selector|backbone|walk|\bblocks?\b|one pass|sliding",
    "ngram": _NO_BLOCK + "|train|precision|its cache",
    "plain": r"selector|backbone|walk|\bblocks?\b|the drafter",
}
_READ = (
    "title",
    "note",
    "lead",
    "text",
    "heading",
    "evidence",
    "advice",
    "lines",
    "columns",
    "rows",
)


def every_cause(run):
    """Steps in which the wanted token is another candidate, is none, and is the draft."""
    steps = []
    for wanted in range(10, 130, 4):
        steps += [
            step([1], 0, wanted, candidates=[[1, wanted]]),
            step([1], 0, wanted + 1, candidates=[[1, 2]]),
            step([wanted + 2], 1, wanted + 3, candidates=[[wanted + 2, 2]]),
        ]
    return trace(steps, **run)


def served_badly(run):
    counters = {"engine": "vLLM", "steps": 200, "drafted": 200, "accepted": 0, "slots": 1}
    made = answer(0.9, tokens=200, **run)
    return tracing.Trace.model_validate(made.model_dump() | {"logged": {"counters": counters}})


def cases(method):
    """Traces that draw most of the doctor's findings and verdicts, if the method drafts."""
    run = RUN | {"method": method} | METHODS[method]
    nan = [{"ids": [5], "p": [1], "logprobs": [float("nan")]}]
    if method == "plain":
        run["engine_args"] = {"kv_cache_dtype": "fp8"}
        yield trace([step([], 0, token) for token in range(10, 50)], **run)
        yield trace([step([], 0, 5, target_top=nan)] * 9, **run)
        return
    yield every_cause(run)
    yield answer(0.9, **run)
    yield answer(0.6, **run)
    yield answer(0, context=2000, **run)
    yield answer(lambda position: 0.9 if position < 512 else 0, tokens=120, context=450, **run)
    yield answer(0, **run | {"engine_args": {"kv_cache_dtype": "fp8"}})
    yield trace([step([token + 1, token + 2], 0, token) for token in range(10, 60)], **run)
    yield served_badly(run)


def words_in(blocks):
    return str([[block.get(key) for key in _READ] for block in blocks])


@pytest.mark.parametrize("method", slow_but("draft_model", METHODS))
@pytest.mark.parametrize("redact", [False, True])
def test_only_what_applies_is_said(method, redact, cli, page, tmp_path):
    can_probe = method in BLOCK_METHODS and not redact
    probe_is_advised = False
    for number, made in enumerate(cases(method)):
        file = tracing.export(made, tmp_path / f"{number}.json", redact=redact)
        scope = page.open(file)
        reports = page.call("reports", scope=scope)
        findings = cli("doctor", file, "--json")["findings"]
        outputs = [
            cli("doctor", file).replace("block-layout", ""),  # a released code
            str([(finding["evidence"], finding["advice"]) for finding in findings]),
            cli("show", file, "--steps", "--breakdown").replace(str(file), ""),
            cli("whatif", file),
            words_in([*reports["doctor"], *reports["acceptance"]]),
            words_in(page.call("whatif", scope=scope)["blocks"]),
        ]
        text = " ".join(" ".join(outputs).lower().split())
        text = text.replace("one pass of the target", "")
        assert not re.findall(f".{{0,60}}(?:{FOREIGN_WORDS[method]}).{{0,30}}", text)
        assert reports["doctor"][0]["canProbe"] == can_probe
        probe_is_advised |= "probe" in text
    assert probe_is_advised == can_probe


@pytest.mark.parametrize("drafter", ["ngram", "the target"])
def test_the_probe_refuses_what_the_doctor_does_not_send_to_it(drafter, pair, cli, tmp_path):
    options = pair | {"drafter": pair["target"] if drafter == "the target" else drafter}
    file = tracing.record("one two", **options).save(tmp_path / "t.json")
    assert "probe" not in str(cli("doctor", file, "--json")).lower()
    assert "A probe needs" in cli("doctor", file, "--probe", status=2)


def test_a_drafter_is_not_blamed_for_the_targets_own_overflow():
    nan = [{"ids": [5], "p": [1], "logprobs": [float("nan")]}] * 2
    findings = tracing.doctor(trace([step([1], 0, 5, target_top=nan)], method="dflash"))
    assert findings.attrs["verdict"]["kind"] == "the engine"
    assert findings.attrs["next_step"].startswith("Run the target in")
