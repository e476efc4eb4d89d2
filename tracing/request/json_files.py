"""The entries of a JSON or JSON Lines file, as people and tools lay them out."""

from typing import Any

from pydantic_core import from_json

from dflash2.errors import UserError, first_line
from tracing.request.entries import BODY_KEYS, CONVERSATION_KEYS, PROMPT_KEYS
from tracing.request.messages import is_message
from tracing.request.request import key_of

Entries = list[tuple[str, Any]]  # where an entry stands, and the entry
_LISTS = ("prompts", "questions", "data", "rows", "items", "examples", "requests")
_WHOLE = ("stop", "tools", "documents")  # lists that are one value, and never a column


def json_entries(text: str, name: str, lines: bool) -> Entries:
    try:
        document = from_json(text.encode())
    except ValueError as error:
        if not lines and "trailing characters" not in str(error):
            raise _invalid(name, error) from None
        return _joined(_by_line(text, name))
    if isinstance(document, dict):
        document = _rows(document, lines)
    if not isinstance(document, list) or (document and all(map(is_message, document))):
        document = [document]
    return _joined([(f"Entry {number}", entry) for number, entry in enumerate(document, 1)])


def numbered_lines(text: str) -> list[tuple[int, str]]:
    # Not `splitlines`: it also splits at characters that a prompt may hold, such as U+2028.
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
    """A table in any of pandas' layouts, or a list with fields that all its entries share."""
    keys, values = set(map(key_of, document)), list(document.values())
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        names, rows = list(map(str, document["columns"])), document["data"]
        return [dict(zip(names, x, strict=False)) if isinstance(x, list) else x for x in rows]
    if values and all(isinstance(x, dict) for x in values) and not keys & {*BODY_KEYS}:
        if not keys & {*PROMPT_KEYS}:
            return values
        labels = dict.fromkeys(label for column in values for label in column)
        return [{key: column.get(x) for key, column in document.items()} for x in labels]
    lists = {key: value for key, value in document.items() if isinstance(value, list)}
    named = [key for key in lists if key_of(key) in _LISTS]
    if not named and not lines and not keys & {*CONVERSATION_KEYS}:
        named = [key for key in lists if key_of(key) in PROMPT_KEYS and lists[key]][:1]
        named = [key for key in named if not any(map(is_message, lists[key]))]
    if len(named) != 1:
        return document
    main, shared = lists.pop(named[0]), dict(document)
    columns = {key: x for key, x in lists.items() if len(x) == len(main) and key not in _WHOLE}
    for key in (named[0], "schema", *columns):
        shared.pop(key, None)
    return [
        shared
        | {key: column[place] for key, column in columns.items()}
        | (entry if isinstance(entry, dict) else {"prompt": entry})
        for place, entry in enumerate(main)
    ]


def _joined(entries: Entries) -> Entries:
    """A batch's output has no requests, so one that follows its input is joined to it by id."""
    asked: dict[str, dict[str, Any]] = {}
    kept = []
    for where, entry in entries:
        name = str(entry["custom_id"]) if isinstance(entry, dict) and "custom_id" in entry else None
        if name is not None and "body" in entry:
            asked[name] = entry
        elif name in asked and "response" in entry:
            asked.pop(name)["response"] = entry["response"]
            continue
        kept.append((where, entry))
    return kept


def _invalid(where: str, error: ValueError) -> UserError:
    if "recursion" in str(error):
        return UserError(f"{where} is nested more than 200 deep.")
    cut = " It seems to be cut off." if "EOF" in str(error) else ""
    return UserError(f"{where} is not valid JSON: {first_line(error)}.{cut}")
