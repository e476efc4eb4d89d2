"""Looking into JSON that anyone may have written, where any value may be of any type."""

from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic_core import from_json

from tracing.format.trace import Count
from tracing.request.budget import Budget

Fields = dict[str, Any]
_IDS = TypeAdapter(list[Count])
_TYPE_LENGTH = 40  # a longer name of a type is cut


def as_object(value: Any) -> Fields:
    """The value if it is an object, and else an empty one."""
    return value if isinstance(value, dict) else {}


def as_text(value: Any) -> str:
    """The value if it is a text, and else an empty one."""
    return value if isinstance(value, str) else ""


def objects_in(value: Any) -> list[Fields]:
    """The objects in a list; none if the value is no list."""
    if not isinstance(value, list):
        return []
    return [item for item in value if isinstance(item, dict)]


def type_of(value: Any) -> str:
    """An object's field `type`, short enough to print; empty if it has none."""
    return as_text(as_object(value).get("type"))[:_TYPE_LENGTH]


def token_ids(value: Any) -> list[int] | None:
    """The value, if it is a list of one or more token ids; else None."""
    if not isinstance(value, list) or not value or isinstance(value[0], str):
        return None
    try:
        return _IDS.validate_python(value)
    except ValidationError:
        return None


def unpacked(value: Any, budget: Budget) -> Any:
    """The list or object that a cell or a log's field holds as JSON text, or else the value."""
    if not isinstance(value, str) or not value.lstrip().startswith(("[", "{")):
        return value
    budget.spend_on_json(value.encode(), "the number of JSON values that its texts hold")
    try:
        return from_json(value)
    except ValueError:
        return value


def filled(entry: dict[Any, Any], budget: Budget) -> Fields:
    """An entry's fields that are neither null nor empty text, by their keys in lower case."""
    return {key: value for key, value in by_key(entry, budget).items() if value != ""}


def take(fields: Fields, keys: tuple[str, ...]) -> Any:
    """Remove the first of these fields that is present, and return its value; else None."""
    for key in keys:
        if key in fields:
            return fields.pop(key)
    return None


def key_of(name: object) -> str:
    """A field's or a column's name in lower case, with no outer spaces or byte-order mark."""
    written = str(name)
    key = written.strip().lstrip("\ufeff").lower()
    return written if key == written else key  # so that a table's rows share one copy


def by_key(value: dict[Any, Any], budget: Budget) -> Fields:
    """An object's fields by `key_of` their names.

    Nulls are left out, since that is how a table writes a field that a row lacks.
    """
    budget.check_width(len(value))
    return {key_of(key): item for key, item in value.items() if item is not None}
