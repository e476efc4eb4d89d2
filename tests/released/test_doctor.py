"""Every code that a release's doctor could give still fires, as gravely, on the same evidence."""

from pathlib import Path

import pytest

import dflash2
import tracing
from tests.released import made_up
from tests.released.made_up import accepting, step, trace
from tests.released.releases import ROOT, for_every_release

GOOD = accepting([3, 4, 2, 5] * 40)
POOR_COUNTS = [0, 0, 0, 1] * 15
POOR = accepting(POOR_COUNTS)
FRUITLESS = accepting([0] * 50)
SAMPLING = {"temperature": 1, "max_new_tokens": 10_000}


def fixture(name):
    return ROOT / "tests" / "fixtures" / "v1" / f"{name}.json"


def overridden(setting, in_force, in_checkpoint):
    return trace(
        GOOD, drafter_settings={setting: in_force}, checkpoint_settings={setting: in_checkpoint}
    )


def one_slot_off():
    """Each path is the text that follows, but starts a token late."""
    return trace([step([token + 1, token + 2], 0, token) for token in range(10, 60)])


def selector_that_picks(picked):
    """Return one-slot steps whose text goes on with token 1, which the logits alone would pick."""
    scores = [[[1.0, 0.0] if picked == 1 else [0.0, 1.0]]]
    lattice = {"candidates": [[1, 2]], "unary": [[1.0, 0.0]], "scores": scores}
    steps = [step([picked], int(picked == 1), 1, **lattice)] * 40
    return trace(steps, method="dflash2", selector=True)


def poor_while_thinking():
    steps = [*POOR, step([1] * 7, 0, made_up.END_OF_THINKING), *GOOD]
    return trace(steps, prompt={"token_ids": [made_up.THINK]})


def near_tie():
    tied = {"ids": [2, 5], "p": [1, 0], "logprobs": [-0.7, -0.7]}
    return trace([step([1], 0, 2, target_top=[tied, tied])], dtype="bfloat16")


def with_impossible_tokens(logged=None):
    made = trace([step([1], 0, 2, final={"p": 0})] * 4, logged=logged)
    if logged is not None:
        made.kind = "replay"
        made.source = "the log"
    return made


def served_in(steps_per_step):
    """Return replays of three answers, for which a server counted so many times their steps."""
    replays = []
    for count in (20, 30, 40):
        steps = count * steps_per_step
        counters = {"engine": "vLLM", "steps": steps, "drafted": 7 * steps, "accepted": count}
        logged = {"counters": counters | {"slots": 7}}
        replays.append(trace(accepting([3] * count), logged=logged))
    return replays


def beside_a_damaged_file():
    trace(GOOD).save("damaged/0000.json")
    Path("damaged/0001.json").write_text('{"format": "dflash2-trace", "vers')
    return "damaged"


# By code: its severity, and a function that gives traces or counters on which it fires.
CASES = {
    "ablated": ("warning", lambda: trace(GOOD, ablation="convolution")),
    "acceptance-drop": ("warning", lambda: "counters/falling.log"),
    "biased-sampling": (
        "note",
        lambda: trace(GOOD, engine="vllm", sampling=SAMPLING, versions={"vllm": "0.28.0"}),
    ),
    "block-layout": ("warning", one_slot_off),
    "cannot-tell": ("note", lambda: trace(GOOD, logged={})),
    "context-length": (
        "warning",
        lambda: trace(GOOD, drafter_settings={"max_position_embeddings": 64}),
    ),
    "counters-only": ("note", lambda: "counters/vllm.log"),
    "damaged-trace": ("warning", beside_a_damaged_file),
    "engine-differs": ("warning", lambda: served_in(2)),
    "engines-agree": ("note", lambda: served_in(1)),
    "greedy-drafts": ("note", lambda: trace(GOOD, sampling=SAMPLING, draft_sampling="greedy")),
    "guessed-setting": (
        "warning",
        lambda: trace(GOOD, assumed_settings={"target_layer_ids": "spread evenly"}),
    ),
    "language": ("warning", lambda: trace([*GOOD, *accepting(POOR_COUNTS, made_up.FOREIGN)])),
    "late-slots": ("note", lambda: trace(GOOD)),
    "layer-ids": ("warning", lambda: overridden("target_layer_ids", [2, 0], [0, 2])),
    "lookup-better": ("note", lambda: trace(FRUITLESS)),
    "low-acceptance": ("warning", lambda: trace(FRUITLESS)),
    "low-precision": (
        "warning",
        lambda: trace(FRUITLESS, drafter=made_up.DRAFTER | {"dtype": "float16"}),
    ),
    "near-ties": ("note", near_tie),
    "non-finite": ("error", lambda: fixture("non-finite")),
    "not-honoured": ("warning", lambda: trace(GOOD, prompt={"not_honoured": ["an image"]})),
    "not-lossless": ("error", with_impossible_tokens),
    "position-collapse": ("warning", lambda: trace([*GOOD[:112], *POOR])),
    "prefix-cache": (
        "warning",
        lambda: [trace(GOOD, cached_tokens=0), trace(POOR, cached_tokens=16)],
    ),
    "request-notice": ("note", lambda: trace(GOOD, prompt={"notices": ["A field was guessed."]})),
    "rope": ("warning", lambda: overridden("is_neox_style", False, True)),
    "run-failed": ("error", lambda: fixture("failed")),
    "selector-gain": ("note", lambda: selector_that_picks(1)),
    "selector-harms": ("warning", lambda: selector_that_picks(2)),
    "selector-unused": ("warning", lambda: trace(GOOD, method="dflash2")),
    "settings-changed": ("warning", lambda: overridden("mask_token_id", 5, 6)),
    "target-loops": ("note", lambda: trace(GOOD)),
    "text-differs": ("warning", lambda: with_impossible_tokens(logged={})),
    "thinking-mode": ("warning", poor_while_thinking),
    "two-definitions": ("note", lambda: [trace(POOR), trace(accepting([7, 7]))]),
    "unlike-runs": ("warning", lambda: [trace(GOOD), trace(GOOD, target={"name": "another"})]),
    "weak-candidates": ("warning", lambda: trace(FRUITLESS)),
    "weights-differ": (
        "warning",
        lambda: [trace(GOOD), trace(GOOD, drafter=made_up.DRAFTER | {"hash": "b" * 64})],
    ),
    "window": ("warning", lambda: overridden("sliding_window", 8, None)),
}


def redrafted_with(**wrong_settings):
    """Return the probed trace, drafted by a copy of its drafter whose own config is wrong."""
    drafter = dflash2.load_drafter("probed-drafter", device="cpu", overrides=wrong_settings)
    dflash2.save_drafter(drafter, "planted")
    return tracing.replay("probed.json.gz", drafter="planted")


def on_text_never_seen():
    completion = "The drafter has not seen any of this."
    options = {"target": "target", "drafter": "probed-drafter", "device": "cpu"}
    return tracing.replay(prompt="one", completion=completion, **options)


# The codes that only a probe gives, with the verdict that each leads to. `probed-drafter` has
# learnt the tiny target's answers to the probe's control prompts, and fails on any others.
PROBED_CASES = {
    "broken-drafter": ("warning", "a broken drafter", lambda: "whole-tagged-set/0000.json"),
    "causality": ("warning", "a wrong setting", lambda: redrafted_with(is_causal=True)),
    "hard-text": ("note", "hard text", on_text_never_seen),
    "lossless": ("note", "sound", lambda: "probed.json.gz"),
    "mask-token": ("warning", "a wrong setting", lambda: redrafted_with(mask_token_id=100)),
    "probe": ("note", "sound", lambda: "probed.json.gz"),
    "scale": ("warning", "a wrong setting", lambda: redrafted_with(input_embedding_scale=24)),
}


@for_every_release
def test_every_released_code_has_a_case(release):
    assert set(release.surface["doctor codes"]) <= {*CASES, *PROBED_CASES}


def severities_of(code, findings):
    return set(findings.severity[findings.code == code])


@pytest.mark.parametrize("code", CASES)
def test_a_code_fires(code, stored):
    severity, evidence = CASES[code]
    assert severities_of(code, tracing.doctor(evidence())) == {severity}


@pytest.mark.parametrize(
    "code",
    [
        pytest.param(code, marks=() if code == "probe" else pytest.mark.slow)
        for code in PROBED_CASES
    ],
)
def test_a_code_fires_after_a_probe(code, stored):
    severity, verdict, evidence = PROBED_CASES[code]
    findings = tracing.doctor(evidence(), probe=True, device="cpu")
    assert severities_of(code, findings) == {severity}, findings.to_string()
    assert findings.attrs["verdict"]["kind"] == verdict


def test_a_fault_of_the_engine_is_the_verdict():
    assert tracing.doctor(served_in(2)).attrs["verdict"]["kind"] == "the engine"
