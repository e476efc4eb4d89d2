"""The options of vLLM's `speculative_config` that change its drafts, and that only vLLM has.

A trace holds those that were in force in `run.engine_args`, under vLLM's own names.
"""

from tracing.format.trace import Run

TEMPERATURE_SCALE = "draft_temperature_scale"
MARKOV_TOP_K = "dspark_draft_topk"
HEAD_QUANTIZATION = "draft_lm_head_quantization"
LOWEST_TEMPERATURE = 0.01  # vLLM raises any lower one to this, unless it is 0


def temperature_scale(run: Run) -> float:
    """The temperature of a run's drafts, as a multiple of the target's. 1 if they were greedy."""
    scale = run.engine_args.get(TEMPERATURE_SCALE)
    if run.samples_drafts and isinstance(scale, int | float):
        return scale
    return 1


def draft_temperature(run: Run) -> float:
    """The temperature at which vLLM drew a run's sampled drafts, and so that of their q."""
    of_target = max(run.sampling.temperature, LOWEST_TEMPERATURE)
    return max(of_target * temperature_scale(run), LOWEST_TEMPERATURE)


def changes_greedy_drafts(run: Run) -> bool:
    """Whether vLLM had an option under which even greedy drafts differ from a replay's."""
    return bool(run.engine_args.get(MARKOV_TOP_K) or run.engine_args.get(HEAD_QUANTIZATION))


def vllm_only_drafting(run: Run) -> list[str]:
    """A sentence on each option that shaped a run's drafts, and that no replay reproduces."""
    sentences = []
    if (scale := temperature_scale(run)) != 1:
        sentences.append(
            f"vLLM drew the drafts at {scale:g} times the target's temperature "
            f"({TEMPERATURE_SCALE})."
        )
    if top_k := run.engine_args.get(MARKOV_TOP_K):
        sentences.append(
            f"vLLM limited the Markov head to each slot's top {top_k} ({MARKOV_TOP_K})."
        )
    if run.engine_args.get(HEAD_QUANTIZATION):
        sentences.append(f"vLLM quantised the drafter's head ({HEAD_QUANTIZATION}).")
    return sentences
