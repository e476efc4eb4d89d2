"""What reads a trace whose drafts vLLM made with an option that no replay has."""

import pytest

import tracing
from tests.builders import RUN, lengths, trace
from tests.features.doctor.test_doctor import cross_checked
from tracing.features.export.redaction import redacted
from tracing.features.whatif.engine_settings import settings_by_engine
from tracing.features.whatif.policies import baseline
from tracing.format.trace import Run
from tracing.report.names import described


def scaled(scale, counts=(3, 4), temperature=0.8):
    sampling = RUN["sampling"] | {"temperature": temperature}
    run = {"engine": "vllm", "sampling": sampling, "method": "dflash", "selector": False}
    return trace(lengths(counts * 40), **run, engine_args={"draft_temperature_scale": scale})


def severities(traces):
    findings = tracing.doctor(traces)
    return list(findings.severity[findings.code == "draft-option"])


def test_the_scale_is_told_only_where_it_changed_the_drafts():
    assert severities(scaled(2.0)) == severities(redacted(scaled(2.0))) == ["note"]
    assert severities(scaled(2.0, counts=(0,))) == ["warning"]
    assert severities(scaled(1.0)) == severities(scaled(2.0, temperature=0)) == []
    assert "temperature 0.8 · drafts at 2 times that" in described(scaled(2.0).run, "run")
    assert "drafts" not in described(scaled(1.0).run, "run")


def test_runs_of_two_scales_are_unlike():
    findings = tracing.doctor([scaled(1.0), scaled(2.0)]).set_index("code")
    assert "draft_temperature_scale (1.0" in findings.evidence["unlike-runs"]


def test_exact_whatif_says_that_it_leaves_the_scale_out(pair):
    recorded = tracing.record("one", **pair, temperature=0.8)
    recorded.run.engine_args["draft_temperature_scale"] = 2.0
    with pytest.warns(tracing.SetWarning, match="2 times the target's.*not simulated"):
        tracing.whatif(recorded, policies="verify:2")


def test_the_cross_check_blames_no_engine_for_an_option():
    def other_logits(source):
        source.steps[3].unary[0][0] += 1

    def with_the_option(source):
        other_logits(source)
        source.run.engine_args["dspark_draft_topk"] = 4

    assert [code for code, _ in cross_checked(other_logits)] == ["engine-differs"]
    assert [code for code, _ in cross_checked(with_the_option)] == ["cannot-tell"]


def test_vllm_is_not_advised_for_a_drafter_with_gemmas_norm():
    plain = Run(**RUN, slots=7)
    gemma = Run(**RUN, slots=7, drafter_settings={"use_gemma_norm": True})
    before, after = (settings_by_engine(baseline(run), run).keys() for run in (plain, gemma))
    assert before - after == {"vLLM"}
