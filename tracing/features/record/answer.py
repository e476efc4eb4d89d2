"""Recording the answer to one request."""

from typing import TYPE_CHECKING

from dflash2.advice import Advice, Drop, Use
from dflash2.errors import UserError
from tracing.engines.asking import ask, notices_of
from tracing.engines.listener import NOBODY, Listener
from tracing.engines.model_cache import MODELS
from tracing.engines.recording import record_prompt
from tracing.format.trace import Trace
from tracing.request.options import Options
from tracing.request.request import Request

if TYPE_CHECKING:
    from dflash2.hooks import Hooks


def record(
    request: Request, options: Options, listener: Listener = NOBODY, hooks: "Hooks | None" = None
) -> Trace:
    """Run one turn. Once it has a token, a stop or an error gives the trace so far."""
    request.check_not_empty()
    if hooks is not None:
        _check_hooks(hooks, options)
    with MODELS.engine(options, listener.progress) as engine:
        prompt, settings = ask(engine, request, options)
        for notice in notices_of(prompt):
            listener.tell(notice)
        listener.progress("Reading the prompt", None)
        return record_prompt(engine, prompt, settings, listener.watch, hooks, listener.on_failure)


def _check_hooks(hooks: object, options: Options) -> None:
    from dflash2.hooks import Hooks

    if not isinstance(hooks, Hooks):
        raise UserError(
            Advice(Use("hooks"), f" must be a dflash2.Hooks. Its type is {type(hooks).__name__}.")
        )
    if options.models.engine != "transformers":
        raise UserError(
            Advice("Only the transformers engine calls hooks. ", Drop("engine", "server"), ".")
        )
