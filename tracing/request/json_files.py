"""The entries of a JSON or JSON Lines file, as people and tools lay them out."""

from typing import Any

from pydantic_core import from_json

from dflash2.errors import UserError, first_line
from tracing.request.entries import BODY_KEYS, CONVERSATION_KEYS, PROMPT_KEYS
from tracing.request.messages import is_message
from tracing.request.request import key_of

Entries = list[tuple[str, Any]]  # where an entry stands, and the entry
# The usual names of the list that holds a document's entries.
_LISTS = ("prompts", "questions", "data", "rows", "items", "examples", "requests")
_WHOLE = ("stop", "tools", "documents")  # lists that are one value, and never a column


def json_entries(text: str, name: str, lines: bool) -> Entries:
    """The entries of a JSON or JSON Lines text. `lines` is whether its name says JSON Lines."""
    try:
        document = from_json(text.encode())
    except ValueError as error:
        if not lines and "trailing characters" not in str(error):
            raise _invalid(name, error) from None
        return _with_batch_outputs_joined(_by_line(text, name))
    if isinstance(document, dict):
        document = _rows(document, lines)
    is_one_chat = isinstance(document, list) and document and all(map(is_message, document))
    if is_one_chat or not isinstance(document, list):
        document = [document]
    entries = [(f"Entry {number}", entry) for number, entry in enumerate(document, 1)]
    return _with_batch_outputs_joined(entries)


def numbered_lines(text: str) -> list[tuple[int, str]]:
    # Not `splitlines`: it also splits at characters that a prompt may hold, such as U+2028.
    """The lines that are not blank, each with its number from 1."""
    lines = (line.lstrip("\ufeff") for line in text.split("\n"))
    return [(number, line) for number, line in enumerate(lines, 1) if line.strip()]


def _by_line(text: str, name: str) -> Entries:
    entries = []
    for number, line in numbered_lines(text):
        try:
            entries.append((f"Line {number}", from_json(line.encode())))
        except ValueError as error:
            raise _invalid(f"Line {number} of {name}", error) from None
    return entries


def _rows(document: dict[str, Any], lines: bool) -> Any:
    """The entries that an object holds, or the object itself if it is one entry.

    It may be a table in any of pandas' layouts, or a list with fields that all its entries share.
    """
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        return _rows_under(document["columns"], document["data"])
    keys = set(map(key_of, document))
    values = list(document.values())
    if values and all(isinstance(value, dict) for value in values) and keys.isdisjoint(BODY_KEYS):
        if keys.isdisjoint(PROMPT_KEYS):  # the keys label rows, and not columns
            return values
        return _rows_of_columns(document)
    list_key = _key_of_the_entries(document, lines)
    if list_key is None:
        return document
    return _with_shared_fields(document, list_key)


def _rows_under(columns: list[Any], rows: list[Any]) -> list[Any]:
    """Each row that is a list of cells, as an object keyed by the columns' names."""
    names = list(map(str, columns))
    return [dict(zip(names, row, strict=False)) if isinstance(row, list) else row for row in rows]


def _rows_of_columns(columns: dict[str, dict[str, Any]]) -> list[dict[str, Any]]:
    """The rows of a table that is laid out as {column: {row label: cell}}."""
    labels = dict.fromkeys(label for cells in columns.values() for label in cells)
    rows = []
    for label in labels:
        rows.append({name: cells.get(label) for name, cells in columns.items()})
    return rows


def _key_of_the_entries(document: dict[str, Any], lines: bool) -> str | None:
    """The key of the one list in an object that holds its entries, if it has such a list."""
    lists = {key: value for key, value in document.items() if isinstance(value, list)}
    if named := [key for key in lists if key_of(key) in _LISTS]:
        return named[0] if len(named) == 1 else None
    if lines or any(key_of(key) in CONVERSATION_KEYS for key in document):
        return None
    for key, values in lists.items():
        if key_of(key) in PROMPT_KEYS and values:
            return None if any(map(is_message, values)) else key
    return None


def _with_shared_fields(document: dict[str, Any], list_key: str) -> list[dict[str, Any]]:
    """The entries of one of an object's lists, each with the object's other fields.

    Another list of the same length is a column, of which each entry gets its own cell.
    """
    entries = document[list_key]
    columns = {}
    shared = {}
    for key, value in document.items():
        if key == list_key:
            continue
        if isinstance(value, list) and len(value) == len(entries) and key not in _WHOLE:
            columns[key] = value
        elif key != "schema":  # pandas' description of the columns
            shared[key] = value
    rows = []
    for place, entry in enumerate(entries):
        cells = {key: column[place] for key, column in columns.items()}
        fields = entry if isinstance(entry, dict) else {"prompt": entry}
        rows.append(shared | cells | fields)
    return rows


def _with_batch_outputs_joined(entries: Entries) -> Entries:
    """The entries, with each output of a batch moved into the earlier input that has its id.

    A batch's output holds no request, so it is of no use alone.
    """
    unanswered: dict[str, dict[str, Any]] = {}
    kept = []
    for where, entry in entries:
        if isinstance(entry, dict) and "custom_id" in entry:
            custom_id = str(entry["custom_id"])
            if "body" in entry:
                unanswered[custom_id] = entry
            elif custom_id in unanswered and "response" in entry:
                unanswered.pop(custom_id)["response"] = entry["response"]
                continue
        kept.append((where, entry))
    return kept


def _invalid(where: str, error: ValueError) -> UserError:
    if "recursion" in str(error):
        return UserError(f"{where} is nested more than 200 deep.")
    cut = " It seems to be cut off." if "EOF" in str(error) else ""
    return UserError(f"{where} is not valid JSON: {first_line(error)}.{cut}")
