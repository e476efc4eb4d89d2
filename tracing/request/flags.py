"""The command line's names for options and jobs. Exported pages use them too."""

import json
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from dflash2.advice import Drop, Mention, Use, worded
from tracing.mentions import Operation, ReplayWith
from tracing.request.options import OPTIONS, parse_value


def for_the_command_line(value: Any) -> Any:
    """A copy of a text or a report whose advice names flags and commands."""
    return worded(value, _name_of)


def flag_of(name: str) -> str:
    """The flag that sets an option."""
    option = OPTIONS.get(name)
    if option and option.flag:
        return f"--{option.flag}"
    return "--" + name.replace("_", "-")


def command_with(words: Sequence[str], changes: Mapping[str, str]) -> str:
    """A command as it would be typed, with some options added or given other values."""
    changed = list(words)
    for name, value in changes.items():
        flag = flag_of(name)
        if flag in changed:
            changed[changed.index(flag) + 1] = value
        else:
            changed += [flag, value]
    return shlex.join(["dflash2-lens", *changed])


def assignment(key: str, value: Any) -> str:
    """KEY=VALUE, as `assignments` reads it back."""
    if isinstance(value, str) and parse_value(value) == value:
        return f"{key}={value}"
    if isinstance(value, list) and len(value) > 1 and all(type(item) is int for item in value):
        return f"{key}={','.join(map(str, value))}"
    return f"{key}={json.dumps(value, separators=(',', ':'))}"


def _name_of(mention: Mention) -> str:
    match mention:
        case Use(option, value):
            return _arguments(option, value)
        case Drop():
            return "Drop " + " and ".join(map(flag_of, mention.options))
        case Operation():
            return f"`{mention.command}`"
        case ReplayWith():
            return f"`{_replay_command(mention)}`"
    raise TypeError(f"The command line has no name for {mention!r}.")


def _replay_command(replay: ReplayWith) -> str:
    source = "TRACE" if replay.source is None else shlex.quote(str(replay.source))
    out = "fixed" if replay.source and replay.source.is_dir() else "fixed.json"
    arguments = " ".join(_arguments(name, value) for name, value in replay.options.items())
    return f"dflash2-lens replay {source} {arguments} --out {out}"


def _arguments(option: str, value: Any) -> str:
    """What to type in a shell to give an option this value."""
    flag = flag_of(option)
    if value is None or isinstance(value, bool):
        return flag
    if isinstance(value, dict):
        return " ".join(shlex.join([flag, assignment(*pair)]) for pair in value.items())
    return shlex.join([flag, str(value)])
