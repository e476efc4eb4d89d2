"""From a request to what an engine is given: its own options, unless one was chosen over them."""

from dataclasses import replace

from dflash2.errors import listed
from dflash2.settings import Settings
from tracing.engines.interface import Engine
from tracing.format.trace import Prompt
from tracing.request.options import Options
from tracing.request.request import Request


def ask(
    engine: Engine, request: Request, options: Options, index: int = 0
) -> tuple[Prompt, Settings]:
    """Request number `index` of a set has that added to the seed, unless it has its own."""
    settings = settings_for(request, options, index)
    lacking = {k: x for k, x in engine.unsupported(settings).items() if k not in options.chosen}
    settings = replace(settings, **{name: getattr(options.settings, name) for name in lacking})
    prompt = engine.chat.render(
        request.messages,
        options.system,
        options.reasoning,
        options.raw or request.raw,
        request.template_args | options.template_args,
        request.tools,
    )
    prompt.tags = request.tags
    prompt.not_honoured = [*request.not_honoured, *(f"{k} ({x})" for k, x in lacking.items())]
    prompt.notices += [*request.notices, *overridden(request, options)]
    return prompt, settings


def settings_for(request: Request, options: Options, index: int) -> Settings:
    own = {name: x for name, x in request.options.items() if name not in options.chosen}
    own.setdefault("seed", options.settings.seed + index)
    return replace(options.settings, **own)


def overridden(request: Request, options: Options) -> list[str]:
    """A notice of the request's own settings that give way, if any do."""
    chosen = options.chosen & request.options.keys()
    names = sorted(x for x in chosen if request.options[x] != getattr(options.settings, x))
    if options.system and any(one.role in ("system", "developer") for one in request.messages):
        names.append("system prompt")
    if options.reasoning and request.template_args.keys() & {"enable_thinking", "reasoning_effort"}:
        names.append("reasoning setting")
    names += [k for k, x in options.template_args.items() if request.template_args.get(k, x) != x]
    return [f"Your settings override the request's own {listed(names, 12)}."] * bool(names)


def notices_of(asked: Prompt | Request) -> list[str]:
    """What whoever asked must be told."""
    return [f"Not honoured: {name}." for name in asked.not_honoured] + list(asked.notices)
