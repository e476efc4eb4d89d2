"""Checks on the settings in force, against the checkpoint's own."""

import json
from collections.abc import Iterator

import numpy as np

from tracing.analysis.doctor.finding import ENOUGH, Evidence, Finding
from tracing.format.trace import Run
from tracing.tables import paths
from tracing.tables.outcomes import pick_values

CODES = {
    "target_layer_ids": "layer-ids",
    "rope_parameters": "rope",
    "is_neox_style": "rope",
    "sliding_window": "window",
    "layer_types": "window",
}
_HARMLESS = {"block_size", "selector_top_k", "num_target_layers", "max_position_embeddings"}
_RISKY = {"target_layer_ids", "rope_parameters", "sliding_window"}  # no one convention holds
_CHECKED = {
    *("vocab_size", "hidden_size", "intermediate_size", "num_hidden_layers", "head_dim"),
    *("num_attention_heads", "num_key_value_heads", "conv_kernel_size", "conv_group_size"),
    *("selector_rank", "markov_rank", "enable_confidence_head", "confidence_head_with_markov"),
}


def overridden(evidence: Evidence) -> Iterator[Finding]:
    for run in (trace.run for trace in evidence.traces):
        for key, own in run.checkpoint_settings.items():
            if key in (run.assumed_settings or ()):
                continue  # the checkpoint says nothing; `guessed` reports it
            yield Finding(
                CODES.get(key, "settings-changed"),
                "note" if key in _HARMLESS else "warning",
                f"The drafter ran with {key} = {json.dumps(run.drafter_settings.get(key))}, but "
                f"its checkpoint says {json.dumps(own)}.",
                "A wrong setting leaves the text right and only slows it. `doctor --probe` drafts "
                "the same text with the checkpoint's own.",
            )


def guessed(evidence: Evidence) -> Iterator[Finding]:
    """A wrong size is refused with the tensors. Nothing checks the other guesses."""
    for run in (trace.run for trace in evidence.traces):
        for key, how in (run.assumed_settings or {}).items():
            open_guess = key not in run.checkpoint_settings and key not in _HARMLESS | _CHECKED
            grave = open_guess and (key in _RISKY or evidence.accepts_little)
            yield Finding("guessed-setting", "warning" if grave else "note", *_guess(run, key, how))


def _guess(run: Run, key: str, how: str) -> tuple[str, str]:
    """The evidence and the advice."""
    if key not in run.drafter_settings:
        advice = "If that is wrong, the text stays right and fewer drafts are accepted."
        return f"In the drafter's config, {key} is {how}.", advice
    value = run.drafter_settings[key]
    if key in run.checkpoint_settings:
        used = f"It ran with {json.dumps(value)}, not {json.dumps(run.checkpoint_settings[key])}."
    else:
        used = f"Assumed: {how}." if value is None else f"Assumed {json.dumps(value)}: {how}."
    advice = (
        "A wrong guess leaves the text right and only slows it. Find the value that the drafter "
        "was trained with, and put it in config.json or give it with --set."
    )
    return f"The drafter's config does not settle {key}. {used}", advice


def selector_unused(evidence: Evidence) -> Iterator[Finding]:
    for trace in evidence.traces:
        run, drafted = trace.run, [step for step in trace.steps if step.path]
        scoreless = bool(drafted) and not any(step.scores for step in drafted)
        unexplained = scoreless and "scores" not in run.missing
        if run.candidate_walk and (not run.selector or unexplained):
            yield Finding(
                "selector-unused",
                "warning",
                "The checkpoint declares DFlash2, but the run has no transition scores: each slot "
                "picked alone, as in DFlash.",
                "Drop --no-selector. In vLLM, check that the checkpoint's architecture is "
                "DFlash2DraftModel.",
            )


def context_length(evidence: Evidence) -> Iterator[Finding]:
    for trace in evidence.traces:
        limit = trace.run.drafter_settings.get("max_position_embeddings")
        if isinstance(limit, int) and trace.steps and trace.steps[-1].position > limit:
            yield Finding(
                "context-length",
                "warning",
                f"The text runs past position {limit:,}, the most the drafter was made for.",
                "Look at acceptance along the text. Shorten the context, or use a drafter trained "
                "for this length.",
            )


def greedy_drafts(evidence: Evidence) -> Iterator[Finding]:
    """A draft from q stands with chance sum(min(p, q)); a greedy one with its own p."""
    runs = [t for t in evidence.traces if t.kind == "run" and t.run.has_weights]
    runs = [t for t in runs if t.run.sampling.temperature > 0 and t.run.draft_sampling == "greedy"]
    greedy, sampled = [], []
    for trace in runs:
        for step in trace.steps:
            for slot in range(min(step.accepted + 1, step.verified)):
                if step.p and step.walk_scores and (p := pick_values(step, slot).p) is not None:
                    row = np.array(step.walk_scores[slot]) / trace.run.sampling.temperature
                    if np.isfinite(row).all():
                        greedy.append(p)
                        sampled.append(
                            np.minimum(np.exp(paths.log_softmax(row)), step.p[slot]).sum()
                        )
    if not runs:
        return
    text, loses = "Drafts were greedy although the target sampled.", False
    if greedy:
        loses = len(greedy) >= ENOUGH and sum(sampled) > 1.05 * sum(greedy)
        text += (
            f" A reached draft had a {np.mean(greedy):.0%} chance to stand; drawn from q it would "
            f"have had {np.mean(sampled):.0%}."
        )
    yield Finding(
        "greedy-drafts",
        "warning" if loses else "note",
        text,
        "The authors sample their drafts: --draft-sampling probabilistic. In vLLM that is "
        "draft_sample_method, whose default is greedy.",
    )


def biased_engine(evidence: Evidence) -> Iterator[Finding]:
    for run in (trace.run for trace in evidence.traces):
        sampled = run.sampling.temperature > 0 and run.draft_sampling == "probabilistic"
        if sampled and run.drafter and run.versions.get("vllm", "").startswith("0.28."):
            yield Finding(
                "biased-sampling",
                "note",
                "Drafts were sampled on vLLM 0.28, where that is reported to bias the output.",
                "Use vLLM 0.35.0, or --draft-sampling greedy.",
            )


CHECKS = (overridden, guessed, selector_unused, context_length, greedy_drafts, biased_engine)
