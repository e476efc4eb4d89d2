"""Faults that cannot be planted in the demo pair, on made-up traces. Each has a healthy twin."""

import pytest

import tracing
from tests.traces.builders import RUN, lengths, step, trace
from tracing.bundled.gallery import EXAMPLES, example

GOOD, BAD = [3, 4, 2, 5] * 40, [0, 0, 0, 1] * 15
WINDOW = {"sliding_window": 700, "layer_types": ["sliding_attention"]}


def codes(traces, severity=("warning", "error")):
    found = tracing.doctor(traces)
    return set(found.code[found.severity.isin(severity)])


def made(counts, **run):
    return trace(lengths(counts), **{"method": "dflash", "selector": False} | run)


def thinking(inside, outside):
    steps = [*lengths(inside), step([1], 0, 8), *lengths(outside)]
    return trace(steps, prompt=(7,), spell={7: "<think>", 8: "</think>"}, method="dflash")


def scripts(foreign):
    steps = [*lengths(GOOD), *(step([3] * 7, n, 4) for n in foreign)]
    return trace(steps, spell={3: "日", 4: "本"}, method="dflash")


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
    assert (codes(CASES[code](True)), codes(CASES[code](False))) == (named, set())


def test_notes():
    assert {"two-definitions", "late-slots"} <= codes([made([0, 1] * 90), made([7] * 2)], ["note"])
    tied = [{"ids": [2, 3], "p": [1, 0], "logprobs": [-0.7, -0.7]}] * 2
    assert "near-ties" in codes(
        trace([step([1], 0, 2, target_top=tied)], dtype="bfloat16"), ["note"]
    )


@pytest.mark.parametrize(
    "name", [one.name for one in EXAMPLES if one.name not in ("fault", "japanese")]
)
def test_healthy_examples_raise_no_warning(name):
    assert codes(example(name)) == set()


def test_the_gallerys_fault_is_found():
    assert "layer-ids" in codes(example("fault"))
    assert example("fault").output == example("arithmetic").output == example("plain").output
