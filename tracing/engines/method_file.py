"""Running the file of a user's own method, as it is now, with the files beside it."""

import importlib
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib.util import cache_from_source
from pathlib import Path
from types import ModuleType
from typing import Any

from dflash2.english import in_a_sentence, quoted
from dflash2.errors import BadOption
from dflash2.user_code import running
from tracing.engines.method_source import source_files
from tracing.request.own_method import OwnMethod

_MODULE = "dflash2_own_method"  # the name under which a method's file runs
_FOLDERS: set[Path] = set()  # of the files that have been run
_APPENDED: set[str] = set()  # the last of them, if it was added to `sys.path`


def defined(method: OwnMethod, in_file: Mapping[str, Any]) -> Any:
    """What a method's file defines under the method's name."""
    file, _, name = method.rpartition(":")
    if name in in_file:
        return in_file[name]
    names = [
        key
        for key, value in in_file.items()
        if getattr(value, "__module__", None) == _MODULE and not key.startswith("_")
    ]
    problem = f"{file} has nothing named {quoted(name)}." if name else f"Write {file}:NAME."
    choices = in_a_sentence(names) if names else "no function and no class"
    raise BadOption("drafter", f"{problem} The file defines {choices}.")


def run_file(method: OwnMethod) -> ModuleType:
    """Run a file as a new module, which can import the files beside it as they are now."""
    assert method.file is not None
    folder = method.file.parent
    sources = source_files(method)
    _FOLDERS.add(folder)
    _forget_modules({path.relative_to(folder).parts[0].removesuffix(".py") for path in sources})
    for path in sources:
        with suppress(OSError):  # cached bytecode misses an edit within the same second
            Path(cache_from_source(str(path))).unlink()
    module = ModuleType(_MODULE)
    module.__file__ = str(method.file)
    sys.modules[_MODULE] = module  # a dataclass looks its module up
    with _importing_from(folder), running(f"The method {method}"):
        code = compile(sources[method.file], str(method.file), "exec", dont_inherit=True)
        exec(code, vars(module))
    return module


@contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    """Look for modules in this folder first during the block, and last after it.

    Imports within the file's functions then still find it, and it hides no package.
    """
    sys.path[:] = [str(folder), *(entry for entry in sys.path if entry not in _APPENDED)]
    try:
        yield
    finally:
        sys.path.remove(str(folder))
        _APPENDED.clear()
        if str(folder) not in sys.path:
            sys.path.append(str(folder))
            _APPENDED.add(str(folder))


def _forget_modules(names: set[str]) -> None:
    """Have these modules imported anew, if they came from beside a method's file."""
    forgotten = set()
    for name, module in list(sys.modules.items()):
        package = name.partition(".")[0]
        if package not in names:
            continue
        # A package with no `__init__.py` has only a folder.
        place = Path(
            getattr(module, "__file__", None) or next(iter(getattr(module, "__path__", ())), "")
        )
        for folder in _FOLDERS:
            if place == folder / f"{package}.py" or place.is_relative_to(folder / package):
                forgotten.add(name)
    for name in forgotten:
        del sys.modules[name]
    importlib.invalidate_caches()
