"""The entries of a JSON or JSON Lines file, as people and tools lay them out."""

import re
from collections.abc import Iterator
from typing import Any

from pydantic_core import from_json, to_json

from dflash2.errors import UserError, first_line
from tracing.request.budget import TEXT_BYTES, Budget
from tracing.request.messages import is_chat, is_message
from tracing.request.names import BODY_KEYS, CONVERSATION_KEYS, PROMPT_KEYS
from tracing.request.pairing import Entries, with_answers_joined
from tracing.request.values import filled, key_of, objects_in
from tracing.request.wrappers import is_observation

# The usual names of the list that holds a document's entries.
_LISTS = ("prompts", "questions", "data", "rows", "items", "examples", "requests")
_WHOLE = ("stop", "tools", "documents")  # lists that are one value, and never a column
_SSE_LINE = re.compile(r"\n(event: \w|data: ?\{|: (ping|keep-alive))")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_HIGH = r"\\ud[89ab][0-9a-f]{2}"
_LOW = r"\\ud[c-f][0-9a-f]{2}"
# The group is the escaped backslashes before it, after which its own still begins an escape.
_LONE_SURROGATE = re.compile(rf"(?<!\\)((?:\\\\)*+)(?:{_HIGH}(?!{_LOW})|(?<!{_HIGH}){_LOW})", re.I)
_MOST_SURROGATES = 100_000  # that are replaced, since each takes memory
_NAMES = "its columns' names, which count for each row"


def json_entries(text: str, budget: Budget, lines: bool) -> Entries:
    """The entries of a JSON or JSON Lines text. `lines` is whether its name says JSON Lines."""
    if stream := _SSE_LINE.search(text):  # a request, and under it the stream that answered it
        entries = json_entries(text[: stream.start()], budget, lines)
        if len(entries) == 1:
            return with_answers_joined([*entries, ("The stream", text[stream.start() :])])
        raise UserError(
            f"{budget.name} has a stream under several entries, and does not say which it answers. "
            'Save each on a line as {"request": ..., "response": ...}.'
        )
    data = text.encode()
    budget.spend_on_json(data, "the number of its JSON values")
    try:
        document = from_json(data)
    except ValueError as error:
        if not lines and "trailing characters" not in str(error):
            raise _invalid(budget.name, error) from None
        return with_answers_joined(_by_line(text, budget))
    if isinstance(document, dict):
        document = _rows(document, lines, budget)
    if is_chat(document) or not isinstance(document, list):
        document = [document]
    _check_count(len(document), budget)
    entries = [(f"Entry {number}", entry) for number, entry in enumerate(document, 1)]
    return with_answers_joined(entries)


def without_lone_surrogates(text: str, notices: list[str]) -> str:
    """A JSON text with U+FFFD for each half of a surrogate pair, such as a cut emoji leaves."""
    if not _SURROGATE.search(text):
        return text
    text, count = _LONE_SURROGATE.subn(r"\1\\ufffd", text, _MOST_SURROGATES)
    if count:
        notices.append(f"Halves of characters (lone surrogates) are read as U+FFFD: {count:,}.")
    return text


def numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, each with its number from 1."""
    # Not `splitlines`: it also splits at characters that a prompt may hold, such as U+2028.
    for number, match in enumerate(re.finditer(r"^.*", text, re.M), 1):
        line = match[0].lstrip("\ufeff")
        if line.strip():
            yield number, line


def _check_count(entries: int, budget: Budget) -> None:
    """Refuse too many entries. A batch has two for a prompt: its input and its output."""
    budget.check_prompts(entries // 2)


def _by_line(text: str, budget: Budget) -> Entries:
    entries = []
    for number, line in numbered_lines(text):
        try:
            entries.append((f"Line {number}", from_json(line.encode())))
        except ValueError as error:
            raise _invalid(f"Line {number} of {budget.name}", error) from None
        _check_count(len(entries), budget)
    return entries


def _rows(document: dict[str, Any], lines: bool, budget: Budget) -> Any:
    """The entries that an object holds, or the object itself if it is one entry.

    It may be a table in any of pandas' layouts, or a list with fields that all its entries share.
    """
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        return _rows_under(document["columns"], document["data"], budget)
    budget.check_width(len(document))
    observations = objects_in(document.get("observations"))  # of a trace saved from Langfuse
    if observations and is_observation(filled(observations[0], budget)):
        return observations
    keys = set(map(key_of, document))
    values = list(document.values())
    if values and all(isinstance(value, dict) for value in values) and keys.isdisjoint(BODY_KEYS):
        if keys.isdisjoint(PROMPT_KEYS):  # the keys label rows, and not columns
            return values
        return _rows_of_columns(document, budget)
    list_key = _key_of_the_entries(document, lines)
    if list_key is None:
        return document
    return _with_shared_fields(document, list_key, budget)


def _rows_under(columns: list[Any], rows: list[Any], budget: Budget) -> list[Any]:
    """Each row that is a list of cells, as an object keyed by the columns' names."""
    _check_count(len(rows), budget)
    budget.check_width(len(columns))
    names = list(map(str, columns))
    objects = []
    for row in rows:
        if isinstance(row, list):
            budget.spend(_size_of_names(names[: len(row)]), _NAMES)
            objects.append(dict(zip(names, row, strict=False)))
        else:
            objects.append(row)
    return objects


def _size_of_names(names: list[str]) -> int:
    """The bytes that a row takes for having fields of these names."""
    return len(names) * TEXT_BYTES + sum(map(len, names))


def _rows_of_columns(columns: dict[str, dict[str, Any]], budget: Budget) -> list[dict[str, Any]]:
    """The rows of a table that is laid out as {column: {row label: cell}}."""
    rows: dict[str, dict[str, Any]] = {}
    for name, cells in columns.items():
        budget.spend(len(cells) * len(name), _NAMES)
        for label, cell in cells.items():
            rows.setdefault(label, {})[name] = cell
            _check_count(len(rows), budget)
    return list(rows.values())


def _key_of_the_entries(document: dict[str, Any], lines: bool) -> str | None:
    """The key of the one list in an object that holds its entries, if it has such a list."""
    lists = {key: value for key, value in document.items() if isinstance(value, list)}
    if named := [key for key in lists if key_of(key) in _LISTS]:
        return named[0] if len(named) == 1 else None
    if lines or any(key_of(key) in CONVERSATION_KEYS for key in document):
        return None
    for key, values in lists.items():
        if key_of(key) in PROMPT_KEYS and values:
            return None if _is_one_prompt(key, values) else key
    return None


def _is_one_prompt(key: str, values: list[Any]) -> bool:
    """Whether a list is of one request's messages, items or token ids, and not of prompts."""
    if key == "input" and any("type" in item for item in objects_in(values)):
        return True
    return any(map(is_message, values)) or type(values[0]) is int


def _with_shared_fields(
    document: dict[str, Any], list_key: str, budget: Budget
) -> list[dict[str, Any]]:
    """The entries of one of an object's lists, each with the object's other fields.

    Another list of the same length is a column, of which each entry gets its own cell.
    """
    entries = document[list_key]
    _check_count(len(entries), budget)
    columns = {}
    shared = {}
    for key, value in document.items():
        if key == list_key:
            continue
        if isinstance(value, list) and len(value) == len(entries) and key not in _WHOLE:
            columns[key] = value
        elif key != "schema":  # pandas' description of the columns
            shared[key] = value
    budget.spend(len(entries) * _size_of_names(list(columns)), _NAMES)
    shared_json = to_json(shared)
    cause = f"the fields that its {len(entries):,} prompts share, which count for each"
    budget.spend(len(entries) * len(shared_json), cause)
    budget.spend_on_json(shared_json, cause, copies=len(entries))
    rows = []
    for place, entry in enumerate(entries):
        cells = {key: column[place] for key, column in columns.items()}
        fields = entry if isinstance(entry, dict) else {"prompt": entry}
        rows.append(shared | cells | fields)
    return rows


def _invalid(where: str, error: ValueError) -> UserError:
    if "recursion" in str(error):
        return UserError(f"{where} is nested more than 200 deep.")
    cut = " It seems to be cut off." if "EOF" in str(error) else ""
    return UserError(f"{where} is not valid JSON: {first_line(error)}.{cut}")
