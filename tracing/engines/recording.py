"""Building a trace while its run goes on."""

import time
from collections.abc import Iterable
from contextlib import closing
from typing import TYPE_CHECKING

from dflash2.errors import UserError, first_line
from dflash2.settings import Settings
from dflash2.stop_strings import cut_at_stop
from tracing.engines.interface import Engine, TracingLost
from tracing.engines.listener import Watch
from tracing.engines.model_cache import OUT_OF_MEMORY, out_of_memory
from tracing.format.trace import Output, Prompt, Run, Status, Step, Trace

if TYPE_CHECKING:
    from tracing.engines.chat import Chat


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
        self._learn([first])
        self.trace.output.token_ids.append(first)

    def add(self, step: Step) -> None:
        self._learn(step.token_ids())
        self.trace.output.token_ids.extend(step.emitted)
        self.trace.steps.append(step)

    def finish(self, status: Status, reason: str | None = None, error: str | None = None) -> Trace:
        trace, ids = self.trace, self.trace.output.token_ids
        del ids[1 + sum(len(step.emitted) for step in trace.steps) :]  # an interrupt inside `add`
        text, string = cut_at_stop(self._chat.decode(ids), trace.run.sampling.stop)
        if reason != "stop" or string is None:
            text, string = self._chat.decode(ids[:-1] if reason == "stop" else ids), None
        trace.output.text, trace.output.stop_string = text, string
        trace.status, trace.output.finish_reason, trace.run.error = status, reason, error
        return trace

    def _learn(self, ids: Iterable[int]) -> None:
        tokens = self.trace.tokens
        tokens.update({i: self._chat.token(i) for i in ids if i not in tokens})


def record_prompt(
    engine: Engine, prompt: Prompt, settings: Settings, watch: Watch | None = None
) -> Trace:
    builder = Builder(engine.chat, engine.describe(settings), prompt)
    run, reason, problem = builder.trace.run, None, None
    started = time.perf_counter()
    try:
        with closing(engine.run(prompt, settings)) as advances:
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
        if isinstance(error, TracingLost):
            builder.trace.output.untraced = engine.chat.decode(error.rest)
    run.decode_seconds = round(time.perf_counter() - started, 6)
    if problem:
        return builder.finish("failed", error=problem)
    return builder.finish("complete" if reason else "cancelled", reason)


def _explanation(error: Exception) -> str:
    if out_of_memory(error):
        return OUT_OF_MEMORY
    if isinstance(error, UserError):
        return error.message
    return f"{type(error).__name__}: {first_line(error)}."
