"""The names that a program sees: parameters, flags, result fields, frame columns and JSON keys."""

import contextlib
import inspect
import json
from pathlib import Path

import pandas as pd
import typer

import dflash2
import tracing
from tests.released.commands import FLAGS, PAIR, json_of, run
from tests.released.releases import ROOT
from tracing.cli.main import build

EXAMPLES = ROOT / "assets" / "examples"
ARITHMETIC = EXAMPLES / "arithmetic.json.gz"
DSPARK = EXAMPLES / "dspark.json.gz"
TWO_METHODS = [ARITHMETIC, ROOT / "tests" / "fixtures" / "v1" / "dspark.json"]
THREE_PROMPTS = [EXAMPLES / f"{name}.json.gz" for name in ("arithmetic", "code", "prose")]
COSTS = "1=12,8=14,32=21,draft=2"
STEP_HOOKS = ("start", "backbone", "head", "draft", "verify", "accept", "commit")
LAYER_HOOKS = ("convolution", "attention", "layer")


def public_names():
    """Yield each name in the two `__all__` lists, with its package's before it, and its value."""
    for package in (dflash2, tracing):
        for name in package.__all__:
            yield f"{package.__name__}.{name}", getattr(package, name)


def is_ours(cls):
    return cls.__module__.startswith(("dflash2", "tracing"))


def class_attributes(cls):
    """Return the public attributes that this project gives a class, inherited ones too."""
    names = {name for base in cls.__mro__ if is_ours(base) for name in vars(base)}
    return sorted(name for name in names if not name.startswith(("_", "model_")))


def members(value):
    """Return the names of an object's public fields, properties and methods."""
    names = {*getattr(value, "__dict__", ()), *getattr(value, "_modules", ())}
    fields = [name for name in names if not name.startswith(("_", "model_"))]
    return sorted({*fields, *class_attributes(type(value))})


def default_of(parameter):
    if parameter.default is inspect.Parameter.empty:
        return "required"
    if isinstance(parameter.default, str | int | float | None):
        return repr(parameter.default)
    return "optional"


def parameters(function):
    """Return each parameter as its name, its kind and its default."""
    return [
        [parameter.name, parameter.kind.name, default_of(parameter)]
        for parameter in inspect.signature(function).parameters.values()
    ]


def signatures():
    """Return the parameters of every public function, class and method."""
    by_name = {}
    for name, value in public_names():
        takes_any_arguments = name.endswith(("UserError", "Warning"))
        by_name[name] = [] if takes_any_arguments else parameters(value)
        if not inspect.isclass(value):
            continue
        for attribute in class_attributes(value):
            method = inspect.getattr_static(value, attribute)
            if inspect.isfunction(method):
                by_name[f"{name}.{attribute}"] = parameters(method)
    return by_name


def command_parameters():
    group = typer.main.get_command(build())
    return {name: group.get_command(None, name).params for name in group.list_commands(None)}


def flags():
    """Return, by command and flag, whether it is a switch, repeats, is needed, and its default."""
    by_command = {}
    for command, options in command_parameters().items():
        by_command[command] = {}
        for option in options:
            is_switch = getattr(option, "is_flag", None)
            repeats = option.multiple or option.nargs == -1
            for word in [*option.opts, *option.secondary_opts]:
                by_command[command][word] = [
                    is_switch,
                    repeats,
                    option.required,
                    str(option.default),
                ]
    return by_command


def key_paths(value, prefix=""):
    """Return every key in a JSON value as a dotted path. Keys that are numbers are data."""
    paths = set()
    if isinstance(value, list):
        for item in value:
            paths |= key_paths(item, prefix)
    elif isinstance(value, dict):
        for key, item in value.items():
            if key.isdigit():
                paths |= key_paths(item, prefix)
            else:
                paths.add(prefix + key)
                paths |= key_paths(item, f"{prefix}{key}.")
    return paths


def schema_fields(schema, definitions, prefix=""):
    """Return every field of a JSON Schema as a dotted path, whatever its definitions are called."""
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]]
    paths = set()
    for name, field in schema.get("properties", {}).items():
        paths.add(prefix + name)
        paths |= schema_fields(field, definitions, f"{prefix}{name}.")
    parts = [*schema.get("anyOf", ()), schema.get("items"), schema.get("additionalProperties")]
    for part in parts:
        if isinstance(part, dict):
            paths |= schema_fields(part, definitions, prefix)
    return paths


def hook_values(target, drafter):
    """Return what each hook point hands over first."""
    hooks = dflash2.Hooks()
    values = {}
    with contextlib.ExitStack() as stack:
        for point in (*STEP_HOOKS, *LAYER_HOOKS):

            def keep(value, point=point):
                values.setdefault(point, value)

            stack.enter_context(hooks.attach(point, keep))
        list(dflash2.generate(target, drafter, [1], dflash2.Settings(max_new_tokens=4), hooks))
    return values


def algorithm_results():
    target = dflash2.load_target("target", device="cpu")
    drafter = dflash2.load_drafter("drafter", device="cpu")
    by_point = hook_values(target, drafter)
    objects = {
        "Target": target,
        "Drafter": drafter,
        "DrafterConfig": drafter.config,
        "Settings": dflash2.Settings(),
    }
    for point in ("draft", "accept", "commit", *LAYER_HOOKS):
        objects[f"hook {point}"] = by_point[point]
    names = {f"fields of {name}": members(value) for name, value in objects.items()}
    return {"hook points": sorted(by_point)} | names


def result_objects(trace):
    comparison = tracing.compare(ARITHMETIC, DSPARK)
    counters = tracing.engine_counters("counters/vllm.log")
    (replayed, *_) = tracing.replay_many("served.jsonl", "new-replays", **PAIR)
    logged = tracing.load(replayed).logged
    inside = tracing.inside(trace, [0]).steps[0].inside
    return {
        "Trace": trace,
        "Run": trace.run,
        "Step": trace.steps[0],
        "prompt": trace.prompt,
        "output": trace.output,
        "logged": logged,
        "logged counters": logged.counters,
        "inside": inside,
        "summarize": tracing.summarize(trace),
        "check": tracing.check(trace),
        "compare": comparison,
        "partings": comparison.partings[0],
        "engine_counters": counters,
        "engine_counters trend": counters.trend[0],
        "RunFailed": tracing.RunFailed(trace),
    }


def result_frames(trace):
    frames = {
        "steps": tracing.steps(TWO_METHODS),
        "slots": tracing.slots(TWO_METHODS),
        "doctor": tracing.doctor(TWO_METHODS),
        "list_runs": tracing.list_runs(),
    }
    groups = {
        "breakdown": tracing.breakdown(TWO_METHODS),
        "whatif": tracing.whatif(tracing.calibrate(trace)),
        "exact whatif": tracing.whatif(THREE_PROMPTS, policies=["verify:3"], costs=COSTS),
        "compare": tracing.compare(ARITHMETIC, DSPARK).frames(),
        "scoreboard": tracing.scoreboard("whole-tagged-set", "no-selector-set"),
    }
    for function, group in groups.items():
        for name, frame in group.items():
            frames[f"{function} {name}"] = frame
    for table in ("steps", "slots"):
        exported = tracing.export(ARITHMETIC, f"{table}.csv", table=table)
        frames[f"exported {table}"] = pd.read_csv(exported, dtype=object)
    return frames


def json_answers(trace):
    trace.save("run.json")
    tracing.replay(trace, selector=False).save("other.json")
    answers = {
        "show": json_of("show --breakdown --steps", *TWO_METHODS),
        "show of counters": json_of("show counters/vllm.log"),
        "show of several counters": json_of("show counters/vllm.log counters/vllm.prom"),
        "doctor": json_of("doctor run.json"),
        "doctor of counters": json_of("doctor counters/vllm.log"),
        "whatif": json_of("whatif run.json --calibrate"),
        "exact whatif": json_of("whatif --policy verify:3 --costs", COSTS, ARITHMETIC),
        "check": json_of("check run.json"),
        "compare": json_of("compare run.json other.json"),
        "compare of sets": json_of("compare whole-tagged-set no-selector-set"),
        "compare of one run": json_of("compare whole-tagged-set"),
        "inside": json_of("inside run.json --step 0"),
        "runs": json_of("runs whole-tagged-set"),
        "bench": json_of(f"bench {FLAGS} --prompts prompts.txt --limit 2 --out new-bench"),
        "doctor's attrs": tracing.doctor(trace).attrs,
    }
    answers["results.json"] = json.loads(Path("new-bench/results.json").read_bytes())
    answers["trace"] = json.loads(Path("run.json").read_bytes())
    return answers


def results():
    """Return fields, columns and keys, by what gives them. It needs the newest release's files."""
    names = algorithm_results()
    trace = tracing.record("one", **PAIR)
    for name, value in result_objects(trace).items():
        names[f"fields of {name}"] = members(value)
    for name, frame in result_frames(trace).items():
        names[f"columns of {name}"] = [f"{column}: {kind}" for column, kind in frame.dtypes.items()]
    for name, value in json_answers(trace).items():
        names[f"keys of {name}"] = sorted(key_paths(value))
    _, printed = run("schema")
    for name, schema in (("schema", json.loads(printed)), ("json_schema", tracing.json_schema())):
        names[f"fields in {name}"] = sorted(schema_fields(schema, schema["$defs"]))
    for name, value in public_names():
        if inspect.isclass(value) and issubclass(value, BaseException):
            names[f"bases of {name}"] = [cls.__name__ for cls in value.__mro__ if not is_ours(cls)]
    return names


def selftest_keys():
    """Return the keys of `selftest --json`, without those that describe this machine."""
    keys = key_paths(json_of("selftest --device cpu"))
    return sorted(key for key in keys if not key.startswith("machine."))
