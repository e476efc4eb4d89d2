"""The settings that what-if names, on a stock vLLM: it must take the steps that were simulated."""

import gc
import json
import re
import shlex
import shutil
from importlib.metadata import version

import numpy as np
import pytest
from packaging.version import Version

import tracing
from tests import tiny
from tests.vllm.conftest import ARGUMENTS, ON_CPU
from tracing.features.whatif.kept import kept_for
from tracing.features.whatif.policies import parse_policy
from tracing.features.whatif.simulate import steps_of
from tracing.runs.tables.trace_set import open_set

pytestmark = pytest.mark.filterwarnings("ignore::tracing.SetWarning")
VERSION = "0.35" if Version(version("vllm")) >= Version("0.35") else "0.28"
LOOKUP = {"0.35": "ngram-padded:3", "0.28": "ngram-earliest:3"}
TOKENS = 12
PROMPTS = ["one", "two", "six", *map(str, range(100))]


def recorded(prompt, options):
    """A trace that what-if drafts as vLLM does, with whole blocks up to the answer's end."""
    trace = tracing.record(prompt, **options | {"max_new_tokens": TOKENS})
    trace.run.engine = "vllm"
    return trace


def telling_traces(options, spec, rivals):
    """Answers on which each rival, a policy that a wrong setting might give, takes other steps."""
    traces = []
    for prompt in PROMPTS:
        trace = recorded(prompt, options)
        if not trace.steps:
            continue
        tracing.whatif(trace, policies=[spec, *rivals])
        alike = [rival for rival in rivals if simulated(trace, rival) == simulated(trace, spec)]
        if alike != rivals or len(traces) < 2:
            traces.append(trace)
        rivals = alike
        if len(traces) > 1 and not rivals:
            return traces
    pytest.fail(f"No prompt tells {spec} from {rivals}.")


def costs_that_favour(drafts):
    """Only plain decoding and a verify of so many drafts are cheap."""
    times = dict.fromkeys(range(1, 9), 1000) | {1: 10, drafts + 1: 10}
    return ",".join(f"{width}={ms}" for width, ms in times.items()) + ",draft=0"


def recommended(traces, spec, costs):
    """What the recommendation says for the installed version, which must be this policy."""
    (servers,) = tracing.whatif(traces, policies=spec, costs=costs)["recommendation"].servers
    (choice,) = [server for server in servers if server["version"] == VERSION]
    assert choice["policy"] == spec
    return choice


def simulated(trace, spec):
    """The tokens that each step gives."""
    policy = parse_policy(spec)
    (lattices,) = kept_for(open_set(trace), 0, trace.run, [policy]).values()
    return [step.length for step in steps_of(policy, lattices)]


def as_the_note_says(note, drafter, tmp_path):
    """The drafter, or a copy of it whose config has the architecture that the note asks for."""
    if note is None:
        return drafter
    old, new = re.findall(r"\w+Model", note)
    config = shutil.copytree(drafter, tmp_path / "renamed") / "config.json"
    config.write_text(config.read_text().replace(old, new))
    return config.parent


def arguments_of(setting, drafter, monkeypatch):
    """The arguments of `vllm.LLM` that a setting's words mean. Its variables are set."""
    *words, flag, config = shlex.split(setting.replace("DRAFTER", str(drafter)))
    assert flag == "--speculative-config"
    arguments = {"speculative_config": json.loads(config)}
    monkeypatch.delenv("VLLM_USE_V2_MODEL_RUNNER", raising=False)  # which tracing on vLLM sets
    for word in words:
        if "=" in word:
            monkeypatch.setenv(*word.split("="))
        elif word == "--async-scheduling":
            arguments["async_scheduling"] = True
        else:
            assert word in ("vllm", "serve", "TARGET")
    return arguments


@pytest.fixture(autouse=True)
def as_on_a_gpu(monkeypatch):
    """On a CPU, vLLM overrules --async-scheduling, and Triton's interpreter refuses a bool."""
    if not ON_CPU:
        return
    from triton.runtime import interpreter
    from vllm.platforms.cpu import CpuPlatform

    update = CpuPlatform.check_and_update_config
    convert = interpreter._implicit_cvt

    def keeping_the_flag(config):
        is_async = config.scheduler_config.async_scheduling
        update(config)
        config.scheduler_config.async_scheduling = is_async

    def converted(value):
        return convert(int(value) if isinstance(value, bool) else value)

    monkeypatch.setattr(CpuPlatform, "check_and_update_config", staticmethod(keeping_the_flag))
    monkeypatch.setattr(interpreter, "_implicit_cvt", converted)


def served(target, arguments, traces):
    """The tokens that each step gives for each prompt. The requests run in one batch."""
    from vllm import LLM, SamplingParams
    from vllm.sampling_params import RequestOutputKind

    tracing.free_models()
    llm = LLM(model=str(target), dtype="float32", **ARGUMENTS | arguments)
    engine = llm.llm_engine
    for number, trace in enumerate(traces):
        parameters = SamplingParams(
            temperature=0,
            max_tokens=len(trace.output.token_ids),
            ignore_eos=True,
            output_kind=RequestOutputKind.DELTA,
        )
        engine.add_request(str(number), {"prompt_token_ids": trace.prompt.token_ids}, parameters)
    pieces = [[] for _ in traces]
    try:
        while engine.has_unfinished_requests():
            for output in engine.step():
                pieces[int(output.request_id)].append(list(output.outputs[0].token_ids))
    finally:
        engine.engine_core.shutdown()
        del llm, engine
        gc.collect()
    for answer, trace in zip(pieces, traces, strict=True):
        assert np.concatenate(answer).tolist() == trace.output.token_ids
    return [[len(piece) for piece in answer[1:]] for answer in pieces]  # the first is the prefill's


@pytest.fixture
def assert_steps_as_promised(tmp_path, monkeypatch):
    def check(options, spec, rivals, costs):
        traces = telling_traces(options, spec, rivals)
        promised = recommended(traces, spec, costs)
        drafter = as_the_note_says(promised["note"], options["drafter"], tmp_path)
        arguments = arguments_of(promised["setting"], drafter, monkeypatch)
        lengths = served(options["target"], arguments, traces)
        assert lengths == [simulated(trace, spec) for trace in traces]
        assert sum(map(len, lengths)) == promised["steps"]

    return check


@pytest.mark.parametrize(
    ("method", "spec", "drafts", "rivals"),
    [
        ("dflash2", "block:6", 5, ["chain"]),
        ("dflash2", "verify:1", 1, ["chain", "block:2"]),
        ("dflash", "block:3", 2, ["block:2"]),
        ("dflash", "verify:1", 1, ["chain"]),
        ("dspark", "block:2", 2, ["block:1"]),
        ("dspark", "verify:1", 1, ["chain"]),
    ],
)
def test_a_drafters_setting(
    method, spec, drafts, rivals, models, on_torch, assert_steps_as_promised
):
    options = on_torch | {"drafter": models / method}
    costs = costs_that_favour(drafts)
    assert_steps_as_promised(options, spec, rivals, costs)


def test_a_draft_models_setting(on_torch, tmp_path, assert_steps_as_promised):
    options = on_torch | {"drafter": tiny.saved(tiny.nearby(tiny.target(head_dim=32)), tmp_path)}
    costs = costs_that_favour(2)
    assert_steps_as_promised(options, "block:3", ["chain"], costs)


def test_lookups_setting(on_torch, assert_steps_as_promised):
    rivals = ["ngram:3", *(spec for spec in LOOKUP.values() if spec != LOOKUP[VERSION])]
    costs = "1=10,4=10,draft=1000"
    assert_steps_as_promised(on_torch, LOOKUP[VERSION], rivals, costs)
