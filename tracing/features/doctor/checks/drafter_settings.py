"""Checks on the settings in force, against the checkpoint's own."""

import json
from collections.abc import Iterator

from dflash2.advice import Advice, Drop, Use
from tracing.engines.vllm.draft_options import vllm_only_drafting
from tracing.features.doctor.finding import ENOUGH, Evidence, Finding
from tracing.format.trace import Run
from tracing.mentions import PROBE
from tracing.stats.drafts import greedy_for_a_sampling_target

CODES = {  # the code of the finding on each setting
    "target_layer_ids": "layer-ids",
    "rope_parameters": "rope",
    "is_neox_style": "rope",
    "sliding_window": "window",
    "layer_types": "window",
}
HARMLESS = {"block_size", "selector_top_k", "num_target_layers", "max_position_embeddings"}
_RISKY = {"target_layer_ids", "rope_parameters", "sliding_window"}  # no one convention holds
_CHECKED = {  # a wrong value is refused when the tensors are loaded
    "vocab_size",
    "hidden_size",
    "intermediate_size",
    "num_hidden_layers",
    "head_dim",
    "num_attention_heads",
    "num_key_value_heads",
    "conv_kernel_size",
    "conv_group_size",
    "selector_rank",
    "markov_rank",
    "enable_confidence_head",
    "confidence_head_with_markov",
}
_CLEAR_LOSS = 1.05  # times the acceptance of greedy drafts, that sampled ones would have had


def overridden(evidence: Evidence) -> Iterator[Finding]:
    """Report each setting that a run changed from its checkpoint's."""
    for run in evidence.runs:
        for key, in_checkpoint in run.checkpoint_settings.items():
            if key in (run.assumed_settings or ()):
                continue  # the checkpoint says nothing; `guessed` reports it
            advice = f"Run the drafter with its checkpoint's own {key}."
            if evidence.can_probe:
                advice += Advice(" To measure what that gains on the same text, use ", PROBE, ".")
            yield Finding(
                CODES.get(key, "settings-changed"),
                "note" if key in HARMLESS else "warning",
                f"The drafter ran with {key} = {json.dumps(run.drafter_settings.get(key))}, but "
                f"its checkpoint says {json.dumps(in_checkpoint)}.",
                advice,
                after_probe="A wrong setting does not change the answer, but makes it slower.",
            )


def ablated(evidence: Evidence) -> Iterator[Finding]:
    """Warn of each run that had a part of its drafter switched off."""
    for run in evidence.runs:
        if not run.ablation:
            continue
        text = Advice(
            "The drafter ran with ", Use("ablate", run.ablation), ", which switches that part off."
        )
        yield Finding(
            "ablated", "warning", text, "To judge the drafter, use a run with all its parts."
        )


def guessed(evidence: Evidence) -> Iterator[Finding]:
    """Report each setting that the checkpoint leaves open, and that had to be guessed.

    A wrong size is refused with the tensors. Nothing checks the other guesses.
    """
    for run in evidence.runs:
        for key, basis in (run.assumed_settings or {}).items():
            open_guess = key not in run.checkpoint_settings and key not in HARMLESS | _CHECKED
            grave = open_guess and (key in _RISKY or evidence.accepts_little)
            text, advice = _describe_guess(run, key, basis)
            yield Finding("guessed-setting", "warning" if grave else "note", text, advice)


def _describe_guess(run: Run, key: str, basis: str) -> tuple[str, str]:
    """The evidence and the advice on a guessed setting. `basis` says how it was guessed."""
    if key not in run.drafter_settings:
        advice = "If that is wrong, the answer does not change, but fewer drafts are accepted."
        return f"In the drafter's config, {key} is {basis}.", advice
    value = run.drafter_settings[key]
    if key in run.checkpoint_settings:
        used = f"It ran with {json.dumps(value)}, not {json.dumps(run.checkpoint_settings[key])}."
    elif value is None:
        used = f"This was assumed: {basis}."
    else:
        used = f"The value {json.dumps(value)} was assumed: {basis}."
    advice = Advice(
        "A wrong guess does not change the answer, but makes it slower. Find the value that the "
        "drafter was trained with, and put it in config.json or give it with ",
        Use("overrides"),
        ".",
    )
    return f"The drafter's config leaves {key} open. {used}", advice


def selector_unused(evidence: Evidence) -> Iterator[Finding]:
    """Warn if a DFlash2 checkpoint ran without its selector."""
    steps = evidence.traces.steps("slots", "scored")
    drafting = set(steps["trace"][steps.slots > 0].unique())
    scored = set(steps["trace"][steps.scored].unique())
    scoreless = drafting - scored
    for number, run in enumerate(evidence.runs):
        unexplained = number in scoreless and "scores" not in run.missing
        if run.candidate_walk and (not run.selector or unexplained):
            yield Finding(
                "selector-unused",
                "warning",
                "The checkpoint is a DFlash2 drafter, but the run has no transition scores. Each "
                "slot's draft was chosen without regard to the one before, as in DFlash.",
                Advice(
                    Drop("selector"),
                    ". In vLLM, check that the checkpoint's architecture is DFlash2DraftModel.",
                ),
            )


def context_length(evidence: Evidence) -> Iterator[Finding]:
    """Warn if a text runs past the last position that the drafter was made for."""
    for header in evidence.headers:
        limit = header.run.drafter_settings.get("max_position_embeddings")
        if isinstance(limit, int) and header.steps and header.last_position > limit:
            yield Finding(
                "context-length",
                "warning",
                f"The text runs past the {limit:,} tokens that the drafter was made for.",
                "See whether fewer drafts are accepted from there on. If so, shorten the context, "
                "or use a drafter trained for this length.",
            )


def greedy_drafts(evidence: Evidence) -> Iterator[Finding]:
    """Report greedy drafts for a sampling target, with a warning if they clearly lose.

    A draft from q is accepted with probability sum(min(p, q)); a greedy one with its own p.
    """
    numbers = [
        number
        for number, header in enumerate(evidence.headers)
        if header.kind == "run" and _drafts_greedily_while_sampling(header.run)
    ]
    if not numbers:
        return
    drafts = greedy_for_a_sampling_target(evidence.traces.only(numbers))
    text = "The drafter always took its likeliest token, while the target sampled."
    loses = False
    if len(drafts):
        loses = len(drafts) >= ENOUGH and drafts.overlap.sum() > _CLEAR_LOSS * drafts.p.sum()
        text += (
            f" Where the drafts before it were accepted, a draft's chance of being accepted was "
            f"{drafts.p.mean():.0%}. A sampled draft's would have been {drafts.overlap.mean():.0%}."
        )
    yield Finding(
        "greedy-drafts",
        "warning" if loses else "note",
        text,
        Advice(
            "Sample the drafts, with ",
            Use("draft_sampling", "probabilistic"),
            ". In vLLM that is draft_sample_method, whose default is greedy.",
        ),
    )


def _drafts_greedily_while_sampling(run: Run) -> bool:
    return run.has_weights and run.sampling.temperature > 0 and run.draft_sampling == "greedy"


def biased_engine(evidence: Evidence) -> Iterator[Finding]:
    """Note sampled drafts on a vLLM version where they are reported to bias the output."""
    for run in evidence.runs:
        on_that_version = run.versions.get("vllm", "").startswith("0.28.")
        if run.samples_drafts and run.has_weights and on_that_version:
            yield Finding(
                "biased-sampling",
                "note",
                "Drafts were sampled on vLLM 0.28, where that is reported to bias the output.",
                Advice("Use vLLM 0.35.0, or ", Use("draft_sampling", "greedy"), "."),
            )


def vllm_draft_options(evidence: Evidence) -> Iterator[Finding]:
    """Report each option with which vLLM drafted otherwise than the drafter alone would."""
    sentences = [sentence for run in evidence.runs for sentence in vllm_only_drafting(run)]
    for sentence in dict.fromkeys(sentences):
        yield Finding(
            "draft-option",
            "warning" if evidence.accepts_little else "note",
            sentence,
            "Replays, probes and what-if draft without that option. To measure what it gains or "
            "costs, trace the same prompts on vLLM without it, and compare the two runs.",
        )


CHECKS = (
    overridden,
    ablated,
    guessed,
    selector_unused,
    context_length,
    greedy_drafts,
    biased_engine,
    vllm_draft_options,
)
