"""What visitors see in place of the paths of the owner's models."""

import re
import threading
from dataclasses import replace
from pathlib import Path
from typing import Any

from tracing.bundled.published import BUNDLED_DRAFTERS
from tracing.format.trace import Run, Trace
from tracing.request.models import NAMED_DRAFTERS, Models
from tracing.request.own_method import names_a_method

_ROLES = ("target", "drafter")
_PRIVATE_PATH = "(private path)"
_PRIVATE_FILE = "(private file)"
_HUB_ID = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
_SEPARATOR = re.compile(r"[/\\]")
# A path in a sentence: its root, at least one folder, and the rest without closing punctuation.
_ANY_PATH = r"""(?:[~.]*/|[A-Za-z]:\\)[^\s/\\]+[/\\][^\s'"]*[^\s'".,:;)]"""
_AT_A_PATHS_START = r"(?<![\w:/.)-])"  # not within a URL, a hub id or another path
# The file in an error of an own method, as in "at line 3 of a.py".
_FILE_AFTER_A_LINE = re.compile(r"(?<=\d of )[^:/\\]+\.py\b")
# The fields of a run, and of a run's header, in which any value may be a path.
_OPEN_SETTINGS = ("engine_args", "drafter_settings", "checkpoint_settings")


def with_whole_paths(models: Models) -> Models:
    """The same models, with each folder as an absolute path.

    A message then never names a folder by a bare word, which would look like any other.
    """
    return replace(models, target=_whole_path(models.target), drafter=_whole_path(models.drafter))


def _whole_path(name: str) -> str:
    """A folder's absolute path. Any other name of a model is returned as it is."""
    folder = Path(name).expanduser()
    if _is_built_in(name) or not folder.is_dir():
        return name
    return str(folder.resolve())


def _without_file(method: str) -> str:
    """An own method's name, as if it were an object and had no file."""
    return method.rpartition(":")[2].removesuffix("()") + "()"


def _is_built_in(name: str) -> bool:
    return name in NAMED_DRAFTERS or name.lower() == "none"


class PrivateNames:
    """Gives each of the owner's local models a stand-in name, such as "(private drafter)".

    A hub id and a bundled drafter keep their names. No part of a path is kept, since a folder's own
    name may be what is private. An own method `FILE.py:NAME` is shown as `NAME()`.
    """

    def __init__(self, models: Models) -> None:
        self._lock = threading.Lock()
        self._shown: dict[str, str] = {}  # by the model's name or whole path
        self._counts = dict.fromkeys(_ROLES, 0)
        for name in BUNDLED_DRAFTERS:
            self._shown[str(Models(drafter=name).drafter_source)] = name
        for role in _ROLES:
            self._name(role, getattr(models, role), may_be_on_the_hub=True)
        self._method = models.own_method
        if self._method and self._method.file:
            for path in (self._method.file, self._method.file.parent):
                if path.name:  # the root would match every slash
                    self._shown.setdefault(str(path), _PRIVATE_PATH)

    def of_model(self, role: str, name: str, revision: str | None = None) -> str:
        """The name to show for a `target` or a `drafter`.

        With no revision, `owner/name` may be a folder somewhere else, and so is not shown either.
        """
        return self._name(role, name, may_be_on_the_hub=bool(revision))

    def _name(self, role: str, name: str, may_be_on_the_hub: bool) -> str:
        if _is_built_in(name):
            return name
        if role == "drafter" and names_a_method(name) and not Path(name).expanduser().is_dir():
            return _without_file(name)
        name = _whole_path(name)
        with self._lock:
            if name in self._shown.values():
                return name
            if name not in self._shown:
                is_public = may_be_on_the_hub and _HUB_ID.fullmatch(name)
                self._shown[name] = name if is_public else self._new_stand_in(role)
            return self._shown[name]

    def _new_stand_in(self, role: str) -> str:
        self._counts[role] += 1
        if self._counts[role] == 1:
            return f"(private {role})"
        return f"(private {role} {self._counts[role]})"

    def in_text(self, text: str) -> str:
        """One of the app's own messages, with a stand-in for each path in it."""
        with self._lock:
            known = {path: name for path, name in self._shown.items() if _SEPARATOR.search(path)}
        longest_first = sorted(known, key=len, reverse=True)
        patterns = [re.escape(path) + r"(?![\w-])" for path in longest_first]
        pattern = "|".join([*patterns, _AT_A_PATHS_START + _ANY_PATH])
        text = re.sub(pattern, lambda match: known.get(match[0], _PRIVATE_PATH), text)
        if self._method and self._method.file:
            text = text.replace(self._method, _without_file(self._method))
            text = text.replace(self._method.file.name, _PRIVATE_FILE)
        return _FILE_AFTER_A_LINE.sub(_PRIVATE_FILE, text)

    def in_run(self, run: Run) -> Run:
        """A copy of a run that holds no path."""
        changes = {name: self._in_setting(getattr(run, name)) for name in _OPEN_SETTINGS}
        for role in _ROLES:
            if model := getattr(run, role):
                name = self.of_model(role, model.name, model.revision)
                changes[role] = model.model_copy(update={"name": name})
        if run.assumed_settings:
            assumed = run.assumed_settings.items()
            changes["assumed_settings"] = {key: self.in_text(how) for key, how in assumed}
        if run.error:
            changes["error"] = self.in_text(run.error)
        return run.model_copy(update=changes)

    def in_trace(self, trace: Trace) -> Trace:
        """A copy of a trace that holds no path, apart from any in the conversation itself."""
        return trace.model_copy(update={"run": self.in_run(trace.run)})

    def in_header(self, settings: dict[str, Any]) -> dict[str, Any]:
        """A copy of a saved run's settings that holds no path, and so not the owner's form."""
        shown = {name: value for name, value in settings.items() if name != "form"}
        for name in shown.keys() & _OPEN_SETTINGS:
            shown[name] = self._in_setting(shown[name])
        for role in _ROLES:
            model = shown.get(role)
            if isinstance(model, dict):
                name = self.of_model(role, str(model.get("name")), model.get("revision"))
                shown[role] = model | {"name": name}
            elif model:
                shown[role] = self.of_model(role, str(model))
        return shown

    def _in_setting(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._in_setting(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(self._in_setting, value))
        if isinstance(value, str) and _SEPARATOR.search(value):
            return self._shown.get(value, _PRIVATE_PATH)
        return value
