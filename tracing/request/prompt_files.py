"""Prompt files: text, CSV, TSV, JSON and JSON Lines."""

import re
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from dflash2.errors import UserError, first_line
from tracing.format import disk
from tracing.request.request import Request, is_message, key_of, request_from
from tracing.request.spreadsheets import table_rows

MAX_BYTES, MAX_PROMPTS = 128 << 20, 200_000
_LISTS = ("prompts", "questions", "data", "rows", "items", "examples")
Entries = list[tuple[str, Any]]  # where an entry stands, and the entry


def read_prompts(path: str | Path) -> list[Request]:
    """Every prompt in the file, in order, repeats included."""
    path = Path(path)
    return parse_prompts(disk.read_limited(path, MAX_BYTES), path.name)


def parse_prompts(data: bytes, name: str) -> list[Request]:
    text = re.sub(r"\r\r?\n?", "\n", disk.decode(data, name)).rstrip("\x1a")
    if "\0" in text:
        raise UserError(f"{name} holds binary data, not text. Save it as UTF-8 text.")
    if text.count("\n") > 20 * MAX_PROMPTS:
        raise UserError(f"{name} has more than {20 * MAX_PROMPTS:,} lines. Split it.")
    entries = _entries(text, name)
    if len(entries) > MAX_PROMPTS:
        raise UserError(f"{name} has more than {MAX_PROMPTS:,} prompts. Split it.")
    found = [request_from(entry, f"{where} of {name}") for where, entry in entries]
    if not any(found):
        raise UserError(f"{name} holds no prompts.")
    return [request for request in found if request]


def _entries(text: str, name: str) -> Entries:
    ending = Path(name.lower().removesuffix(".gz")).suffix
    if not text.strip():
        return []
    if ending in (".json", ".jsonl", ".ndjson") or re.match(r'\s*(\{\s*"|\[\s*["{])', text):
        return _json_entries(text, name, lines=ending in (".jsonl", ".ndjson"))
    if ending in (".csv", ".tsv", ".tab"):
        rows = table_rows(text, name, "\t,;|" if ending != ".csv" else ",;\t|")
        if rows is None:
            raise UserError(
                f"{name} has no column named prompt or question. "
                "Add that header, or save one prompt a line as .txt."
            )
        return [(f"Row {number}", _unpacked(row)) for number, row in rows]
    # Excel's "Unicode Text" and "Text (Tab delimited)" are tables that end in .txt.
    if re.search(r"^(.*\t)?(prompt|question)\t|\t(prompt|question)$", text[:4000], re.I | re.M):
        rows = table_rows(text, name, "\t") or []
        return [(f"Row {number}", _unpacked(row)) for number, row in rows]
    return [(f"Line {number}", line.strip()) for number, line in _lines(text)]


def _lines(text: str) -> list[tuple[int, str]]:
    # Not `splitlines`: it also splits at characters that a prompt may hold, such as U+2028.
    lines = (line.lstrip("\ufeff") for line in text.split("\n"))
    return [(number, line) for number, line in enumerate(lines, 1) if line.strip()]


def _unpacked(row: dict[str, str]) -> dict[str, Any]:
    """A `turns` or `messages` cell holds JSON."""
    cells: dict[str, Any] = dict(row)
    for key in ("turns", "messages", "conversations"):
        if row.get(key, "").lstrip().startswith("["):
            try:
                cells[key] = from_json(row[key])
            except ValueError as error:
                raise UserError(f"A {key} cell is not valid JSON: {first_line(error)}.") from None
    return cells


def _json_entries(text: str, name: str, lines: bool) -> Entries:
    try:
        document = from_json(text.encode())
    except ValueError as error:
        if not lines and "trailing characters" not in str(error):
            raise _invalid(name, error) from None
        entries = []
        for number, line in _lines(text):
            try:
                entries.append((f"Line {number}", from_json(line.encode())))
            except ValueError as line_error:
                raise _invalid(f"Line {number} of {name}", line_error) from None
        return entries
    if isinstance(document, dict):
        lists = [v for k, v in document.items() if key_of(k) in _LISTS and isinstance(v, list)]
        document = lists[0] if len(lists) == 1 else document
    if not isinstance(document, list) or (document and all(map(is_message, document))):
        document = [document]
    return [(f"Entry {number}", entry) for number, entry in enumerate(document, 1)]


def _invalid(where: str, error: ValueError) -> UserError:
    if "recursion" in str(error):
        return UserError(f"{where} is nested more than 200 deep.")
    cut = " It seems to be cut off." if "EOF" in str(error) else ""
    return UserError(f"{where} is not valid JSON: {first_line(error)}.{cut}")
