"""The checks of vLLM: its traces against the transformers engine, and CUDA graphs against eager."""

from dataclasses import replace

import torch

from dflash2.english import counted
from dflash2.errors import UserError
from dflash2.settings import Settings
from tracing.engines.model_cache import MODELS
from tracing.engines.pytorch import TransformersEngine
from tracing.engines.recording import record_prompt
from tracing.engines.vllm.arguments import check_usable
from tracing.engines.vllm.base import VllmEngine
from tracing.features.selftest.outcome import CheckSkipped, Failed
from tracing.features.selftest.reference import Reference, teacher_forced
from tracing.format.trace import Prompt, Step, Trace
from tracing.request.options import Options
from tracing.runs.tables.trace_set import open_set
from tracing.stats.divergences import shared_steps

_TOKENS = 12
_LEAST_TOLERANCE = 0.005  # a trace rounds its scores to three decimals


def require_vllm(options: Options) -> None:
    """Skip the check unless vLLM can run with these options."""
    try:
        check_usable(options.models)
    except UserError as reason:
        raise CheckSkipped(str(reason).partition(". ")[0]) from None
    if options.models.device == "cpu" and torch.cuda.device_count():
        raise CheckSkipped("vLLM would take the GPU, and --device is cpu")


def traced(options: Options, prompt: list[int]) -> tuple[Trace, int]:
    """Start vLLM, trace one answer and stop it. Return the trace and vLLM's context limit.

    The check fails unless every step has a lattice.
    """
    settings = Settings(max_new_tokens=_TOKENS)
    options = Options(models=replace(options.models, engine="vllm"), settings=settings)
    try:
        with MODELS.engine(options) as engine:
            assert isinstance(engine, VllmEngine)
            asked = Prompt(text="", rendered="", token_ids=prompt)
            trace = record_prompt(engine, asked, settings)
    finally:
        MODELS.free()
    if trace.status == "cancelled":  # by Ctrl-C, which is no fault of the machine's
        raise KeyboardInterrupt
    if trace.status == "failed":
        raise Failed(trace.run.error)
    if lacking := sum(not step.scores for step in trace.steps):
        raise Failed(f"there is no lattice in {lacking} of {counted(len(trace.steps), 'step')}")
    return trace, engine.context


def against_pytorch(trace: Trace, engine: TransformersEngine, reference: Reference) -> str:
    """Check that a vLLM trace's text is the target's, and its lattices are the drafter's."""
    prompt = trace.prompt.token_ids
    output = trace.output.token_ids
    rows = teacher_forced(engine.target, prompt, output)
    for index, (row, token) in enumerate(zip(rows, output, strict=True)):
        if not reference.is_tie(row, token):
            raise Failed(f"token {index} is not Transformers' greedy choice, and it is no tie")
    anchors = [step.position for step in trace.steps]
    replay = engine.replay(trace.text_ids, len(prompt), anchors, Settings())
    steps = [replayed.step for replayed in replay]
    return f"{len(output)} greedy tokens; {_agreement(trace.steps, steps, reference)}"


def graphs_against_eager(graphed: Trace, eager: Trace, reference: Reference) -> str:
    """Check that two traces' lattices agree while they share their text, which a tie may end."""
    if graphed.run.engine_args["enforce_eager"]:
        raise CheckSkipped("enforce_eager is on, so no graph was captured")
    (count,) = shared_steps(open_set(graphed), open_set(eager))
    if not count:
        raise CheckSkipped("the two diverged at a tie in their first token")
    return _agreement(graphed.steps[:count], eager.steps[:count], reference)


def _agreement(steps: list[Step], expected_steps: list[Step], reference: Reference) -> str:
    """Check that the steps have the expected transition scores, and say how closely."""
    limit = max(_LEAST_TOLERANCE, reference.tolerance)
    worst = 0.0
    for index, (step, expected_step) in enumerate(zip(steps, expected_steps, strict=True)):
        actual = _edges(step)
        expected = _edges(expected_step)
        shared = actual.keys() & expected.keys()
        scale = max(map(abs, expected.values()))
        if len(shared) < len(expected) / 3:  # rounding swaps only a slot's last few candidates
            raise Failed(f"step {index} has other candidates")
        gaps = [abs(actual[edge] - expected[edge]) / scale for edge in shared]
        if not all(gap <= limit for gap in gaps):
            raise Failed(
                f"the scores of step {index} are off by {max(gaps):.2g} of the largest, "
                f"where rounding explains {limit:.2g}"
            )
        worst = max(worst, *gaps)
    compared = counted(len(steps), "step")
    return f"the scores of {compared} agree within {worst:.1g} (limit {limit:.1g})"


def _edges(step: Step) -> dict[tuple[int, int, int], float]:
    """Each transition's score, by its slot and its two tokens."""
    rows = [[step.anchor], *(step.candidates or ())]
    edges = {}
    for slot, grid in enumerate(step.scores or ()):
        for before, scores in zip(rows[slot], grid, strict=True):
            for after, score in zip(rows[slot + 1], scores, strict=True):
                edges[slot, before, after] = score
    return edges
