"""Questions about traces that may need their models: is it lossless, what is wrong, what if?"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

import tracing.features.doctor
from tracing.api.arguments import Traces, sources_of
from tracing.api.notices import listener_with, warn_of_set
from tracing.api.signatures import takes
from tracing.api.whatif_arguments import question_of
from tracing.engines.interface import Progress, silent
from tracing.features.doctor import Check, check_trace, examination
from tracing.features.servers import fewer_drafts, server_files
from tracing.features.whatif import quick_whatif
from tracing.features.whatif.own_policy import OwnPolicy
from tracing.format.trace import Trace
from tracing.request.models import DRAFTER_OPTIONS
from tracing.request.own_method import with_own_method
from tracing.runs import library
from tracing.runs.tables.trace_set import open_set


@takes("Models", "engine_args", without=DRAFTER_OPTIONS, defaults=False)
def check(trace: Trace | str | Path, *, progress: Progress = silent, **options: Any) -> Check:
    """Return a `Check` of whether a greedy trace's output is what plain decoding gives.

    The target is the trace's own, unless the options say otherwise.
    """
    return check_trace(library.one_trace(trace), with_own_method(options), listener_with(progress))


@takes("Models", "Drafting", "engine_args", without=("draft_sampling", "ablate"), defaults=False)
def doctor(
    traces: Traces, *, probe: bool = False, progress: Progress = silent, **options: Any
) -> pd.DataFrame:
    """Return a frame of the faults in some traces, with a row for each finding.

    Its `.attrs` has the `verdict`, the `next_step` and the `segments`. Files of an engine's
    counters may stand among the traces. `probe` loads the models and replays with likely fixes.
    The options are only for that, and those that are not given stay the traces' own.
    """
    changes = with_own_method(options)
    diagnosis = tracing.features.doctor.doctor(sources_of(traces), probe, changes, progress)
    findings = pd.DataFrame(diagnosis.rows(), columns=list(examination.COLUMNS))
    findings.attrs.update(diagnosis.overview())
    return findings


@takes("Models", "Drafting", "engine_args", without=("draft_sampling",), defaults=False)
def whatif(
    traces: Traces,
    *,
    exact: bool = False,
    policies: str | Sequence[str | OwnPolicy] = (),
    costs: str | None = None,
    progress: Progress = silent,
    **options: Any,
) -> dict[str, pd.DataFrame]:
    """Return frames, by name, of the steps that other ways of drafting would take.

    By default they are quick estimates: for other paths (`variants`), for verifying fewer drafts
    (`blocks`), and by segment (`segments`).

    With `exact`, `policies` or `costs`, they are the true steps: `policies`, their `baselines` and
    `segments`, and a `recommendation` or, with no costs, the policy with the `fewest_steps`.
    `costs="measure"` times this machine. The options are only for these exact figures, and those
    that are not given stay the traces' own.

    Given an engine's counters, it estimates fewer drafts (`blocks`), and with `costs` their speed.
    """
    sources = sources_of(traces)
    changes = with_own_method(options)
    question = question_of(exact, policies, costs, changes)
    if files := server_files(sources):
        result = fewer_drafts(files, question.costs, question.needs_text)
        warn_of_set(result.warnings)
        return result.frames()
    opened = open_set(sources)
    if not question.wants_exact:
        estimates = quick_whatif(opened, False, changes, progress)
        warn_of_set(estimates.warnings)
        return estimates.frames()
    figures = question.simulate(opened, progress)
    warn_of_set(figures.warnings)
    return figures.frames(question.asked_policies)
