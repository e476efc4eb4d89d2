"""Every public name, and every member of what they return, explains itself."""

import ast
import inspect
import re
import textwrap
from functools import cached_property
from typing import get_args, get_type_hints

import pytest

import dflash2
import tracing
from dflash2.settings import SAMPLING, SETTINGS
from tests.released.observe import is_ours, public_names
from tracing.format.trace import Sampling

PUBLIC = dict(public_names())
FUNCTIONS = {name: value for name, value in PUBLIC.items() if not inspect.isclass(value)}
SAYS_WHAT_IT_RETURNS = re.compile(r"\b(return|yield)", re.IGNORECASE)
# These names stand in annotations, and are imported only for type checkers.
DEFERRED = {name: getattr(dflash2, name) for name in dflash2.__all__}


def our_classes_in(hint):
    if inspect.isclass(hint) and is_ours(hint):
        yield hint
    for argument in get_args(hint):
        yield from our_classes_in(argument)


def returned_by(function):
    return our_classes_in(get_type_hints(function, localns=DEFERRED).get("return"))


def properties(cls):
    for name, member in vars(cls).items():
        if isinstance(member, property | cached_property) and not name.startswith("_"):
            yield member.fget if isinstance(member, property) else member.func


def reachable_classes():
    """The public classes, what the functions return, and what their fields and properties hold."""
    waiting = [value for value in PUBLIC.values() if inspect.isclass(value)]
    for function in FUNCTIONS.values():
        waiting += returned_by(function)
    reached = []
    while waiting:
        cls = waiting.pop()
        if cls in reached:
            continue
        reached.append(cls)
        for name, hint in get_type_hints(cls, localns=DEFERRED).items():
            if not name.startswith("_"):
                waiting += our_classes_in(hint)
        for getter in properties(cls):
            waiting += returned_by(getter)
    return reached


def faults_in(definition):
    """Yield what a class's source leaves unexplained. A field's docstring stands below it."""
    if not ast.get_docstring(definition):
        yield "the class"
    for statement, below in zip(definition.body, [*definition.body[1:], None], strict=True):
        if isinstance(statement, ast.AnnAssign):
            name = statement.target.id
            is_option = statement.value and ast.unparse(statement.value).startswith("option(")
            explained = is_option or isinstance(below, ast.Expr)
        elif isinstance(statement, ast.FunctionDef):
            name = statement.name
            explained = is_explained(statement)
        else:
            continue
        if not explained and not name.startswith("_"):
            yield name


def is_explained(method):
    """Whether it has a docstring, which says what it returns if it is called for a result."""
    docstring = ast.get_docstring(method) or ""
    is_property = any("property" in ast.unparse(name) for name in method.decorator_list)
    if is_property or ast.unparse(method.returns) == "None":
        return bool(docstring)
    return bool(SAYS_WHAT_IT_RETURNS.search(docstring))


@pytest.mark.parametrize("package", [dflash2, tracing])
def test_dir_lists_the_public_names(package):
    assert dir(package) == sorted(package.__all__)


def test_each_function_says_first_what_it_returns():
    first_lines = {name: inspect.getdoc(value).splitlines()[0] for name, value in FUNCTIONS.items()}
    silent = [name for name, line in first_lines.items() if not SAYS_WHAT_IT_RETURNS.search(line)]
    assert silent == []


def test_each_member_of_a_result_has_a_docstring():
    classes = reachable_classes()
    assert {"Step", "Segment", "SpeedChange", "Commit"} <= {cls.__name__ for cls in classes}
    faults = []
    for cls in classes:
        (definition,) = ast.parse(textwrap.dedent(inspect.getsource(cls))).body
        faults += [f"{cls.__module__}.{cls.__name__}: {fault}" for fault in faults_in(definition)]
    assert faults == []


def test_fields_that_are_options_have_their_help():
    settings_help = " ".join(dflash2.Settings.__doc__.split())
    for name, option in SETTINGS.items():
        assert f"{name}: {option.help}" in settings_help
    for name, field in Sampling.model_fields.items():
        assert field.description == SAMPLING[name].help
