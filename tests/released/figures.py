"""The figures that a program gets, as JSON. Each function takes the paths of some files."""

import dataclasses
import hashlib
import json
import re

import tracing
from tests.released.commands import json_of
from tests.released.observe import COSTS

POLICIES = ("chain", "no-selector", "verify:2", "tree:8", "cutoff:0.5", "ngram", "hybrid", "oracle")


def plain(result):
    return json.loads(json.dumps(dataclasses.asdict(result)))


def hashed(value):
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


def rows(frame):
    """Return a frame's rows. A list of steps in `where` stands as its hash."""
    if "where" in frame:
        frame = frame.assign(where=frame["where"].map(hashed))
    return json.loads(frame.to_json(orient="records"))


def rows_of_each(frames):
    return {name: rows(frame) for name, frame in frames.items()}


def column_hashes(frame):
    return {column: hashed(json.loads(frame[column].to_json(orient="values"))) for column in frame}


def findings(paths):
    return rows(tracing.doctor(paths)[["code", "severity"]])


def verdict(paths):
    return tracing.doctor(paths).attrs["verdict"]["kind"]


def exact_whatif(paths):
    return json_of("whatif --costs", COSTS, *paths)


def chosen_policies(paths):
    return rows_of_each(tracing.whatif(paths, policies=POLICIES))


def counters(paths):
    (path,) = paths
    return plain(tracing.engine_counters(path))


def released_steps(paths):
    """Return a hash of the steps' released columns. The part and the tags come after those."""
    steps = tracing.steps(paths).loc[:, :"seconds"]
    return hashed(json.loads(steps.to_json(orient="records")))


# By the name under which a release keeps each.
FIGURES = {
    "summary": lambda paths: plain(tracing.summarize(paths)),
    "step columns": lambda paths: column_hashes(tracing.steps(paths)),
    "slot columns": lambda paths: column_hashes(tracing.slots(paths)),
    "breakdown": lambda paths: rows_of_each(tracing.breakdown(paths)),
    "whatif": lambda paths: rows_of_each(tracing.whatif(paths)),
    "doctor": findings,
    "verdict": verdict,
    "exact whatif": exact_whatif,
    "chosen policies": chosen_policies,
    "counters": counters,
    "compare": lambda paths: json_of("compare", *paths),
    "scoreboard": lambda paths: rows_of_each(tracing.scoreboard(*paths)),
    # Only 35d8de0 keeps these.
    "steps": released_steps,
    "slots": lambda paths: hashed(json.loads(tracing.slots(paths).to_json(orient="records"))),
}


def without_keys(value, unwanted):
    """Return a JSON value without the keys, at any depth, that match a regular expression."""
    if isinstance(value, list):
        return [without_keys(item, unwanted) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key: without_keys(item, unwanted)
        for key, item in value.items()
        if not re.fullmatch(unwanted, key)
    }
