"""Faults that cannot be planted in the demo pair, on made-up traces. Each has a healthy twin."""

import pytest

import tracing
from tests.builders import RUN, lengths, step, trace
from tests.features.doctor.answers import sure_step
from tracing.bundled.gallery import EXAMPLES, example

GOOD, BAD = [3, 4, 2, 5] * 40, [0, 0, 0, 1] * 15
WINDOW = {"sliding_window": 700, "layer_types": ["sliding_attention"]}


def codes(traces, severity=("warning", "error")):
    findings = tracing.doctor(traces)
    return set(findings.code[findings.severity.isin(severity)])


def made(counts, **run):
    return trace(lengths(counts), **{"method": "dflash", "selector": False} | run)


def thinking(inside, outside):
    steps = [*lengths(inside), step([1], 0, 8), *lengths(outside)]
    return trace(steps, prompt=(7,), spell={7: "<think>", 8: "</think>"}, method="dflash")


def scripts(foreign):
    """An answer that goes on in Chinese. Each step ends in a new character, so it is no loop."""
    characters = {token: chr(ord("一") + token) for token in range(3, 4 + len(foreign))}
    steps = [step([3] * 7, accepted, token) for token, accepted in enumerate(foreign, 4)]
    return trace([*lengths(GOOD), *steps], spell=characters, method="dflash")


def drafter(**changes):
    return {"drafter": RUN["drafter"] | changes}


def committed(p):
    return trace([step([1], 0, 2, final={"p": p})], method="dflash")


CASES = {
    "position-collapse": lambda ill: made(GOOD + (BAD if ill else GOOD), drafter_settings=WINDOW),
    "context-length": lambda ill: made(
        GOOD, drafter_settings={"max_position_embeddings": 64 if ill else 4096}
    ),
    "thinking-mode": lambda ill: thinking(BAD if ill else GOOD, GOOD),
    "language": lambda ill: scripts(BAD if ill else GOOD),
    "weights-differ": lambda ill: [made(GOOD), made(GOOD, **drafter(hash="ba"[not ill] * 64))],
    "prefix-cache": lambda ill: [
        made(GOOD, cached_tokens=0),
        made(BAD if ill else GOOD, cached_tokens=16),
    ],
    "low-precision": lambda ill: made(
        [0] * 6 + [1] if ill else GOOD, engine_args={"kv_cache_dtype": "fp8"}
    ),
    "selector-unused": lambda ill: trace(lengths(GOOD), missing=[] if ill else ["scores"]),
    "weak-candidates": lambda ill: made([0] * 50 if ill else BAD),
    "not-lossless": lambda ill: committed(0.0 if ill else 1.0),
}


@pytest.mark.parametrize("code", CASES)
def test_a_fault_is_named_and_its_healthy_twin_is_not(code):
    named = {code, "unlike-runs"} if code == "weights-differ" else {code}
    ill, well = (codes(CASES[code](is_ill)) - {"low-acceptance"} for is_ill in (True, False))
    assert (ill, well) == (named, set())


def test_notes():
    assert {"two-definitions", "late-slots"} <= codes([made([0, 1] * 90), made([7] * 2)], ["note"])
    tied = [{"ids": [2, 3], "p": [1, 0], "logprobs": [-0.7, -0.7]}] * 2
    assert "near-ties" in codes(
        trace([step([1], 0, 2, target_top=tied)], dtype="bfloat16"), ["note"]
    )


@pytest.mark.parametrize(
    "name", [entry.name for entry in EXAMPLES if entry.name not in ("fault", "japanese", "ablated")]
)
def test_healthy_examples_raise_no_warning(name):
    assert codes(example(name)) == set()


def test_the_gallerys_fault_is_found():
    assert "layer-ids" in codes(example("fault"))
    assert example("fault").output == example("arithmetic").output == example("plain").output


def predicted(right, wrong, prompt=(0,)):
    """One-slot steps in which the target is sure, and the draft is its token or not."""
    steps = [sure_step(10 + 2 * number, number < right) for number in range(right + wrong)]
    return trace(steps, prompt=prompt, method="dflash")


@pytest.mark.parametrize(
    ("made", "warned", "kind"),
    [
        (predicted(30, 10), set(), "sound"),
        (predicted(10, 30), {"low-acceptance"}, "too little evidence"),
        (
            predicted(10, 30, (0,) * 2000),
            {"low-acceptance", "context-length"},
            "too little evidence",
        ),
        (predicted(80, 100), set(), "too little evidence"),
        (predicted(4, 5), set(), "too little evidence"),
        (predicted(3, 0), set(), "too little evidence"),
        (example("plain"), set(), "too little evidence"),
        (example("sampling"), set(), "hard text"),
        (example("dspark"), set(), "sound"),
        (example("arithmetic"), set(), "sound"),
        (example("fault"), {"layer-ids", "low-acceptance", "weak-candidates"}, "a wrong setting"),
        (committed(0.0), {"not-lossless"}, "the engine"),
    ],
)
def test_the_verdict_comes_first_and_claims_no_more_than_was_seen(
    made, warned, kind, cli, tmp_path
):
    assert (codes(made), tracing.doctor(made).attrs["verdict"]["kind"]) == (warned, kind)
    printed = cli(
        "doctor", made.save(tmp_path / "t.json"), "--fail-on", "warning", status=int(bool(warned))
    )
    assert printed.startswith(tracing.doctor(made).attrs["verdict"]["text"])
    assert ("No warnings" in printed) == (kind in ("sound", "hard text"))
    cli("doctor", tmp_path / "t.json", "--fail-on", "error", status=int(kind == "the engine"))


@pytest.mark.parametrize(("shift", "advice"), [(-1, ": False}"), (1, ": True}"), (0, None)])
def test_drafts_that_are_one_slot_off(shift, advice):
    steps, at = [], 10
    while at < 150:
        steps.append(
            step(
                [at + 1 + shift + slot for slot in range(4)],
                0 if shift else 4,
                at + (1 if shift else 5),
            )
        )
        at += len(steps[-1]["emitted"])
    findings = tracing.doctor(trace(steps, method="dflash")).query("code == 'block-layout'")
    assert [advice in text for text in findings.advice] == ([True] if shift else [])


def test_lookup_is_named_where_it_would_do_better():
    def looping(accepted):
        return trace(
            [step([2] * accepted + [1] * (7 - accepted), accepted, 2)] * 60, method="dflash"
        )

    assert "lookup-better" in codes(looping(0), ["note"]) - codes(looping(7), ["note"])


def cross_checked(change=None, **replayed):
    """A DFlash2 trace as if from vLLM, against itself as its replay."""
    source = example("arithmetic").model_copy(deep=True)
    again = source.model_copy(deep=True)
    source.run.engine, again.run = "vllm", again.run.model_copy(update=replayed)
    if change:
        change(source)
    again.kind, again.source = "replay", source.fingerprint()
    findings = tracing.doctor([source, again]).query("code.str.contains('engine|tell')")
    return list(zip(findings.code, findings.evidence, strict=True))


def test_the_cross_check_claims_only_what_it_compared():
    def sampled_without_lattices(made):
        made.run.sampling.temperature = 1
        for made_step in made.steps:
            made_step.candidates = made_step.unary = made_step.scores = made_step.walk_scores = None
            made_step.q = made_step.p = made_step.logprobs = None

    def overflowed(made):
        made.steps[3].unary[0] = [float("nan")] * 16

    ((code, text),) = cross_checked()
    assert code == "engines-agree" and "same drafts in the 27 steps" in text
    ((code, text),) = cross_checked(sampled_without_lattices)
    assert code == "cannot-tell" and "Nothing could be compared" in text
    ((code, text),) = cross_checked(overflowed)
    assert code == "engine-differs" and "in 1 step on vllm, and in 0 on transformers" in text
    assert cross_checked(selector=False) == []
