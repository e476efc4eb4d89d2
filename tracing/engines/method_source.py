"""The source of a user's own method, and its hash. Nothing here runs it."""

import ast
import dis
import hashlib
import inspect
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

from dflash2.errors import BadOption
from dflash2.user_code import OUR_PACKAGES, is_library_file, running
from tracing.request.own_method import OwnMethod

_CONSTANTS = (bool, int, float, str, type(None))


def source_hash(method: OwnMethod) -> str | None:
    """SHA-256 of a method's source as it is now. None if Python does not keep it, as in a REPL.

    For a file, that is its bytes and then those of the files beside it that it imports. For an
    object, it is its definition, with the user's functions, classes and constants that it names.
    """
    if method.file is not None:
        return hashlib.sha256(b"".join(source_files(method).values())).hexdigest()
    try:
        parts = _Definitions(method.value).parts
    except OSError:
        return None
    return hashlib.sha256("".join(parts).encode()).hexdigest() if parts else None


def source_files(method: OwnMethod) -> dict[Path, bytes]:
    """The contents of a method's file, and then of the files beside it that it imports.

    A file that is missing, or that is not valid Python, is refused.
    """
    assert method.file is not None
    if not method.file.is_file():
        raise BadOption("drafter", f"There is no file {method.file}.")
    sources: dict[Path, bytes] = {}
    waiting = [method.file]
    with running(f"The method {method}"):
        while waiting:
            path = waiting.pop(0)
            if path in sources:
                continue
            sources[path] = path.read_bytes()
            try:
                tree = ast.parse(sources[path], str(path))
            except SyntaxError:
                if path == method.file:
                    raise
                continue  # a package may hold a file that is never imported
            for module in _imported(tree):
                waiting += _files_of(module, method.file.parent)
    return sources


def _imported(tree: ast.AST) -> list[str]:
    """The top-level modules that some code imports, within its functions too."""
    modules = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            modules.append(node.module)
    return sorted({module.partition(".")[0] for module in modules}.difference(OUR_PACKAGES))


def _files_of(module: str, folder: Path) -> list[Path]:
    """The files of a module or a package, if it lies in this folder."""
    if is_library_file(str(folder)):  # an installed package must not be imported twice
        return []
    if (folder / f"{module}.py").is_file():
        return [folder / f"{module}.py"]
    return sorted((folder / module).rglob("*.py"))


class _Definitions:
    """Gathers the source of the user's functions that make up an object, and of those they name.

    A class is taken method by method, since Python cannot find a notebook's classes whole.
    """

    def __init__(self, method: Any) -> None:
        self.parts: list[str] = []
        self._visited: set[int] = set()
        named = method.func if isinstance(method, partial) else method
        self._package = _package_of(named)  # it counts as the user's, even if it is installed
        self._add(method)

    def _add(self, value: Any) -> None:
        if id(value) in self._visited or inspect.ismodule(value):
            return
        self._visited.add(id(value))
        if isinstance(value, partial):
            self._add(value.func)
        elif isinstance(value, property):
            self._add(value.fget)
        elif isinstance(value, staticmethod | classmethod):
            self._add(value.__func__)
        elif inspect.ismethod(value):
            self._add(value.__func__)
            self._add(value.__self__)
        elif inspect.isclass(value):
            for base in filter(self._is_users, value.__mro__):
                self._add_named(_written_in(base))
        elif isinstance(value, FunctionType) and self._is_users(value):
            self.parts.append(inspect.getsource(value.__code__))
            self._add_named(_used_by(value))
        else:  # an instance, or a library's decorator round a function
            self._add(inspect.getattr_static(value, "__wrapped__", type(value)))

    def _add_named(self, values: dict[str, Any]) -> None:
        for name, value in values.items():
            if isinstance(value, _CONSTANTS):
                self.parts.append(f"{name} = {value!r}\n")
            else:
                self._add(value)

    def _is_users(self, definition: type | FunctionType) -> bool:
        if isinstance(definition, FunctionType):
            module = definition.__globals__  # a decorator copies `__module__`, but not these
        else:
            module = getattr(sys.modules.get(definition.__module__), "__dict__", {})
        package = module.get("__name__", "").partition(".")[0]
        if package in (*OUR_PACKAGES, *sys.stdlib_module_names):
            return False
        return package == self._package or not is_library_file(module.get("__file__") or "")


def _package_of(value: object) -> str:
    return (getattr(value, "__module__", None) or "").partition(".")[0]


def _used_by(function: FunctionType) -> dict[str, Any]:
    """The globals and the enclosing variables that a function only reads, by name.

    One that it assigns to, such as a counter, is its state and no part of its source.
    """
    visible = dict(function.__globals__)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # the variable has no value yet
            visible[name] = cell.cell_contents
    read: set[str] = set()
    assigned: set[str] = set()
    codes = [function.__code__]
    while codes:
        code = codes.pop()
        codes += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
        for instruction in dis.get_instructions(code):
            if instruction.opname in ("LOAD_GLOBAL", "LOAD_DEREF"):
                read.add(instruction.argval)
            elif instruction.opname in ("STORE_GLOBAL", "STORE_DEREF"):
                assigned.add(instruction.argval)
        assigned.update(code.co_cellvars)  # a local that shares its name with a global
    return {name: visible[name] for name in sorted(read - assigned) if name in visible}


def _written_in(cls: type) -> dict[str, Any]:
    """A class's methods and constants, without those that Python or `dataclass` added."""
    members = {}
    for name, member in vars(cls).items():
        code = getattr(member, "__code__", None)
        is_written_init = name.endswith("init__") and code and code.co_filename != "<string>"
        if not name.startswith("__") or name == "__call__" or is_written_init:
            members[name] = member
    return members
