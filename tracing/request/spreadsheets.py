"""Tables as spreadsheets save them: CSV, TSV and Excel, with title rows above the header."""

import csv
import io
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any

from dflash2.errors import UserError, first_line
from tracing.request.entries import BODY_KEYS, PROMPT_KEYS
from tracing.request.json_files import Entries
from tracing.request.request import key_of

_TITLE_ROWS = 50
_KEYS = (*PROMPT_KEYS, *BODY_KEYS)


@contextmanager
def _cells_of_any_length() -> Iterator[None]:
    """The `csv` module has one limit for the whole process, so it is put back."""
    before = csv.field_size_limit(2**31 - 1)
    try:
        yield
    finally:
        csv.field_size_limit(before)


@_cells_of_any_length()
def delimited_entries(text: str, name: str, delimiters: str, notices: list[str]) -> Entries | None:
    """The rows under the header, or None if no row names a prompt column."""
    if hint := re.match(r'"?sep=(.)"?[,;\t]*\n', text, re.I):
        delimiters, text = hint[1], text[hint.end() :]
    headers = []
    for delimiter in delimiters:
        try:
            if found := _header(_reader(text, delimiter)):
                headers.append((*found, delimiter))
        except csv.Error:
            continue
    if not headers:
        return None
    # A one-column header fits every delimiter, so take the first under which the rows fit too.
    widest, errors = max(width for width, _, _ in headers), []
    for row, delimiter in (header[1:] for header in headers if header[0] == widest):
        try:
            entries = _entries(_table(text, name, delimiter), row, name, delimiter)
        except UserError as error:
            errors.append(error)
            continue
        if delimiter == ";":
            notices += _drop_ambiguous_answers(entries)
        return entries
    raise errors[0]


def workbook_entries(data: bytes, name: str, most_bytes: int, notices: list[str]) -> Entries | None:
    """The rows of every sheet that has a prompt column, or None if none has."""
    import openpyxl

    try:
        if (
            sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist())
            > most_bytes
        ):
            raise UserError(f"it is over the limit of {most_bytes >> 20} MiB, unzipped")
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        sheets = {sheet.title: _sheet_rows(sheet) for sheet in book.worksheets}
    except Exception as error:  # a damaged archive fails in many ways
        raise UserError(
            f"{name} cannot be read as an Excel workbook: {first_line(error)}."
        ) from None
    headers = {title: found[1] for title, rows in sheets.items() if (found := _header(rows))}
    for title in (title for title, rows in sheets.items() if rows and title not in headers):
        notices.append(f"The sheet {title} has no prompt column, and is not read.")
    entries = [
        (f"{where} of sheet {title}", row | ({"sheet": title} if len(headers) > 1 else {}))
        for title, header in headers.items()
        for where, row in _entries(sheets[title], header, name, None)
    ]
    return entries if headers else None


def _sheet_rows(sheet: Any) -> list[list[str]]:
    sheet.reset_dimensions()  # some programs write a wrong size, which would hide rows
    return [["" if cell is None else str(cell) for cell in row] for row in sheet.values]


def _reader(text: str, delimiter: str, **more: Any) -> Any:
    return csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, **more)


def _table(text: str, name: str, delimiter: str) -> list[list[str]]:
    reader = _reader(text, delimiter, strict=True)
    try:
        return list(reader)
    except csv.Error as error:
        if delimiter == "\t" and "expected after" in str(error):  # TSV often quotes nothing
            return list(_reader(text, delimiter, quoting=csv.QUOTE_NONE))
        raise UserError(
            f"{name} has a stray or unclosed quote by line {reader.line_num}. "
            "It may be cut off; save it again from the spreadsheet."
        ) from None


def _header(rows: Iterable[Sequence[str]]) -> tuple[int, int] | None:
    """Its width and its row. A lone word above it, such as "Prompts", is a title."""
    found: list[str] = []
    row = 0
    for index, cells in enumerate(islice(rows, _TITLE_ROWS + 1)):
        names = [key_of(cell) for cell in cells if cell.strip()]
        title = found in (["prompts"], ["questions"]) or len(found) == 1 < len(names)
        if set(names) & set(_KEYS) and (not found or title):
            found, row = names, index
    return (len(found), row) if found else None


def _entries(table: list[list[str]], header_row: int, name: str, delimiter: str | None) -> Entries:
    header = [key_of(cell) for cell in table[header_row]]
    if twice := [key for key in _KEYS if header.count(key) > 1]:
        raise UserError(f"{name} has two columns named {twice[0]}. Keep one.")
    if not (places := [i for i, key in enumerate(header) if key in _KEYS]):
        raise UserError(f"{name} has quotes around its header but not its cells. Save it again.")
    entries = []
    for number, cells in enumerate(table[header_row + 1 :], header_row + 2):
        if not "".join(cells).strip(",;\t ") or [key_of(cell) for cell in cells] == header:
            continue
        if delimiter and (len(cells) <= places[-1] or "".join(cells[len(header) :]).strip()):
            raise UserError(
                f"Row {number} of {name} has {len(cells)} cells, but its header has "
                f"{len(header)}. Put quotes around any cell that holds {delimiter!r}."
            )
        keys = (header[i] if i < len(header) else "" for i in range(len(cells)))
        row = {key or f"column {i + 1}": cells[i] for i, key in enumerate(keys)}
        entries.append((f"Row {number}", row))
    return entries


def _drop_ambiguous_answers(entries: Entries) -> list[str]:
    """Semicolons part the cells where commas are decimal, so 1,250 and 1.250 could be either."""
    number = re.compile(r"\s*-?[1-9]\d{0,2}[.,]\d{3}\s*")
    found = [
        (at, row.pop("answer")) for at, row in entries if number.fullmatch(row.get("answer", ""))
    ]
    return [
        f"{where} has the answer {answer}, which is ambiguous, so it is not scored "
        f"({len(found)} such in all). Write it with no mark between thousands."
        for where, answer in found[:1]
    ]
