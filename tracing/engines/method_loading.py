"""Setting a user's own method up as a proposer, with the settings that a trace records."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from numbers import Integral, Real
from pathlib import Path, PurePath, PureWindowsPath
from typing import TYPE_CHECKING, Any

from dflash2.english import in_a_sentence, quoted
from dflash2.errors import BadOption, UserError
from dflash2.user_code import running
from tracing.engines.method_file import defined, run_file
from tracing.engines.method_source import source_hash
from tracing.engines.wrapping import WrappedDrafter
from tracing.format.trace import Model
from tracing.request.own_method import OwnMethod

if TYPE_CHECKING:
    from dflash2.proposers.own import OwnProposer

_LONGEST_SETTING = 256  # characters or items; more is data, which a trace does not keep
_DEEPEST_SETTING = 2  # levels of lists and dicts


@dataclass(frozen=True)
class LoadedMethod:
    """An own method that is ready to draft, with what a trace records of it."""

    proposer: "OwnProposer"
    record: Model
    settings: dict[str, Any]
    wrapped_folders: list[Path]


def load_method(method: OwnMethod, overrides: Mapping[str, Any]) -> LoadedMethod:
    """Set a method up with these settings. If it is in a file, this runs the file."""
    from dflash2.model.drafter import Drafter
    from dflash2.proposers.interface import as_proposer
    from dflash2.proposers.own import OwnProposer

    record = Model(name=str(method), hash=source_hash(method))
    in_file = {} if method.file is None else vars(run_file(method))
    value = method.value if method.file is None else defined(method, in_file)
    if isinstance(value, Drafter):
        value = as_proposer(value)
    settings = _settings_of(value)
    _check_overrides(method, value, overrides)
    if inspect.isclass(value):
        with running(f"The method {method}", value):
            value = value(**overrides)
    elif overrides:
        value = partial(value, **overrides)
    recorded = {name: _recorded(setting) for name, setting in (settings | dict(overrides)).items()}
    proposer = OwnProposer(value, method)
    if _anchor_drafts(proposer):
        recorded["sample_from_anchor"] = True  # as DSpark's config says it, for `Run.block_size`
    wrapped = _wrapped_drafters(value, in_file)
    if wrapped:
        recorded["wrapped_weights"] = [drafter.weights_hash for drafter in wrapped]
    return LoadedMethod(proposer, record, recorded, [drafter.folder for drafter in wrapped])


def _anchor_drafts(proposer: "OwnProposer") -> bool:
    """Whether a method's block of N gives N drafts, as DSpark's does, and not one fewer."""
    try:
        return all(proposer.slots(block_size) == block_size for block_size in (2, 3))
    except UserError:  # it takes only some sizes
        return False


def _wrapped_drafters(value: Any, in_file: Mapping[str, Any]) -> list[WrappedDrafter]:
    """The checkpoints that a method holds: as itself, as attributes, or as its file's globals."""
    held = [value]
    for names in (getattr(value, "__dict__", {}), vars(type(value)), in_file):
        for item in names.values():
            held += item if type(item) in (list, tuple) else [item]
    return list(dict.fromkeys(item for item in held if isinstance(item, WrappedDrafter)))


def _settings_of(value: Any) -> dict[str, Any]:
    """A method's settings: its parameters' defaults or, for an instance, what it was made with."""
    parameters = _parameters(value)
    if _takes_settings(value):
        defaults = {
            name: parameter.default
            for name, parameter in parameters.items()
            if parameter.default is not parameter.empty
        }
        return defaults | (value.keywords if isinstance(value, partial) else {})
    return {name: getattr(value, name) for name in parameters if hasattr(value, name)}


def _takes_settings(value: Any) -> bool:
    """Whether a method is a class or a function, and not an instance that is already set up."""
    return inspect.isclass(value) or inspect.isroutine(value) or isinstance(value, partial)


def _parameters(value: Any) -> dict[str, inspect.Parameter]:
    """The parameters of a class, of an instance's class, or of a function after its first two."""
    is_function = _takes_settings(value) and not inspect.isclass(value)
    try:
        signature = inspect.signature(value if _takes_settings(value) else type(value))
    except ValueError:  # compiled code may have none
        return {}
    parameters = list(signature.parameters.values())[2 if is_function else 0 :]
    return {parameter.name: parameter for parameter in parameters}


def _check_overrides(method: OwnMethod, value: Any, overrides: Mapping[str, Any]) -> None:
    parameters = _parameters(value) if _takes_settings(value) else {}
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return
    unknown = sorted(overrides.keys() - parameters.keys())
    if not unknown:
        return
    if parameters:
        remedy = f"You can set {in_a_sentence(parameters)}."
    elif _takes_settings(value):
        remedy = "To give it one, add a parameter of that name."
    else:
        remedy = "It is an instance that is already set up. Name its class instead."
    raise BadOption(
        "overrides", f"The method {method} has no setting {quoted(unknown[0])}. {remedy}"
    )


def _recorded(setting: Any, levels: int = _DEEPEST_SETTING) -> Any:
    """A setting as a trace keeps it: a path by its last part, and data or an object by its type."""
    if isinstance(setting, bool | None):
        return setting
    if isinstance(setting, Real):  # NumPy's too
        return int(setting) if isinstance(setting, Integral) else float(setting)
    if isinstance(setting, PurePath):
        return setting.name
    if isinstance(setting, str) and len(setting) <= _LONGEST_SETTING:
        path = PureWindowsPath(setting)  # which reads both kinds of path
        is_local = path.root or setting.startswith("~")
        return path.name if is_local and len(path.parts) > 1 else setting
    if isinstance(setting, list | tuple | dict) and levels and len(setting) <= _LONGEST_SETTING:
        if isinstance(setting, dict):
            return {str(key): _recorded(item, levels - 1) for key, item in setting.items()}
        return [_recorded(item, levels - 1) for item in setting]
    return f"<{type(setting).__name__}>"
