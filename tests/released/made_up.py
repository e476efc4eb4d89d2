"""Made-up traces in format version 1, each as small as a finding allows."""

import tracing

DRAFTER = {"name": "drafter", "dtype": "float32", "hash": "a" * 64}
RUN = {
    "engine": "transformers",
    "method": "dflash",
    "selector": False,
    "draft_sampling": "probabilistic",
    "target": {"name": "target"},
    "drafter": DRAFTER,
    "dtype": "float32",
    "device": "cpu",
    "sampling": {"max_new_tokens": 10_000},
    "seed": 0,
}
SPELLINGS = {3: "日", 4: "本", 7: "<think>", 8: "</think>"}
FOREIGN = (3, 4)
THINK = 7
END_OF_THINKING = 8
VOCABULARY = 200


def step(path, accepted, last_token, **fields):
    emitted = [*path[:accepted], last_token]
    return {"path": path, "verified": len(path), "accepted": accepted, "emitted": emitted} | fields


def accepting(counts, tokens=(1, 2)):
    """Return steps that accept so many of seven drafts each."""
    drafted, last_token = tokens
    return [step([drafted] * 7, count, last_token) for count in counts]


def trace(steps, prompt=None, logged=None, **run):
    """Return a whole trace of these steps. `run` and `prompt` replace fields of those parts."""
    prompt = {"text": "p", "rendered": "p", "token_ids": [0]} | (prompt or {})
    output = [0]
    placed = []
    for fields in steps:
        position = len(prompt["token_ids"]) + len(output) - 1
        placed.append({"position": position, "anchor": output[-1]} | fields)
        output += fields["emitted"]
    spellings = {token: SPELLINGS.get(token, f" t{token}") for token in range(VOCABULARY)}
    return tracing.Trace(
        status="complete",
        run=RUN | {"slots": len(steps[0]["path"])} | run,
        prompt=prompt,
        output={"text": "", "token_ids": output},
        logged=logged,
        tokens={token: {"bytes": text.encode().hex()} for token, text in spellings.items()},
        steps=placed,
    )
