"""Advice is written for the command line. In the page it names the page's own controls."""

import re

from tracing.request.options import OPTIONS

_COMMANDS = {
    "run `doctor --probe`": "press “Probe likely fixes”",
    "Run `doctor --probe`": "Press “Probe likely fixes”",
    "`doctor --probe`": "“Probe likely fixes”",
    "`whatif --exact`": "What if",
    "`replay --prompts`": "“Read a prompt file or log” in Runs",
    "`compare`": "Compare",
    "Drop --no-selector": "Turn on “Selector” in Settings",
    "use --no-selector": "turn off “Selector” in Settings",
    "with --no-selector": "with “Selector” off in Settings",
    "Use --raw": "Turn on “Raw text” in Settings",
}
_FLAGS = {f"--{one.flag or name.replace('_', '-')}": one for name, one in OPTIONS.items()}
_COMMAND_OR_FLAG = re.compile(r"`[^`]*`|(Drop )?(?<![\w-])(--[a-z-]+)")


def for_the_page(text: str) -> str:
    for command, control in _COMMANDS.items():
        text = text.replace(command, control)
    at_start: dict[str, None] = {}

    def control_for(found: re.Match[str]) -> str:
        option = _FLAGS.get(found[2] or "")
        if option is None:
            return found[0]
        if option.label is None:
            at_start[found[2]] = None
            return found[0]
        return f"{'Reset ' * bool(found[1])}Settings › “{option.label}”"

    text = _COMMAND_OR_FLAG.sub(control_for, text)
    if at_start and "start the program" not in text:
        text += f" The page has no {' or '.join(at_start)}: give that when you start the app."
    return text
