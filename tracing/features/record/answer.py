"""Recording the answer to one request."""

from tracing.engines.asking import ask, notices_of
from tracing.engines.listener import NOBODY, Listener
from tracing.engines.model_cache import MODELS
from tracing.engines.recording import record_prompt
from tracing.format.trace import Trace
from tracing.request.options import Options
from tracing.request.request import Request


def record(request: Request, options: Options, listener: Listener = NOBODY) -> Trace:
    """Run one turn. Once it has a token, a stop or an error gives the trace so far."""
    request.check_not_empty()
    with MODELS.engine(options, listener.progress) as engine:
        prompt, settings = ask(engine, request, options)
        for notice in notices_of(prompt):
            listener.tell(notice)
        listener.progress("Reading the prompt", None)
        return record_prompt(engine, prompt, settings, listener.watch)
