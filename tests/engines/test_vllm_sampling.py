"""What depends on vLLM's version and on its drafting options, in made-up runs."""

import math

import pytest

from dflash2 import Settings, UserError
from tests.builders import RUN
from tests.engines.test_assembly import EVENT
from tracing.engines.vllm import protocol
from tracing.engines.vllm.assembly import assemble
from tracing.format.trace import Run

SAMPLED = Settings(temperature=1)


def on_vllm(version, temperature=1.0, **engine_args):
    sampling = RUN["sampling"] | {"temperature": temperature}
    fields = {"versions": {"vllm": version}, "sampling": sampling, "engine_args": engine_args}
    return Run(**RUN | fields | {"engine": "vllm"})


@pytest.mark.parametrize(
    ("temperature", "scale", "of_drafts"),
    [(0.5, 1.0, 0.5), (0.5, 3.0, 1.5), (0.5, 0.001, 0.01), (0.001, 50.0, 0.5)],
)
def test_q_has_the_drafts_temperature(temperature, scale, of_drafts):
    run = on_vllm("0.36.0", temperature, draft_temperature_scale=scale)
    report = {"tokens": [9, 2, 7], "finish": "length", "events": [EVENT]}
    step = list(assemble(run, [1, 2, 3], [report]))[1].step
    # The slot's two scores lie 1 apart.
    assert step.q[0][1] == pytest.approx(1 / (1 + math.exp(1 / of_drafts)), rel=1e-3, abs=0)


@pytest.mark.parametrize(
    ("version", "refused"),
    {"0.28.0": True, "0.34.0": True, "dev": True, "0.35.0+cpu": False, "1.0.0rc1": False}.items(),
)
def test_min_p_follows_the_version_that_runs_the_models(version, refused):
    reasons = protocol.unsupported(on_vllm(version), Settings(temperature=1, min_p=0.1))
    assert ("min_p" in reasons) == refused


def test_an_older_tap_on_a_vllm_that_may_scale_gives_no_sampled_drafts():
    silent = on_vllm("0.36.0")
    with pytest.raises(UserError, match="too old to report draft_temperature_scale"):
        protocol.check_q_is_known(silent, SAMPLED)
    protocol.check_q_is_known(silent, Settings())
    protocol.check_q_is_known(silent.model_copy(update={"draft_sampling": "greedy"}), SAMPLED)
    protocol.check_q_is_known(on_vllm("0.35.0"), SAMPLED)
    protocol.check_q_is_known(on_vllm("0.36.0", draft_temperature_scale=1.0), SAMPLED)
