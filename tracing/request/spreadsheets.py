"""Tables as spreadsheets save them: CSV, TSV and Excel, with title rows above the header."""

import csv
import io
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any, NamedTuple

from dflash2.errors import UserError, first_line
from tracing.request.entries import BODY_KEYS, PROMPT_KEYS
from tracing.request.json_files import Entries
from tracing.request.request import key_of

_TITLE_ROWS = 50  # the most that may stand above the header
_PROMPT_COLUMNS = (*PROMPT_KEYS, *BODY_KEYS)
_AMBIGUOUS_NUMBER = re.compile(r"\s*-?[1-9]\d{0,2}[.,]\d{3}\s*")


class _HeaderRow(NamedTuple):
    row: int  # from 0
    width: int  # its cells that are not blank


@contextmanager
def _cells_of_any_length() -> Iterator[None]:
    """Lift the `csv` module's limit on a cell, and put it back: it is the whole process's."""
    before = csv.field_size_limit(2**31 - 1)
    try:
        yield
    finally:
        csv.field_size_limit(before)


@_cells_of_any_length()
def delimited_entries(text: str, name: str, delimiters: str, notices: list[str]) -> Entries | None:
    """The rows under the header, or None if no row names a prompt column."""
    if hint := re.match(r'"?sep=(.)"?[,;\t]*\n', text, re.I):  # Excel's way to name a delimiter
        delimiters = hint[1]
        text = text[hint.end() :]
    headers = _headers_by_delimiter(text, delimiters)
    if not headers:
        return None
    # A one-column header fits every delimiter, so take the first under which the rows fit too.
    widest = max(header.width for header in headers.values())
    errors = []
    for delimiter, header in headers.items():
        if header.width < widest:
            continue
        try:
            entries = _entries(_table(text, name, delimiter), header.row, name, delimiter)
        except UserError as error:
            errors.append(error)
            continue
        if delimiter == ";":
            notices += _drop_ambiguous_answers(entries)
        return entries
    raise errors[0]


def _headers_by_delimiter(text: str, delimiters: str) -> dict[str, _HeaderRow]:
    """The header that each delimiter finds in a text, for those that find one."""
    headers = {}
    for delimiter in delimiters:
        try:
            header = _header(_reader(text, delimiter))
        except csv.Error:
            continue
        if header:
            headers[delimiter] = header
    return headers


def workbook_entries(data: bytes, name: str, most_bytes: int, notices: list[str]) -> Entries | None:
    """The rows of every sheet that has a prompt column, or None if none has."""
    sheets = _sheets(data, name, most_bytes)
    headers = {}
    for title, rows in sheets.items():
        if header := _header(rows):
            headers[title] = header
        elif rows:
            notices.append(f"The sheet {title} has no prompt column, and is not read.")
    if not headers:
        return None
    entries = []
    for title, header in headers.items():
        for where, row in _entries(sheets[title], header.row, name, delimiter=None):
            if len(headers) > 1:
                row["sheet"] = title
            entries.append((f"{where} of sheet {title}", row))
    return entries


def _sheets(data: bytes, name: str, most_bytes: int) -> dict[str, list[list[str]]]:
    """The rows of each of a workbook's sheets, by its title."""
    import openpyxl

    try:
        parts = zipfile.ZipFile(io.BytesIO(data)).infolist()
        if sum(part.file_size for part in parts) > most_bytes:
            raise UserError(f"it is over the limit of {most_bytes >> 20} MiB, unzipped")
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        return {sheet.title: _sheet_rows(sheet) for sheet in book.worksheets}
    except Exception as error:  # a damaged archive fails in many ways
        raise UserError(
            f"{name} cannot be read as an Excel workbook: {first_line(error)}."
        ) from None


def _sheet_rows(sheet: Any) -> list[list[str]]:
    sheet.reset_dimensions()  # some programs write a wrong size, which would hide rows
    return [["" if cell is None else str(cell) for cell in row] for row in sheet.values]


def _reader(text: str, delimiter: str, **dialect: Any) -> Any:
    return csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, **dialect)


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


def _header(rows: Iterable[Sequence[str]]) -> _HeaderRow | None:
    """The first row that names a prompt column, if one does.

    A lone word above another such row, such as "Prompts", is a title and not the header.
    """
    header = None
    header_names: list[str] = []
    for index, cells in enumerate(islice(rows, _TITLE_ROWS + 1)):
        names = [key_of(cell) for cell in cells if cell.strip()]
        if not any(name in _PROMPT_COLUMNS for name in names):
            continue
        was_a_plural = header_names in (["prompts"], ["questions"])
        was_a_lone_word = len(header_names) == 1 and len(names) > 1
        if header is None or was_a_plural or was_a_lone_word:
            header = _HeaderRow(row=index, width=len(names))
            header_names = names
    return header


def _entries(table: list[list[str]], header_row: int, name: str, delimiter: str | None) -> Entries:
    """Each row under the header, as an object. A workbook's table has no `delimiter`."""
    header = [key_of(cell) for cell in table[header_row]]
    if twice := [key for key in _PROMPT_COLUMNS if header.count(key) > 1]:
        raise UserError(f"{name} has two columns named {twice[0]}. Keep one.")
    prompt_places = [place for place, key in enumerate(header) if key in _PROMPT_COLUMNS]
    if not prompt_places:
        raise UserError(f"{name} has quotes around its header but not its cells. Save it again.")
    entries = []
    for number, cells in enumerate(table[header_row + 1 :], header_row + 2):
        is_blank = not "".join(cells).strip(",;\t ")
        repeats_the_header = [key_of(cell) for cell in cells] == header
        if is_blank or repeats_the_header:
            continue
        too_short = len(cells) <= prompt_places[-1]
        too_long = any(cell.strip() for cell in cells[len(header) :])
        if delimiter and (too_short or too_long):
            raise UserError(
                f"Row {number} of {name} has {len(cells)} cells, but its header has "
                f"{len(header)}. Put quotes around any cell that holds {delimiter!r}."
            )
        row = {_column_name(header, place): cell for place, cell in enumerate(cells)}
        entries.append((f"Row {number}", row))
    return entries


def _column_name(header: list[str], place: int) -> str:
    if place < len(header) and header[place]:
        return header[place]
    return f"column {place + 1}"


def _drop_ambiguous_answers(entries: Entries) -> list[str]:
    """Remove each reference answer such as 1,250 or 1.250, and return a notice if there were any.

    Semicolons part the cells where commas are decimal, so either could be 1250 or 1.25.
    """
    dropped = []
    for where, row in entries:
        if _AMBIGUOUS_NUMBER.fullmatch(row.get("answer", "")):
            dropped.append((where, row.pop("answer")))
    if not dropped:
        return []
    where, answer = dropped[0]
    return [
        f"{where} has the answer {answer}, which is ambiguous, so it is not scored "
        f"({len(dropped)} such in all). Write it with no mark between thousands."
    ]
