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


def step(path, accepted, token, **fields):
    """Return the fields of a step that accepts so much of its path, and then emits `token`."""
    return {
        "path": path,
        "verified": len(path),
        "accepted": accepted,
        "emitted": [*path[:accepted], token],
    } | fields


def lengths(counts, slots=7):
    """Steps that accept so many drafts each."""
    return [step([1] * slots, count, 2) for count in counts]


def trace(steps, finish=None, prompt=(0,), spell=None, **run):
    """Return a trace of these steps, in whose run the keyword arguments replace those of RUN.

    `spell` gives tokens' texts by id. Any other token i reads " ti".
    """
    text = [*prompt, 0]
    built = []
    for fields in steps:
        built.append(Step(position=len(text) - 1, anchor=text[-1], **fields))
        text += fields["emitted"]
    used = set(text).union(*(built_step.token_ids() for built_step in built))
    slots = max((len(built_step.path) for built_step in built), default=0)
    return Trace(
        status="complete",
        run=RUN | {"slots": slots} | run,
        prompt={"text": "p", "rendered": "p", "token_ids": prompt},
        output={"text": "", "token_ids": text[len(prompt) :], "finish_reason": finish},
        tokens={i: Token(bytes=(spell or {}).get(i, f" t{i}").encode().hex()) for i in used},
        steps=built,
    )


def exactly(count, items):
    return st.lists(items, min_size=count, max_size=count)


@st.composite
def steps(draw, numbers):
    """Draw the fields of any valid step, with its scores taken from `numbers`."""
    ids = st.integers(0, 9)
    slots = draw(st.integers(0, 3))
    k = draw(st.integers(1, 3))
    verified = draw(st.integers(0, slots))
    path = draw(exactly(slots, ids))
    accepted = draw(st.integers(0, verified))
    fields = step(path, accepted, draw(ids), verified=verified)
    if slots and draw(st.booleans()):
        row = exactly(k, numbers)
        candidates = st.lists(ids, min_size=k, max_size=k, unique=True)
        fields["candidates"] = draw(exactly(slots, candidates))
        optional = {name: exactly(slots, row) for name in ("unary", "walk_scores", "q")}
        optional |= {"p": exactly(verified, row), "confidence": exactly(slots, numbers)}
        optional["scores"] = st.tuples(*(exactly(k if slot else 1, row) for slot in range(slots)))
        fields |= draw(st.fixed_dictionaries({}, optional=optional))
    return fields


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
