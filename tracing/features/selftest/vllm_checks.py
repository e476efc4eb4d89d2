"""The checks of vLLM: its traces against the transformers engine, and CUDA graphs against eager."""

from dataclasses import replace

import torch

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
    try:
        check_usable(options.models)
    except UserError as reason:
        raise CheckSkipped(str(reason).partition(". ")[0]) from None
    if options.models.device == "cpu" and torch.cuda.device_count():
        raise CheckSkipped("vLLM would take the GPU, and --device is cpu")


def traced(options: Options, prompt: list[int]) -> tuple[Trace, int]:
    """A trace with a lattice for every step, and vLLM's context limit. It is then stopped."""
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
        raise Failed(f"{lacking} of {len(trace.steps)} steps have no lattice")
    return trace, engine.context


def against_pytorch(trace: Trace, engine: TransformersEngine, reference: Reference) -> str:
    """Its text must be the target's, and its lattices the drafter's."""
    prompt, output = trace.prompt.token_ids, trace.output.token_ids
    rows = teacher_forced(engine.target, prompt, output)
    for index, (row, token) in enumerate(zip(rows, output, strict=True)):
        if not reference.is_tie(row, token):
            raise Failed(f"token {index} is not Transformers' greedy choice, and it is no tie")
    anchors = [step.position for step in trace.steps]
    ours = list(engine.replay(trace.text_ids, len(prompt), anchors, Settings()))
    return f"{len(output)} greedy tokens; {_agreement(trace.steps, ours, reference)}"


def graphs_against_eager(graphed: Trace, eager: Trace, reference: Reference) -> str:
    """For as long as the two share their text, which a tie may end."""
    if graphed.run.engine_args["enforce_eager"]:
        raise CheckSkipped("enforce_eager is on, so no graph was captured")
    (count,) = shared_steps(open_set(graphed), open_set(eager))
    if not count:
        raise CheckSkipped("the two diverged at a tie in their first token")
    return _agreement(graphed.steps[:count], eager.steps[:count], reference)


def _agreement(found: list[Step], expected: list[Step], reference: Reference) -> str:
    limit, worst = max(_LEAST_TOLERANCE, reference.tolerance), 0.0
    for index, (a, b) in enumerate(zip(map(_edges, found), map(_edges, expected), strict=True)):
        shared, scale = a.keys() & b.keys(), max(map(abs, b.values()))
        if len(shared) < len(b) / 3:  # rounding swaps only a slot's last few candidates
            raise Failed(f"step {index} has other candidates")
        gaps = [abs(a[edge] - b[edge]) / scale for edge in shared]
        if not all(gap <= limit for gap in gaps):
            raise Failed(
                f"the scores of step {index} are off by {max(gaps):.2g} of the largest, "
                f"where rounding explains {limit:.2g}"
            )
        worst = max(worst, *gaps)
    return f"the scores of {len(found)} steps agree within {worst:.1g} (limit {limit:.1g})"


def _edges(step: Step) -> dict[tuple[int, int, int], float]:
    """Each transition's score, by its slot and its two tokens."""
    rows = [[step.anchor], *(step.candidates or ())]
    return {
        (slot, before, after): score
        for slot, grid in enumerate(step.scores or ())
        for before, scores in zip(rows[slot], grid, strict=True)
        for after, score in zip(rows[slot + 1], scores, strict=True)
    }
