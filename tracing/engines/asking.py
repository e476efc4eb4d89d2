"""From a request to what an engine is given: its own options, unless one was chosen over them."""

from dataclasses import replace

from dflash2.errors import listed
from dflash2.settings import Settings
from tracing.engines.chat_template import refuse_template_options
from tracing.engines.interface import Engine
from tracing.format.trace import Prompt
from tracing.request.options import Options
from tracing.request.request import Request
from tracing.request.trained_for import other_target_notices, trained_for

_MOST_NAMES_LISTED = 12


def ask(
    engine: Engine, request: Request, options: Options, index: int = 0
) -> tuple[Prompt, Settings]:
    """The rendered prompt and the settings with which the engine is to answer a request.

    A setting of the request that the engine cannot honour is dropped, and the prompt says so.
    """
    settings = settings_for(request, options, index)
    dropped = {
        name: reason
        for name, reason in engine.unsupported(settings).items()
        if name not in options.chosen
    }
    settings = replace(settings, **{name: getattr(options.settings, name) for name in dropped})
    prompt = _prompt(engine, request, options)
    prompt.tags = request.tags
    explained = [f"{name} ({reason})" for name, reason in dropped.items()]
    prompt.not_honoured = [*request.not_honoured, *explained]
    prompt.notices += [*request.notices, *override_notices(request, options)]
    if not options.models.server and trained_for(options.models.drafter):
        target = engine.describe(settings).target
        prompt.notices += other_target_notices(options.models.drafter, target)
    return prompt, settings


def _prompt(engine: Engine, request: Request, options: Options) -> Prompt:
    if request.tokens is None:
        return engine.chat.render(
            request.messages,
            options.system,
            options.reasoning,
            options.raw or request.raw,
            request.template_args | options.template_args,
            request.tools,
        )
    refuse_template_options(
        "A prompt of token ids", options.system, options.reasoning, options.template_args
    )
    return engine.chat.prompt_of_ids(request.tokens)


def settings_for(request: Request, options: Options, index: int) -> Settings:
    """The request's own settings, except where the user chose others.

    Request number `index` of a set has that number added to the seed, unless it has its own.
    """
    requested = {
        name: value for name, value in request.options.items() if name not in options.chosen
    }
    requested.setdefault("seed", options.settings.seed + index)
    return replace(options.settings, **requested)


def override_notices(request: Request, options: Options) -> list[str]:
    """A notice that names the request's settings which give way to the user's, if any do."""
    names = []
    for name in sorted(options.chosen & request.options.keys()):
        if request.options[name] != getattr(options.settings, name):
            names.append(name)
    has_system_prompt = any(message.role in ("system", "developer") for message in request.messages)
    if options.system and has_system_prompt:
        names.append("system prompt")
    if options.reasoning and request.template_args.keys() & {"enable_thinking", "reasoning_effort"}:
        names.append("reasoning setting")
    for name, value in options.template_args.items():
        if request.template_args.get(name, value) != value:
            names.append(name)
    if not names:
        return []
    return [f"Your settings override the request's own {listed(names, _MOST_NAMES_LISTED)}."]


def notices_of(asked: Prompt | Request) -> list[str]:
    """The notices for the user about a prompt or a request, with what was not honoured first."""
    return [f"Not honoured: {name}." for name in asked.not_honoured] + list(asked.notices)
