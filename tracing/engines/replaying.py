"""Drafting again on a fixed text, so that small differences do not drown in diverging answers."""

from dataclasses import replace

from dflash2.errors import UserError
from dflash2.proposers import METHODS
from dflash2.settings import MAX_NEW_TOKENS, Settings
from tracing.engines.interface import Engine, Progress, silent
from tracing.engines.listener import Watch
from tracing.engines.model_cache import MODELS
from tracing.engines.recording import Builder
from tracing.engines.steps import TARGET_FIELDS
from tracing.format.trace import OWN_METHOD, Output, Prompt, Trace
from tracing.request.options import Options, refuse_redacted


def replay(
    source: Trace,
    options: Options,
    progress: Progress = silent,
    watch: Watch | None = None,
) -> Trace:
    """Draft greedily on the source's text, at the source's anchors and at the drafter's own."""
    if not source.steps:
        raise UserError("The trace has no steps, so there is nothing to replay.")
    drafter = source.run.drafter
    same_drafter = drafter is not None and drafter.name == options.models.drafter
    if same_drafter and source.run.method not in (*METHODS, OWN_METHOD):
        raise UserError(
            f"Only vLLM runs this trace's method, {source.run.method}, and vLLM cannot replay. "
            "Name another drafter to try it on the same text."
        )
    last = source.steps[-1]
    limit = len(source.prompt.token_ids) + options.settings.max_new_tokens
    if last.position + len(last.path) >= limit:  # vLLM keeps whole blocks near the length limit
        options = replace(
            options, settings=replace(options.settings, max_new_tokens=MAX_NEW_TOKENS)
        )
    with MODELS.engine(options, progress) as engine:
        check_replayable(engine, source)
        progress("Replaying", None)
        # Plain decoding has an anchor at every token, which no drafter would choose.
        anchors = [step.position for step in source.steps] if source.run.slots else None
        trace = replayed(engine, source.prompt, source.output, anchors, options.settings, watch)
    trace.source = source.fingerprint()
    trace.run.sampling = source.run.sampling
    if source.excerpt:  # the rest of the answer was not replayed
        trace.excerpt = source.excerpt.model_copy(update={"whole": None})
    return trace


def check_replayable(engine: Engine, trace: Trace) -> None:
    """Refuse a trace whose text this engine would not read as its run did."""
    refuse_redacted(trace)
    sampling = trace.run.sampling
    if trace.excerpt and (sampling.presence_penalty or sampling.frequency_penalty):
        raise UserError("The run's penalties need the answer's start, which this excerpt lacks.")
    for token_id in set(trace.text_ids):
        if engine.chat.token(token_id).bytes != trace.tokens[token_id].bytes.lower():
            raise UserError(
                "The target's tokenizer spells the trace's tokens differently. "
                f"Use the target that recorded it, {trace.run.target.name}."
            )


def replayed(
    engine: Engine,
    prompt: Prompt,
    output: Output,
    anchors: list[int] | None,
    settings: Settings,
    watch: Watch | None,
    with_target: bool = False,
) -> Trace:
    """The trace of greedy drafts on a known prompt and answer, as `Engine.replay` makes them."""
    settings = replace(settings, draft_sampling="greedy")
    builder = Builder(engine.chat, engine.describe(settings), prompt)
    builder.trace.kind = "replay"
    builder.trace.run.missing = ["timings"] if with_target else [*TARGET_FIELDS, "timings"]
    builder.begin(output.token_ids[0])
    text = prompt.token_ids + output.token_ids
    own_steps = []
    for drafted in engine.replay(text, len(prompt.token_ids), anchors, settings, with_target):
        builder.add(drafted.step)
        own_steps += drafted.own_steps
        if watch is not None and watch(builder.trace):
            return builder.finish("cancelled")
    if not with_target:  # a logged answer's recorded steps are the drafter's own
        builder.trace.own_steps = own_steps
    return builder.finish("complete", output.finish_reason)
