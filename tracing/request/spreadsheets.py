"""CSV and TSV as spreadsheets save them: any delimiter, with title rows above the header."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager

from dflash2.errors import UserError
from tracing.request.request import OTHER_PROMPT_KEYS, PROMPT_KEYS, key_of

_TITLE_ROWS = 50
Rows = list[tuple[int, dict[str, str]]]  # a row's number, and its cells by column name


@contextmanager
def _cells_of_any_length() -> Iterator[None]:
    """The `csv` module has one limit for the whole process, so it is put back."""
    before = csv.field_size_limit(2**31 - 1)
    try:
        yield
    finally:
        csv.field_size_limit(before)


@_cells_of_any_length()
def table_rows(text: str, name: str, delimiters: str = ",;\t|") -> Rows | None:
    """The rows under the header, or None if no row names a prompt column."""
    if hint := re.match(r'"?sep=(.)"?[,;\t]*\n', text, re.I):
        delimiters, text = hint[1], text[hint.end() :]
    for keys in (PROMPT_KEYS, OTHER_PROMPT_KEYS):
        headers = [found for d in delimiters if (found := _header(text, d, keys))]
        if not headers:
            continue
        # A one-column header fits every delimiter, so take the first under which the rows fit too.
        widest, errors = max(width for width, _, _ in headers), []
        for width, delimiter, row in headers:
            try:
                if width == widest:
                    return _rows(text, name, delimiter, row)
            except UserError as error:
                errors.append(error)
        raise errors[0]
    return None


def _header(text: str, delimiter: str, keys: tuple[str, ...]) -> tuple[int, str, int] | None:
    """The header's width, delimiter and row. A title may be the word "Prompts" above it."""
    found: list[list[str]] = []
    row = 0
    try:
        for index, cells in enumerate(
            csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        ):
            names = [key_of(cell) for cell in cells if cell.strip()]
            if set(names) & set(keys) and (not found or found[-1] in (["prompts"], ["questions"])):
                found, row = [*found, names], index
            if index >= _TITLE_ROWS:
                break
    except csv.Error:
        return None
    return (len(found[-1]), delimiter, row) if found else None


def _rows(text: str, name: str, delimiter: str, header_row: int) -> Rows:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        table = list(reader)
    except csv.Error:
        raise UserError(
            f"{name} has a stray or unclosed quote by line {reader.line_num}. "
            "It may be cut off; save it again from the spreadsheet."
        ) from None
    header = [key_of(cell) for cell in table[header_row]]
    if twice := [key for key in (*PROMPT_KEYS, *OTHER_PROMPT_KEYS) if header.count(key) > 1]:
        raise UserError(f"{name} has two columns named {twice[0]}. Keep one.")
    last = max(i for i, key in enumerate(header) if key in (*PROMPT_KEYS, *OTHER_PROMPT_KEYS))
    rows = []
    for number, cells in enumerate(table[header_row + 1 :], header_row + 2):
        if not "".join(cells).strip(",;\t ") or [key_of(cell) for cell in cells] == header:
            continue
        if len(cells) <= last or any(cell.strip() for cell in cells[len(header) :]):
            raise UserError(
                f"Row {number} of {name} has {len(cells)} cells, but its header has "
                f"{len(header)}. Put quotes around any cell that holds {delimiter!r}."
            )
        rows.append((number, dict(zip(header, cells, strict=False))))
    return rows
