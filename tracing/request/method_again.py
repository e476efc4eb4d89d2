"""A trace's own method: naming it again, and telling its versions apart."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from dflash2.advice import Advice, Use
from dflash2.english import in_a_sentence, quoted
from dflash2.errors import UserError

if TYPE_CHECKING:
    from tracing.format.trace import Run

_VERSION_CHARACTERS = 8
_LONGEST_NAME = 80
_LONGEST_VALUE = 24


class MethodState(NamedTuple):
    """What may differ between two runs of one method."""

    source_hash: str | None
    settings: Mapping[str, Any]

    @classmethod
    def of(cls, run: "Run") -> "MethodState":
        return cls(run.drafter.hash if run.drafter else None, run.drafter_settings)


def method_of(run: "Run") -> str | None:
    """The name of the user's own method that drafted a run. None for any other drafter."""
    return run.drafter.name if run.is_own_method and run.drafter else None


def version_of(source_hash: str | None) -> str:
    """The words that tell one version of a method's source from another."""
    if not source_hash:
        return "unknown version"
    return f"version {source_hash[:_VERSION_CHARACTERS]}"


def what_differs(state: MethodState, namesakes: Sequence[MethodState]) -> list[str]:
    """A method's version and settings, as far as other runs of that method had other ones."""
    marks = []
    if any(other.source_hash != state.source_hash for other in namesakes):
        marks.append(version_of(state.source_hash))
    for key, value in state.settings.items():
        if any(other.settings.get(key, value) != value for other in namesakes):
            marks.append(f"{key}={_briefly(value)}")
    return marks


def _briefly(setting: object) -> str:
    """A setting's value in a few characters."""
    text = ",".join(map(str, setting)) if isinstance(setting, list) else str(setting)
    return text if len(text) <= _LONGEST_VALUE else text[: _LONGEST_VALUE - 1] + "…"


def how_to_name(method: str) -> Advice:
    """Say that a trace's method runs only if its user names it, and how to do that."""
    return Advice(
        f"This needs the method {quoted(method, _LONGEST_NAME)}, and a trace never causes code to "
        "be run. Name the method yourself, with ",
        Use("drafter", "FILE.py:NAME"),
        ".",
    )


def method_options(run: "Run", changes: Mapping[str, Any]) -> dict[str, Any]:
    """The options that carry over from an own method's run, if `changes` name that method again.

    Its own settings never do, since a trace would then pass values to the user's code.
    """
    method = method_of(run)
    if method is None:
        return {}
    if changes.get("drafter") is None:
        raise UserError(how_to_name(method))
    if changes["drafter"] != method:
        return {}
    return {"selector": run.selector, "block_size": run.block_size, "verify": run.verify}


def method_notices(recorded: Iterable["Run"], now: "Run") -> list[str]:
    """A notice of each way in which a method that was named again is not as these runs had it."""
    notices = []
    for run in recorded:
        if method_of(run) and method_of(run) == method_of(now):
            notices += _source_notices(run, now) + _settings_notices(run, now)
    return list(dict.fromkeys(notices))


def _source_notices(then: "Run", now: "Run") -> list[str]:
    assert then.drafter is not None and now.drafter is not None
    name = now.drafter.name
    if not then.drafter.hash or not now.drafter.hash:
        return [f"It is not known whether {name} has changed, since Python kept no source of it."]
    if then.drafter.hash == now.drafter.hash:
        return []
    return [
        f"The source of {name} has changed. The trace was made with "
        f"{version_of(then.drafter.hash)}, and these drafts with {version_of(now.drafter.hash)}."
    ]


def _settings_notices(then: "Run", now: "Run") -> list[str]:
    changes = [
        f"{key} is {_briefly(value)} and was {_briefly(then.drafter_settings[key])}"
        for key, value in now.drafter_settings.items()
        if then.drafter_settings.get(key, value) != value
    ]
    if not changes:
        return []
    return [f"The method's settings are not the trace's: {in_a_sentence(changes)}."]
