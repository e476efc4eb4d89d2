"""Made-up traces whose every figure is known beforehand. Only tests see these."""

from hypothesis import strategies as st

from tracing.format.trace import Step, Token, Trace

RUN = {
    "engine": "transformers",
    "method": "dflash2",
    "selector": True,
    "draft_sampling": "probabilistic",
    "target": {"name": "target"},
    "drafter": {"name": "drafter", "dtype": "float32", "hash": "a" * 64},
    "dtype": "float32",
    "device": "cpu",
    "sampling": {"max_new_tokens": 100_000},
    "seed": 0,
}


def step(path, accepted, token, **more):
    return {
        "path": path,
        "verified": len(path),
        "accepted": accepted,
        "emitted": [*path[:accepted], token],
    } | more


def lengths(counts, slots=7):
    """Steps that accept so many drafts each."""
    return [step([1] * slots, count, 2) for count in counts]


def trace(steps, finish=None, prompt=(0,), spell=None, **run):
    text, built = [*prompt, 0], []
    for one in steps:
        built.append(Step(position=len(text) - 1, anchor=text[-1], **one))
        text += one["emitted"]
    used = set(text).union(*(one.token_ids() for one in built))
    return Trace(
        status="complete",
        run=RUN | {"slots": max((len(one.path) for one in built), default=0)} | run,
        prompt={"text": "p", "rendered": "p", "token_ids": prompt},
        output={"text": "", "token_ids": text[len(prompt) :], "finish_reason": finish},
        tokens={i: Token(bytes=(spell or {}).get(i, f" t{i}").encode().hex()) for i in used},
        steps=built,
    )


def exactly(count, items):
    return st.lists(items, min_size=count, max_size=count)


@st.composite
def steps(draw, numbers):
    slots, k, ids = draw(st.integers(0, 3)), draw(st.integers(1, 3)), st.integers(0, 9)
    verified = draw(st.integers(0, slots))
    one = step(
        draw(exactly(slots, ids)), draw(st.integers(0, verified)), draw(ids), verified=verified
    )
    if slots and draw(st.booleans()):
        row = exactly(k, numbers)
        one["candidates"] = draw(exactly(slots, st.lists(ids, min_size=k, max_size=k, unique=True)))
        optional = {name: exactly(slots, row) for name in ("unary", "walk_scores", "q")}
        optional |= {"p": exactly(verified, row), "confidence": exactly(slots, numbers)}
        optional["scores"] = st.tuples(*(exactly(k if slot else 1, row) for slot in range(slots)))
        one |= draw(st.fixed_dictionaries({}, optional=optional))
    return one


@st.composite
def traces(draw, numbers=None):
    sampling = {"temperature": draw(st.sampled_from([0, 1])), "max_new_tokens": 99}
    return trace(
        draw(st.lists(steps(st.floats() if numbers is None else numbers), max_size=5)),
        draw(st.sampled_from([None, "stop", "length"])),
        spell=draw(st.dictionaries(st.integers(0, 9), st.text(max_size=4))),
        method=draw(st.sampled_from(["dflash2", "dflash", "dspark"])),
        selector=draw(st.booleans()),
        draft_sampling=draw(st.sampled_from(["greedy", "probabilistic"])),
        sampling=sampling,
    )
