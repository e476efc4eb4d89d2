"""What a program sees of DFlash2 Lens. It runs unchanged on a release and on this checkout."""

import contextlib
import dataclasses
import hashlib
import inspect
import io
import json
import re
from pathlib import Path

import typer

import dflash2
import tracing
from tracing.cli.main import build, main

ROOT = Path(__file__).parents[2]
EXAMPLES, FIXTURES = ROOT / "assets" / "examples", ROOT / "tests" / "fixtures" / "v1"
PAIR = {"target": "target", "drafter": "drafter", "device": "cpu", "max_new_tokens": 20}
FLAGS = [word for key, x in PAIR.items() for word in (f"--{key.replace('_', '-')}", x)]


def command(*words):
    """Its exit status and output."""
    with contextlib.redirect_stdout(io.StringIO()) as out:
        try:
            main([str(word) for word in words])
        except SystemExit as ended:
            return ended.code, out.getvalue()


def answer(*words):
    status, out = command(*words, "--json")
    assert status == 0, words
    return json.loads(out)


def parameters(function):
    """Each as its name, its kind, and its default where that is a plain value."""

    def default(value):
        if value is inspect.Parameter.empty:
            return "required"
        return repr(value) if isinstance(value, str | int | float | None) else "optional"

    own = inspect.signature(function).parameters.values()
    return [[p.name, p.kind.name, default(p.default)] for p in own]


def members(value):
    """The public attributes that this project's own classes give an object."""
    ours = [c for c in type(value).__mro__ if c.__module__.startswith(("dflash2", "tracing"))]
    names = {name for c in ours for name in vars(c)} | set(getattr(value, "__dict__", ()))
    names |= set(getattr(value, "_modules", ()))
    return sorted(name for name in names if not name.startswith(("_", "model_")))


def signatures():
    found = {}
    for package in (dflash2, tracing):
        for name in package.__all__:
            value, full = getattr(package, name), f"{package.__name__}.{name}"
            found[full] = [] if name.endswith(("UserError", "Warning")) else parameters(value)
            for method, function in vars(value).items() if inspect.isclass(value) else ():
                if inspect.isfunction(function) and not method.startswith("_"):
                    found[f"{full}.{method}"] = parameters(function)
    return found


def flags():
    """By command, whether each flag is a switch, repeats or is needed, and its default."""
    group = typer.main.get_command(build())
    return {
        name: {
            word: [
                getattr(p, "is_flag", None),
                p.multiple or p.nargs == -1,
                p.required,
                str(p.default),
            ]
            for p in one.params
            for word in [*p.opts, *p.secondary_opts]
        }
        for name in group.list_commands(None)
        if (one := group.get_command(None, name))
    }


def key_paths(value, prefix=""):
    """Every key of a JSON value, but those that are data, such as a histogram's."""
    if isinstance(value, list):
        return {path for item in value for path in key_paths(item, prefix)}
    if not isinstance(value, dict):
        return set()
    named = {key: item for key, item in value.items() if not key.isdigit()}
    return {prefix + key for key in named}.union(
        *(key_paths(item, f"{prefix}{key}.") for key, item in named.items())
    )


def results():
    """Fields, columns and keys, by what gives them. It runs in a copy of the stored files."""
    run, both = (
        tracing.record("one", **PAIR),
        [EXAMPLES / "arithmetic.json.gz", FIXTURES / "dspark.json"],
    )
    run.save("run.json")
    other = tracing.replay(run, selector=False)
    other.save("other.json")
    comparison, hooks, seen = (
        tracing.compare(both[0], EXAMPLES / "dspark.json.gz"),
        dflash2.Hooks(),
        {},
    )
    target, drafter = (
        dflash2.load_target("target", device="cpu"),
        dflash2.load_drafter("drafter", device="cpu"),
    )
    with contextlib.ExitStack() as stack:
        for point in ("start", "backbone", "head", "draft", "verify", "accept", "commit"):
            stack.enter_context(hooks.attach(point, lambda x, p=point: seen.setdefault(p, x)))
        list(dflash2.generate(target, drafter, [1], dflash2.Settings(max_new_tokens=4), hooks))
    objects = {f"hook {point}": seen[point] for point in ("draft", "accept", "commit")}
    objects |= {"Trace": run, "Run": run.run, "Step": run.steps[0], "Target": target}
    objects |= {"Drafter": drafter, "DrafterConfig": drafter.config, "Settings": dflash2.Settings()}
    objects |= {"summarize": tracing.summarize(run), "check": tracing.check(run)}
    objects |= {"compare": comparison, "partings": comparison.partings[0]}
    frames = {
        "steps": tracing.steps(both),
        "slots": tracing.slots(both),
        "doctor": tracing.doctor(both),
    }
    frames |= {f"breakdown {name}": x for name, x in tracing.breakdown(both).items()}
    frames |= {f"whatif {name}": x for name, x in tracing.whatif(tracing.calibrate(run)).items()}
    frames |= {f"compare {name}": x for name, x in comparison.frames().items()}
    bench = ("bench", *FLAGS, "--prompts", "prompts.txt", "--limit", 2, "--out", "new-bench")
    answers = {
        "show": answer("show", *both, "--breakdown", "--steps"),
        "doctor": answer("doctor", "run.json"),
        "whatif": answer("whatif", "run.json", "--calibrate"),
        "check": answer("check", "run.json"),
        "compare": answer("compare", "run.json", "other.json"),
        "bench": answer(*bench),
        "results.json": json.loads(Path("new-bench/results.json").read_text()),
        "trace": json.loads(Path("run.json").read_text()),
    }
    return (
        {"hook points": sorted(seen)}
        | {f"fields of {name}": members(value) for name, value in objects.items()}
        | {f"columns of {n}": [f"{c}: {t}" for c, t in x.dtypes.items()] for n, x in frames.items()}
        | {f"keys of {name}": sorted(key_paths(value)) for name, value in answers.items()}
    )


def figures(paths):
    """Every figure of these traces as one set. Long tables stand as their hashes."""

    def rows(frame):
        return json.loads(frame.to_json(orient="records"))

    def hashed(value):
        return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]

    def short(frame):
        return rows(frame.assign(where=frame["where"].map(hashed)) if "where" in frame else frame)

    def as_released(sentence):
        return re.sub(r"an acceptance probability of (\S+%)", r"a \1 chance to stand", sentence)

    reasons = answer("show", *paths, "--steps")["reasons"]
    return {
        "summary": json.loads(json.dumps(dataclasses.asdict(tracing.summarize(paths)))),
        "steps": hashed(rows(tracing.steps(paths))),
        "slots": hashed(rows(tracing.slots(paths))),
        "reasons": hashed([list(map(as_released, own)) for own in reasons]),
        "breakdown": {name: short(frame) for name, frame in tracing.breakdown(paths).items()},
        "whatif": {name: rows(frame) for name, frame in tracing.whatif(paths).items()},
        "doctor": rows(tracing.doctor(paths)[["code", "severity", "evidence"]]),
    }
