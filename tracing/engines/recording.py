"""Building a trace while its run goes on."""

import time
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from typing import TYPE_CHECKING, cast

from dflash2.errors import UserError, first_line
from dflash2.settings import Settings
from dflash2.stop_strings import cut_at_stop
from tracing.engines.interface import Advance, Engine, TracingLost
from tracing.engines.listener import Watch
from tracing.engines.model_cache import OUT_OF_MEMORY, out_of_memory
from tracing.format.trace import Output, Prompt, Run, Status, Step, Trace

if TYPE_CHECKING:
    from dflash2.hooks import Hooks
    from tracing.engines.chat import Chat
    from tracing.engines.pytorch import TransformersEngine


class Builder:
    """A trace that is consistent after every step, so another thread may read it as it grows."""

    def __init__(self, chat: "Chat", run: Run, prompt: Prompt) -> None:
        self._chat = chat
        output = Output(text="", token_ids=[])
        self.trace = Trace(
            status="cancelled", run=run, prompt=prompt, output=output, tokens={}, steps=[]
        )
        self._learn(prompt.token_ids)

    def begin(self, first: int) -> None:
        """Add the answer's first token, which comes from the prefill."""
        self._learn([first])
        self.trace.output.token_ids.append(first)

    def add(self, step: Step) -> None:
        self._learn(step.token_ids())
        self.trace.output.token_ids.extend(step.emitted)
        self.trace.steps.append(step)

    def finish(self, status: Status, reason: str | None = None, error: str | None = None) -> Trace:
        """Write the answer's text and how the run ended, and return the trace."""
        trace = self.trace
        ids = trace.output.token_ids
        # An interrupt inside `add` may have left tokens that belong to no step.
        del ids[1 + sum(len(step.emitted) for step in trace.steps) :]
        trace.output.text, trace.output.stop_string = self._answer_text(ids, reason)
        trace.status = status
        trace.output.finish_reason = reason
        trace.run.error = error
        return trace

    def _answer_text(self, ids: list[int], reason: str | None) -> tuple[str, str | None]:
        """The answer without what stopped it, and the stop string if that is what did."""
        text = self._chat.decode(ids)
        if reason != "stop":
            return text, None
        before_stop, stop_string = cut_at_stop(text, self.trace.run.sampling.stop)
        if stop_string is None:  # an end token stopped it
            return self._chat.decode(ids[:-1]), None
        return before_stop, stop_string

    def _learn(self, ids: Iterable[int]) -> None:
        """Add any new tokens among these to the trace's table of spellings."""
        tokens = self.trace.tokens
        tokens.update({i: self._chat.token(i) for i in ids if i not in tokens})


def record_prompt(
    engine: Engine,
    prompt: Prompt,
    settings: Settings,
    watch: Watch | None = None,
    hooks: "Hooks | None" = None,
    on_failure: Callable[[Exception], object] | None = None,
) -> Trace:
    """Answer a prompt and return its trace, also if it is stopped or fails on the way.

    An error before the first token is raised, and a later one is given to `on_failure`. Only the
    transformers engine takes `hooks`.
    """
    builder = Builder(engine.chat, engine.describe(settings), prompt)
    run = builder.trace.run
    reason = None
    problem = None
    started = time.perf_counter()
    try:
        with closing(_advances(engine, prompt, settings, hooks)) as advances:
            for advance in advances:
                if advance.first is not None:
                    builder.begin(advance.first)
                    run.prefill_seconds = round(time.perf_counter() - started, 6)
                    started = time.perf_counter()
                if advance.step is not None:
                    builder.add(advance.step)
                for name, value in advance.run.items():
                    setattr(run, name, value)
                reason = advance.finish_reason
                if watch is not None and watch(builder.trace):
                    break
    except KeyboardInterrupt:
        pass
    except Exception as error:
        if not builder.trace.output.token_ids:
            raise
        problem = _explanation(error)
        if on_failure is not None:
            on_failure(error)
        if isinstance(error, TracingLost):
            builder.trace.output.untraced = engine.chat.decode(error.rest)
    run.decode_seconds = round(time.perf_counter() - started, 6)
    if problem:
        return builder.finish("failed", error=problem)
    return builder.finish("complete" if reason else "cancelled", reason)


def _advances(
    engine: Engine, prompt: Prompt, settings: Settings, hooks: "Hooks | None"
) -> Generator[Advance, None, None]:
    if hooks is None:
        return engine.run(prompt, settings)
    return cast("TransformersEngine", engine).run(prompt, settings, hooks)


def _explanation(error: Exception) -> str:
    if out_of_memory(error):
        return OUT_OF_MEMORY
    if isinstance(error, UserError):
        return error.message
    return f"{type(error).__name__}: {first_line(error)}."
