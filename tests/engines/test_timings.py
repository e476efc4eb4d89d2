"""Warm-up counts in no speed, and a phase is charged with the work that it gave any device."""

from types import SimpleNamespace

import pytest
import torch
from torch._dynamo.testing import CompileCounter

import tracing
from dflash2 import UserError
from tests.builders import step, trace
from tracing.engines import clock
from tracing.engines.listener import Listener
from tracing.engines.model_cache import MODELS
from tracing.features.bench.warm_up import warm_up
from tracing.features.record.answer import record
from tracing.request.options import resolve
from tracing.request.request import Request
from tracing.runs.tables.steady_timing import warm_up_steps


def timed(first, last, engine="transformers"):
    """Steps of two tokens in 0.125 s, but for the first and the shortened last."""
    steps = [
        step([1] * slots, 1, 2, timings={"backbone": backbone, "verify": 0.1})
        for slots, backbone in ((3, first), (3, 0.025), (3, 0.025), (1, last))
    ]
    total = sum(sum(fields["timings"].values()) for fields in steps)
    return trace(steps, engine=engine, decode_seconds=total, verify_seconds=[0.1] * 4)


@pytest.mark.parametrize(("first", "last"), [(0.025, 0.025), (30, 0.025), (30, 9)])
def test_compiling_changes_no_speed(first, last):
    assert tracing.summarize(timed(first, last)).tokens_per_second == pytest.approx(16)
    blocks = tracing.whatif(timed(first, last))["blocks"]
    assert list(blocks["speed-up"]) == pytest.approx([2 / 1.25] * 3)


def test_a_trace_of_only_warm_up_gives_no_speed(pair):
    short = tracing.record("Hello", **pair | {"max_new_tokens": 8})
    assert tracing.summarize(short).tokens_per_second is None
    with pytest.raises(UserError, match="the first warms up"):
        tracing.calibrate(short)


@pytest.fixture
def compiler(compile_with):
    return compile_with(CompileCounter())


@pytest.mark.slow
def test_only_warm_up_steps_compile(compiler, pair):
    counts = []
    made = record(
        Request.of("Hello"),
        resolve(pair | {"max_new_tokens": 20}),
        Listener(watch=lambda _: counts.append(compiler.frame_count)),
    )
    compiling = {s.position for i, s in enumerate(made.steps) if counts[i + 1] > counts[i]}
    assert len(compiling) > 1 and compiling <= {s.position for s in warm_up_steps(made)}


@pytest.mark.slow
def test_nothing_compiles_after_a_benchmarks_warm_up(compiler, pair):
    options = resolve(pair)
    with MODELS.engine(options) as engine:
        short, longer = (engine.chat.render(Request.of(text).messages) for text in ("a", "longer"))
        warm_up(engine, short, options.settings)
        before = compiler.frame_count
        engine.answer([longer], [options.settings], 1)
    assert compiler.frame_count == before > 0


@pytest.mark.parametrize("names", [["cuda:0", "cuda:1"], ["mps"], ["cuda:0", "cuda:1", "cpu"]])
def test_a_phase_is_charged_with_the_work_queued_on_any_device(names, monkeypatch):
    devices, now, queued = [torch.device(name) for name in names], [0.0], {}

    def finish(device):
        now[0] += queued.pop(device, 0)

    monkeypatch.setattr(torch.accelerator, "synchronize", finish)
    monkeypatch.setattr(clock, "time", SimpleNamespace(perf_counter=lambda: now[0]))
    timer = clock.Clock(devices)
    start = timer.mark()
    queued[[device for device in devices if device.type != "cpu"][-1]] = 5.0
    middle = timer.mark()
    end = timer.mark()
    assert (timer.seconds(start, middle), timer.seconds(middle, end)) == (5, 0)


def test_one_gpu_is_timed_by_events_in_its_own_stream(monkeypatch):
    streams = []
    event = SimpleNamespace(
        record=streams.append, synchronize=lambda: None, elapsed_time=lambda end: 20.0
    )
    monkeypatch.setattr(torch.cuda, "Event", lambda enable_timing: event)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda device: device.index)
    timer = clock.Clock({torch.device("cuda:1"), torch.device("cpu")})
    assert (timer.seconds(timer.mark(), timer.mark()), streams) == (0.02, [1, 1])


def test_decoding_never_offers_attention_to_cudnn(pair, monkeypatch):
    real, offered = torch.nn.functional.scaled_dot_product_attention, []

    def attention(*inputs, **how):
        offered.append(torch.backends.cuda.cudnn_sdp_enabled())
        return real(*inputs, **how)

    monkeypatch.setattr(torch.nn.functional, "scaled_dot_product_attention", attention)
    steps = len(tracing.record("Hello", **pair).steps)
    assert offered == [False] * (4 + steps * (4 + 2))  # the target's layers, and the drafter's
    assert torch.backends.cuda.cudnn_sdp_enabled()


def test_a_speed_from_the_transformers_engine_says_so(cli, flags, prompts, tmp_path):
    def says_so(*words):
        return "say little about a server's" in " ".join(str(cli(*words)).split())

    local, served = (timed(1, 1, name).save(tmp_path / name) for name in ("transformers", "vllm"))
    for words in (["show"], ["show", "--json"], ["whatif"], ["whatif", "--json"]):
        assert (says_so(*words, local), says_so(*words, served)) == (True, False)
    words = ["bench", *flags, "--prompts", prompts, "--limit", 1, "--out", tmp_path / "b"]
    assert says_so(*words) and says_so(*words, "--json")
