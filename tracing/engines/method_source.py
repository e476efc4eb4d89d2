"""The source of a user's own method, and its hash. Nothing here runs it."""

import ast
import dis
import hashlib
import inspect
import sys
from collections.abc import Iterator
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
        parts = list(_definitions(method.value, seen=set()))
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
            if path not in sources:
                sources[path] = path.read_bytes()
                for module in _imported(ast.parse(sources[path], str(path))):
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
    if (folder / f"{module}.py").is_file():
        return [folder / f"{module}.py"]
    if (folder / module / "__init__.py").is_file():
        return sorted((folder / module).rglob("*.py"))
    return []


def _definitions(value: Any, seen: set[int]) -> Iterator[str]:
    """The source of the user's functions that make up a value, and of those that they name.

    A class is taken method by method, since Python cannot find a notebook's classes whole.
    """
    if id(value) in seen or inspect.ismodule(value):
        return
    seen.add(id(value))
    if isinstance(value, partial):
        yield from _definitions(value.func, seen)
    elif isinstance(value, property):
        yield from _definitions(value.fget, seen)
    elif inspect.ismethod(value):
        yield from _definitions(value.__func__, seen)
        yield from _definitions(value.__self__, seen)
    elif isinstance(value, FunctionType) and not is_library_file(value.__code__.co_filename):
        yield inspect.getsource(value.__code__)
        yield from _named(_used_by(value), seen)
    elif inspect.isclass(value):
        for base in filter(_is_users_class, value.__mro__):
            yield from _named(_written_in(base), seen)
    elif wrapped := inspect.getattr_static(value, "__wrapped__", None):
        yield from _definitions(wrapped, seen)
    else:
        yield from _definitions(type(value), seen)


def _named(values: dict[str, Any], seen: set[int]) -> Iterator[str]:
    for name, value in values.items():
        if isinstance(value, _CONSTANTS):
            yield f"{name} = {value!r}\n"
        else:
            yield from _definitions(value, seen)


def _used_by(function: FunctionType) -> dict[str, Any]:
    """The globals and the enclosing variables that a function reads, by name."""
    visible = function.__globals__ | dict(inspect.getclosurevars(function).nonlocals)
    names: set[str] = set()
    assigned: set[str] = set()
    codes = [function.__code__]
    while codes:
        code = codes.pop()
        codes += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
        for instruction in dis.get_instructions(code):
            if instruction.opname in ("LOAD_GLOBAL", "LOAD_DEREF"):
                names.add(instruction.argval)
            elif instruction.opname in ("STORE_GLOBAL", "STORE_DEREF"):
                assigned.add(
                    instruction.argval
                )  # such as a counter, which is no part of the source
    return {name: visible[name] for name in sorted(names - assigned) if name in visible}


def _is_users_class(cls: type) -> bool:
    module = inspect.getmodule(cls)
    if cls.__module__ in sys.builtin_module_names:
        return False
    return not is_library_file(getattr(module, "__file__", None) or "")


def _written_in(cls: type) -> dict[str, Any]:
    """A class's methods and constants, without those that Python or a decorator added."""
    members = {}
    for name, member in vars(cls).items():
        if not name.startswith("_") or _is_written_function(member):
            members[name] = member
    return members


def _is_written_function(member: object) -> bool:
    code = getattr(inspect.unwrap(member), "__code__", None) if callable(member) else None
    return code is not None and code.co_filename != "<string>"  # as a dataclass's methods have
