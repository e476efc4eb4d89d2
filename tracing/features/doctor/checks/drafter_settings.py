"""Checks on the settings in force, against the checkpoint's own."""

import json
from collections.abc import Iterator

from dflash2.advice import Advice, Drop, Use
from tracing.features.doctor.finding import ENOUGH, Evidence, Finding
from tracing.format.trace import Run
from tracing.mentions import (
    PROBE,
)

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
    for run in evidence.runs:
        for key, own in run.checkpoint_settings.items():
            if key in (run.assumed_settings or ()):
                continue  # the checkpoint says nothing; `guessed` reports it
            advice = "A wrong setting leaves the text right and only slows it."
            yield Finding(
                CODES.get(key, "settings-changed"),
                "note" if key in _HARMLESS else "warning",
                f"The drafter ran with {key} = {json.dumps(run.drafter_settings.get(key))}, but "
                f"its checkpoint says {json.dumps(own)}.",
                Advice(f"{advice} ", PROBE, " drafts the same text with the checkpoint's own."),
                after_probe=advice,
            )


def ablated(evidence: Evidence) -> Iterator[Finding]:
    for run in (run for run in evidence.runs if run.ablation):
        text = Advice(
            "The drafter ran with ", Use("ablate", run.ablation), ", which switches that part off."
        )
        yield Finding("ablated", "warning", text, "To judge the drafter, use a run without it.")


def guessed(evidence: Evidence) -> Iterator[Finding]:
    """A wrong size is refused with the tensors. Nothing checks the other guesses."""
    for run in evidence.runs:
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
    advice = Advice(
        "A wrong guess leaves the text right and only slows it. Find the value that the drafter "
        "was trained with, and put it in config.json or give it with ",
        Use("overrides"),
        ".",
    )
    return f"The drafter's config does not settle {key}. {used}", advice


def selector_unused(evidence: Evidence) -> Iterator[Finding]:
    steps = evidence.traces.steps("slots", "scored")
    scoreless = set(steps["trace"][steps.slots > 0].unique()) - set(
        steps["trace"][steps.scored].unique()
    )
    for number, run in enumerate(evidence.runs):
        unexplained = number in scoreless and "scores" not in run.missing
        if run.candidate_walk and (not run.selector or unexplained):
            yield Finding(
                "selector-unused",
                "warning",
                "The checkpoint declares DFlash2, but the run has no transition scores: each slot "
                "picked alone, as in DFlash.",
                Advice(
                    Drop("selector"),
                    ". In vLLM, check that the checkpoint's architecture is DFlash2DraftModel.",
                ),
            )


def context_length(evidence: Evidence) -> Iterator[Finding]:
    for header in evidence.headers:
        limit = header.run.drafter_settings.get("max_position_embeddings")
        if isinstance(limit, int) and header.steps and header.last_position > limit:
            yield Finding(
                "context-length",
                "warning",
                f"The text runs past position {limit:,}, the most the drafter was made for.",
                "Look at acceptance along the text. Shorten the context, or use a drafter trained "
                "for this length.",
            )


def greedy_drafts(evidence: Evidence) -> Iterator[Finding]:
    """A draft from q is accepted with probability sum(min(p, q)); a greedy one with its own p."""
    numbers = [
        number
        for number, header in enumerate(evidence.headers)
        if header.kind == "run" and header.run.has_weights
        if header.run.sampling.temperature > 0 and header.run.draft_sampling == "greedy"
    ]
    if not numbers:
        return
    drafts = evidence.traces.only(numbers).slots("p", "overlap", only="reached").dropna()
    text, loses = "Drafts were greedy although the target sampled.", False
    if len(drafts):
        loses = len(drafts) >= ENOUGH and drafts.overlap.sum() > 1.05 * drafts.p.sum()
        text += (
            f" A reached draft had an acceptance probability of {drafts.p.mean():.0%}; drawn from "
            f"q it would have had {drafts.overlap.mean():.0%}."
        )
    yield Finding(
        "greedy-drafts",
        "warning" if loses else "note",
        text,
        Advice(
            "The authors sample their drafts: ",
            Use("draft_sampling", "probabilistic"),
            ". In vLLM that is draft_sample_method, whose default is greedy.",
        ),
    )


def biased_engine(evidence: Evidence) -> Iterator[Finding]:
    for run in evidence.runs:
        if run.samples_drafts and run.drafter and run.versions.get("vllm", "").startswith("0.28."):
            yield Finding(
                "biased-sampling",
                "note",
                "Drafts were sampled on vLLM 0.28, where that is reported to bias the output.",
                Advice("Use vLLM 0.35.0, or ", Use("draft_sampling", "greedy"), "."),
            )


CHECKS = (
    overridden,
    ablated,
    guessed,
    selector_unused,
    context_length,
    greedy_drafts,
    biased_engine,
)
