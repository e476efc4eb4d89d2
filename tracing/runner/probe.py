"""The doctor's experiments: replay with likely fixes, and report those that clearly help."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from dflash2.errors import UserError
from tracing.analysis.doctor import Finding
from tracing.analysis.doctor.across import cross_check
from tracing.analysis.doctor.finding import ENOUGH
from tracing.analysis.doctor.settings import CODES
from tracing.analysis.intervals import z_score
from tracing.analysis.likelihood import step_likelihoods
from tracing.engines.interface import Progress, silent
from tracing.format.trace import Run, Trace
from tracing.request.options import Options, options_from
from tracing.runner.check import check
from tracing.runner.replay import replay
from tracing.tables.trace_set import TraceSet, open_set

_ENOUGH_STEPS = 1500
_CLEAR_Z, _CLEAR_GAIN = 2.33, 0.05  # in standard errors, and in nats a slot


@dataclass(frozen=True)
class Fix:
    code: str
    description: str
    advice: str
    models: dict[str, Any]  # the fields of `Models` that it changes


def probe(
    traces: TraceSet, changes: Mapping[str, Any], progress: Progress = silent
) -> list[Finding]:
    """`changes` are options that differ from the first trace's, such as where its models lie."""
    numbered = _chosen(traces)
    chosen = list(numbered.values())
    options = [options_from(trace, changes) for trace in chosen]
    progress("Replaying as recorded", 0)
    # A short text has too few steps to show a small fault, so draft between its anchors too.
    stride = 1 + sum(len(trace.output.token_ids) for trace in chosen) // _ENOUGH_STEPS

    def replays(models: dict[str, Any], report: Progress = silent) -> list[Trace]:
        return [
            replay(
                trace,
                replace(own, models=replace(own.models, **models)),
                report,
                anchors=_anchors(trace, stride),
            )
            for trace, own in zip(chosen, options, strict=True)
        ]

    baseline = replays({}, progress)
    findings = list(_against_source(chosen, options, baseline[0].run))
    fixes = list(_fixes(baseline[0].run, options[0]))
    for done, fix in enumerate(fixes, 1):
        progress(f"Replaying with {fix.description}", done / (len(fixes) + 2))
        findings += _if_it_helps(fix, chosen, baseline, replays(fix.models))
    if not any(finding.severity != "note" for finding in findings):
        steps = sum(len(trace.steps) for trace in chosen)
        attempts = "; ".join(fix.description for fix in fixes)
        part = f" of {len(chosen)} of the {len(traces)} traces" * (len(chosen) < len(traces))
        text = f"None of these clearly helps on {steps} steps{part}: {attempts}."
        findings.append(Finding("probe", "note", text, "More prompts would show smaller effects."))
    if chosen[0].kind == "run" and chosen[0].run.sampling.temperature == 0:
        only = f"Only trace {min(numbered) + 1} was checked. " * (len(traces) > 1)
        findings.append(check(chosen[0], options[0], progress).finding(only))
    return findings


def _chosen(traces: TraceSet) -> dict[int, Trace]:
    """The first traces that share one drafter, until there are enough steps."""
    usable = {
        i: one.run
        for i, one in enumerate(traces.headers)
        if one.steps and one.run.has_weights and one.run.method not in ("draft_model", "mtp")
    }
    if not usable:
        raise UserError("A probe needs a trace with a block drafter and at least one step.")
    chosen: dict[int, Trace] = {}
    first = usable[min(usable)]
    for index, run in usable.items():
        keys = ("target", "drafter", "drafter_settings")
        same = all(getattr(run, key) == getattr(first, key) for key in keys)
        if same and sum(len(one.steps) for one in chosen.values()) < _ENOUGH_STEPS:
            chosen[index] = traces.load(index)
    return chosen


def _against_source(sources: list[Trace], options: list[Options], here: Run) -> Iterator[Finding]:
    then, now = sources[0].run.drafter, here.drafter
    if then and now and then.hash and now.hash and then.hash != now.hash:
        yield Finding(
            "weights-differ",
            "warning",
            f"The trace's drafter has the hash {then.hash[:12]}; the one here, {now.hash[:12]}.",
            "The probe used the weights found here. Pin them with --drafter-revision.",
        )
    elif sources[0].run.engine != here.engine:
        for source, own in zip(sources, options, strict=True):
            yield cross_check(open_set(source), open_set(replay(source, own)))


def _fixes(run: Run, options: Options) -> Iterator[Fix]:
    settings, overrides = run.drafter_settings, options.models.overrides
    for key in run.checkpoint_settings:
        rest = {name: value for name, value in overrides.items() if name != key}
        code, advice = CODES.get(key, "settings-changed"), f"Stop overriding {key}."
        if rest != overrides and key not in ("block_size", "layer_types", "num_target_layers"):
            yield Fix(code, f"the checkpoint's own {key}", advice, {"overrides": rest})
    depth = settings.get("num_target_layers") or max(settings["target_layer_ids"]) + 1
    for shift in (1, -1):
        ids = [min(max(i + shift, -1), depth - 1) for i in settings["target_layer_ids"]]
        if ids not in (
            settings["target_layer_ids"],
            run.checkpoint_settings.get("target_layer_ids"),
        ):
            advice = f"Use --set target_layer_ids={','.join(map(str, ids))}, and mend the config."
            changed = {"overrides": overrides | {"target_layer_ids": ids}}
            yield Fix("layer-ids", f"the layer ids shifted by {shift:+}", advice, changed)
    if "rope_parameters" not in run.checkpoint_settings:
        for theta in {1e4, 1e6, 1e7} - {settings["rope_parameters"].get("rope_theta")}:
            advice = f"Use --set rope_theta={theta:.0f}; the config may hold the target's value."
            changed = {"overrides": overrides | {"rope_theta": theta}}
            yield Fix("rope", f"a RoPE theta of {theta:,.0f}", advice, changed)
    if run.drafter and run.drafter.dtype != "float32":
        advice = "Raise the drafter's precision: --drafter-dtype bfloat16, or float32."
        yield Fix("low-precision", "the drafter in float32", advice, {"drafter_dtype": "float32"})


def _anchors(trace: Trace, stride: int) -> list[int]:
    own = {step.position for step in trace.steps}
    return sorted(own.union(range(min(own), max(own), stride)))


def _length(sources: list[Trace], replays: list[Trace]) -> float:
    """The acceptance length at the sources' own anchors."""
    lengths = []
    for source, again in zip(sources, replays, strict=True):
        accepted = {step.position: step.accepted for step in again.steps}
        lengths += [accepted[step.position] + 1 for step in source.steps]
    return sum(lengths) / len(lengths)


def _if_it_helps(
    fix: Fix, sources: list[Trace], baseline: list[Trace], tried: list[Trace]
) -> Iterator[Finding]:
    """Acceptance moves in whole tokens, too coarsely for one prompt; the likelihood decides."""
    before, after = ([x for t in side for x in step_likelihoods(t)] for side in (baseline, tried))
    gains = [b - a for a, b in zip(before, after, strict=True)]
    gain, z = sum(gains) / len(gains), z_score(gains)
    if len(gains) >= ENOUGH and z > _CLEAR_Z and gain > _CLEAR_GAIN:
        yield Finding(
            fix.code,
            "warning",
            f"With {fix.description} the drafter foresees the same text better, by {gain:.2f} nats "
            f"a slot ({min(z, 99):.1f} standard errors). In hindsight a step gives "
            f"{_length(sources, tried):.2f} tokens instead of {_length(sources, baseline):.2f}.",
            fix.advice,
        )
