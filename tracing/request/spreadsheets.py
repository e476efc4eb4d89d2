"""CSV and TSV files, and any table's rows under a header that may have titles above it."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any, NamedTuple

from dflash2.english import counted, quoted
from dflash2.errors import UserError
from tracing.request.budget import TEXT_BYTES, VALUE_BYTES, Budget, TooLarge
from tracing.request.names import BODY_KEYS, PROMPT_KEYS
from tracing.request.pairing import Entries
from tracing.request.values import key_of

HEADER_ROWS = 51  # the header is one of the first so many
_PROMPT_COLUMNS = (*PROMPT_KEYS, *BODY_KEYS, "proxy_server_request", "input_ids")
_AMBIGUOUS_NUMBER = re.compile(r"\s*-?[1-9]\d{0,2}[.,]\d{3}\s*")
_LINE = re.compile(r".*\n|.+")


class Row(NamedTuple):
    """A row of a table. Its empty cells take no room, however many there are."""

    number: int  # from 1
    cells: dict[int, str]  # those that are not empty, by their places from 0
    length: int  # of the row as it is written, with its empty cells

    def names(self) -> dict[int, str]:
        """The columns' names by their places, if this row is a header."""
        return {place: key_of(cell) for place, cell in self.cells.items() if cell.strip()}


@contextmanager
def _cells_of_any_length() -> Iterator[None]:
    """Lift the `csv` module's limit on a cell, and put it back: it is the whole process's."""
    before = csv.field_size_limit(2**31 - 1)
    try:
        yield
    finally:
        csv.field_size_limit(before)


@_cells_of_any_length()
def delimited_entries(
    text: str, budget: Budget, delimiters: str, notices: list[str]
) -> Entries | None:
    """The rows under the header, or None if no row names a prompt column."""
    if hint := re.match(r'"?sep=(.)"?[,;\t]*\n', text, re.I):  # Excel's way to name a delimiter
        delimiters = hint[1]
        text = text[hint.end() :]
    headers = _headers_by_delimiter(text, delimiters, budget)
    if not headers:
        return None
    # A one-column header fits every delimiter, so take the first under which the rows fit too.
    widest = max(len(header.names()) for header in headers.values())
    errors = []
    for delimiter, header in headers.items():
        if len(header.names()) < widest:
            continue
        try:
            table = _table(text, delimiter, budget)
            entries = entries_under(_same_row(header, table), table, budget, delimiter)
        except TooLarge:
            raise
        except UserError as error:
            errors.append(error)
            continue
        if delimiter == ";":
            notices += _drop_ambiguous_answers(entries)
        return entries
    raise errors[0]


def _headers_by_delimiter(text: str, delimiters: str, budget: Budget) -> dict[str, Row]:
    """The header that each delimiter finds in a text, for those that find one."""
    headers = {}
    for delimiter in delimiters:
        try:
            header = find_header(_rows(text, delimiter, budget))
        except csv.Error:
            continue
        if header:
            headers[delimiter] = header
    return headers


def _rows(text: str, delimiter: str, budget: Budget, **dialect: Any) -> Iterator[Row]:
    """The rows of a text. A `csv.Error` has the number of its line as a second argument."""
    delimiters_in_row = 0

    def lines() -> Iterator[str]:
        # `csv` builds a whole row before it returns, so its width is checked as its lines go in.
        nonlocal delimiters_in_row
        for match in _LINE.finditer(text):
            line = match[0]
            delimiters_in_row += line.count(delimiter)
            budget.check_width(delimiters_in_row + 1)
            yield line

    reader = csv.reader(lines(), delimiter=delimiter, skipinitialspace=True, **dialect)
    try:
        for number, cells in enumerate(reader, 1):
            delimiters_in_row = 0
            yield Row(number, {place: cell for place, cell in enumerate(cells) if cell}, len(cells))
    except csv.Error as error:
        raise csv.Error(str(error), reader.line_num) from None


def _table(text: str, delimiter: str, budget: Budget) -> list[Row]:
    try:
        return list(paid_rows(_rows(text, delimiter, budget, strict=True), budget))
    except csv.Error as error:
        reason, line = error.args
    if delimiter == "\t" and "expected after" in reason:  # TSV often quotes nothing
        return list(paid_rows(_rows(text, delimiter, budget, quoting=csv.QUOTE_NONE), budget))
    raise UserError(
        f"{budget.name} has a stray or unclosed quote by line {line}. "
        "It may be cut off; save it again from the spreadsheet."
    )


def _same_row(row: Row, table: list[Row]) -> Row:
    """A row as a table has it, which may have been read with another rule for quotes."""
    return next((other for other in table if other.number == row.number), row)


def paid_rows(rows: Iterable[Row], budget: Budget) -> Iterator[Row]:
    """The rows that are not blank, each paid for."""
    count = 0
    for row in rows:
        texts = row.cells.values()
        size = len(texts) * (VALUE_BYTES + TEXT_BYTES) + sum(map(len, texts))
        budget.spend(size, "its cells, where a repeated text counts each time")
        if any(text.strip(",;\t ") for text in texts):
            count += 1
            # In files that were joined, each prompt may stand under a header of its own.
            budget.check_prompts((count - HEADER_ROWS) // 2)
            yield row


def find_header(rows: Iterable[Row]) -> Row | None:
    """The first row that names a prompt column, if one does.

    A lone word above another such row, such as "Prompts", is a title and not the header.
    """
    header = None
    header_names: list[str] = []
    for row in islice(rows, HEADER_ROWS):
        names = list(row.names().values())
        if row.number > HEADER_ROWS or not any(name in _PROMPT_COLUMNS for name in names):
            continue
        was_a_plural = header_names in (["prompts"], ["questions"])
        was_a_lone_word = len(header_names) == 1 and len(names) > 1
        if header is None or was_a_plural or was_a_lone_word:
            header = row
            header_names = names
    return header


def entries_under(
    header: Row, rows: Iterable[Row], budget: Budget, delimiter: str | None
) -> Entries:
    """Each row under the header, as an object. A workbook's table has no `delimiter`."""
    name = budget.name
    columns = header.names()
    prompt_columns = {place: key for place, key in columns.items() if key in _PROMPT_COLUMNS}
    prompt_keys = list(prompt_columns.values())
    if twice := [key for key in _PROMPT_COLUMNS if prompt_keys.count(key) > 1]:
        raise UserError(f"{name} has two columns named {twice[0]}. Keep one.")
    if not prompt_columns:
        raise UserError(f"{name} has quotes around its header but not its cells. Save it again.")
    entries: Entries = []
    for row in rows:
        if row.number <= header.number or _repeats(row, columns):
            continue
        too_short = row.length <= max(prompt_columns)
        too_long = any(place >= header.length and cell.strip() for place, cell in row.cells.items())
        if delimiter and (too_short or too_long):
            raise UserError(
                f"Row {row.number} of {name} has {counted(row.length, 'cell')}, but its header "
                f"has {header.length}. Put quotes around any cell that holds {quoted(delimiter)}."
            )
        entry = dict.fromkeys(prompt_keys, "")
        for place, cell in row.cells.items():
            entry[columns.get(place) or f"column {place + 1}"] = cell
        budget.spend(sum(map(len, entry)), "its columns' names, which count for each row")
        entries.append((f"Row {row.number}", entry))
        budget.check_prompts(len(entries))
    return entries


def _repeats(row: Row, columns: dict[int, str]) -> bool:
    """Whether a row is the header again."""
    same_names = all(key_of(row.cells.get(place, "")) == key for place, key in columns.items())
    return same_names and row.names() == columns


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
