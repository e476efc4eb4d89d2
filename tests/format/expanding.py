"""Small files that ask for much memory, and a visitor who opens them and looks at everything."""

import gzip
import json
import random
from pathlib import Path

from dflash2 import UserError
from tests import builders
from tracing.features.bench.bench_report import bench_report
from tracing.format.results import load_results
from tracing.format.trace import dumps
from tracing.runs.tables.trace_set import open_set
from tracing.stats.summary import summarize
from tracing.ui.site import Site
from tracing.ui.workspace import People

SAMPLE = Path(__file__).parents[1] / "fixtures" / "v1" / "dflash2.json"
RESULTS = {
    "format": "dflash2-bench",
    "version": 1,
    "dataset": "sums",
    "prompts": 1,
    "too_long": [0],
    "arms": [
        {
            "drafter": "drafter",
            "concurrency": 1,
            "run": builders.RUN,
            "prompts_done": 1,
            "seconds": 1.0,
            "requests": [{"prompt": 0, "tokens": 9, "steps": 4, "loops": False}],
            "outgrown": [0],
            "phases": {"verify": 0.5},
        }
    ],
    "micro": [{"part": "head", "variant": "eager", "batch": 1, "seconds": 0.1}],
}
PLACES_OF_A_TOKEN = ("output", "prompt", "path", "committed", "candidates", "target_top", "inside")
TINY_VALUES = ("{}", "[]", "0", "0.5", '"ab"', "null", '{"a":0}', "[[0]]")
LONG_TOKEN = 7
_GAP = "fill this gap"


def write(path, data):
    path.write_bytes(gzip.compress(data, 1) if path.suffix == ".gz" else data)
    return path


def array(value, count):
    return "[" + f"{value}," * (count - 1) + value + "]"


def with_json_at(document, place, text):
    """Return a document's JSON, with this JSON text at a place in it."""
    document = parent = json.loads(json.dumps(document))
    for key in place[:-1]:
        parent = parent[key]
    parent[place[-1]] = _GAP
    return json.dumps(document).replace(f'"{_GAP}"', text).encode()


def places_in(document):
    """Return every place in a document, with a new key in each object. Lists give their first."""
    if isinstance(document, dict):
        children = document | {"added": None}
        if isinstance(children.get("tokens"), dict):
            children["tokens"] = {}  # its entries are many and alike
    elif isinstance(document, list):
        children = dict(enumerate(document[:1]))
    else:
        return []
    places = []
    for key, child in children.items():
        places += [(key,), *((key, *place) for place in places_in(child))]
    return places


def sample():
    """Return a recorded trace as JSON values, with its optional parts filled in."""
    document = json.loads(SAMPLE.read_bytes())
    document["run"] |= {"verify_seconds": [0.1], "missing": ["q"]}
    counters = {"engine": "vLLM", "steps": 2, "drafted": 6, "accepted": 3, "slots": 3}
    document["logged"] = {"prompt_tokens": 5, "output_tokens": 5, "counters": counters}
    document["excerpt"] = {"first_step": 1, "steps": 9, "tokens_before": 1}
    return document


def swollen(document, place, rng, size):
    """Return a document's JSON, with a seeded choice of about `size` bytes at one place."""
    kind = rng.choice(["array", "array", "object", "text", "number"])
    value = rng.choice(TINY_VALUES)
    if kind == "array":
        text = array(value, size // (len(value) + 1))
    elif kind == "object":
        text = "{" + ",".join(f'"{key}":{value}' for key in range(size // 12)) + "}"
    elif kind == "text":
        text = '"😀' + rng.choice(["a", "<", "[", '\\"', "\\\\"]) * (size // 2) + '"'
    else:
        text = str(2**31 - 1)
    return with_json_at(document, place, text)


def spelled(place, count, spelling):
    """Return the JSON of a valid trace in which a long spelling is used `count` times."""
    prompt = [0]
    long_ids = [LONG_TOKEN]
    if place == "prompt":
        prompt = long_ids * count
        steps = builders.lengths([1])
    elif place == "output":
        steps = [builders.step(long_ids * 255, 255, LONG_TOKEN)] * (count // 256)
    elif place == "path":
        steps = [builders.step(long_ids * 255, 0, 2)] * (count // 256)
    elif place == "committed":
        steps = [builders.step([1] * 32, 0, LONG_TOKEN)] * (count // 32)
    elif place == "inside":
        layer = [{"ids": long_ids * 16, "p": [0] * 16}] * 16
        inside = {"predictions": [layer], "attention": [[[0, 0, 1]] * 16]}
        steps = [builders.step([1] * 16, 0, 2, inside=inside)] * (count // 256)
    else:
        long_ids = list(range(10, 266))
        top = {"ids": long_ids, "p": [0] * 256, "logprobs": [0] * 256}
        fields = {"candidates": [long_ids]} if place == "candidates" else {"target_top": [top] * 2}
        steps = [builders.step([1], 0, 2, **fields)] * (count // 256)
    return dumps(builders.trace(steps, spell=dict.fromkeys(long_ids, spelling), prompt=prompt))


def many(kind, count):
    """Return the JSON of a valid trace with `count` steps, drafts or prompt tokens, each tiny."""
    if kind == "steps":
        trace = builders.trace([builders.step([], 0, 2)] * count)
    elif kind == "drafts":
        trace = builders.trace([builders.step([1] * 255, 0, 2)] * (count // 256))
    else:
        prompt = random.Random(0).choices(range(1000), k=count)
        trace = builders.trace(builders.lengths([1]), prompt=prompt)
    return trace.model_dump_json(exclude_none=True).encode()


def visit(paths):
    """Upload files to a shared app as one run, and make the page's calls about it.

    Return the upload's `refusal`, or the `failure` of a call, or the longest `reply`'s length.
    """
    from tracing.ui.app import answer_call  # Gradio is slow to import

    workspace = People(Site(password="secret")).workspace("visitor")
    opened = json.loads(answer_call(workspace, "open_files", {"paths": list(map(str, paths))}))
    if "error" in opened:
        return {"refusal": opened["error"]}
    scope = opened["value"]["run"]
    about_a_scope = ("trace", "outline", "reports", "whole_set", "whatif", "request")
    calls = [(name, {"scope": scope}) for name in about_a_scope]
    calls += [("runs", {}), ("inside", {"scope": scope, "step": 0})]
    calls.append(("compare", {"scopes": [scope, "example-code"]}))
    for ending in ("html", "steps.csv", "slots.csv"):
        calls.append(("download", {"scope": scope, "format": ending}))
    longest = 0
    for name, arguments in calls:
        reply = answer_call(workspace, name, arguments)
        # The form rightly refuses to take over a setting that is out of its range.
        out_of_range = name == "request" and " must be " in reply[:100]
        if reply.startswith('{"error"') and not out_of_range:
            return {"failure": f"{name}: {reply[:300]}"}
        longest = max(longest, len(reply))
    return {"reply": longest}


def with_long_names(length, count):
    """Return the JSON of a trace with `count` settings under one name of this length."""
    settings = {"n" * length: dict.fromkeys(range(count), 0)}
    return with_json_at(sample(), ["run", "engine_args"], json.dumps(settings))


def read(path):
    """Open a file as its owner does, as results if it is named so, and work out its figures.

    Return the `refusal`, or else a `count` of what it holds.
    """
    try:
        if path.name.startswith("results"):
            results = load_results(path)
            bench_report(results)
            return {"count": len(results.arms)}
        return {"count": summarize(open_set(path)).steps}
    except UserError as error:
        return {"refusal": str(error)}
