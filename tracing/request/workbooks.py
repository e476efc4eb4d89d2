"""The rows of an Excel workbook's sheets.

openpyxl's public reader fills in every missing row and cell, so this uses the parser under it.
"""

import io
import zipfile
from collections.abc import Iterator
from itertools import chain, islice
from typing import IO, Any, BinaryIO

from openpyxl.reader.excel import ExcelReader
from openpyxl.styles.stylesheet import apply_stylesheet
from openpyxl.worksheet._reader import WorkSheetParser

from dflash2.errors import UserError, first_line
from tracing.request.budget import CONTAINER_BYTES, Budget
from tracing.request.pairing import Entries
from tracing.request.spreadsheets import HEADER_ROWS, Row, entries_under, find_header, paid_rows
from tracing.request.unpacking import unpack_apart


class _PaidArchive(zipfile.ZipFile):
    """An archive that pays for a part each time it is opened, since sheets can share one."""

    def __init__(self, file: BinaryIO, budget: Budget) -> None:
        super().__init__(file)
        self._budget = budget
        self._unzipped = 0

    def open(self, name: Any, *arguments: Any, **options: Any) -> IO[bytes]:
        size = self.getinfo(name).file_size
        self._unzipped += size
        self._budget.check_unzipped(self._unzipped)
        with super().open(name) as part:
            xml = part.read(size)
        elements = xml.count(b"<") - xml.count(b"</")
        self._budget.spend(elements * CONTAINER_BYTES, "the number of its cells, texts and styles")
        return io.BytesIO(xml)


def workbook_entries(data: bytes, budget: Budget, notices: list[str]) -> Entries | None:
    """The rows of every sheet that has a prompt column, or None if none has."""
    entries_by_sheet, unread_sheets = unpack_apart(_read_sheets, data, budget)
    for title in unread_sheets:
        notices.append(f"The sheet {title} has no prompt column, and is not read.")
    if not entries_by_sheet:
        return None
    entries = []
    for title, sheet_entries in entries_by_sheet.items():
        for where, row in sheet_entries:
            if len(entries_by_sheet) > 1:
                row["sheet"] = title
            entries.append((f"{where} of sheet {title}", row))
    return entries


def _read_sheets(file: BinaryIO, budget: Budget) -> tuple[dict[str, Entries], list[str]]:
    """The entries of each sheet with a prompt column, and the titles of the others with cells."""
    entries_by_sheet = {}
    unread_sheets = []
    count = 0
    try:
        for title, rows in _sheets(file, budget):
            first_rows = list(islice(rows, HEADER_ROWS))
            if header := find_header(first_rows):
                entries = entries_under(header, chain(first_rows, rows), budget, delimiter=None)
                budget.spend(len(entries) * len(title), "the names of its sheets")
                count += len(entries)
                budget.check_prompts(count)
                entries_by_sheet[title] = entries
            elif first_rows:
                unread_sheets.append(title)
    except (UserError, MemoryError):
        raise
    except Exception as error:  # a damaged archive fails in many ways
        raise UserError(
            f"{budget.name} cannot be read as an Excel workbook: {first_line(error)}."
        ) from None
    return entries_by_sheet, unread_sheets


def _sheets(file: BinaryIO, budget: Budget) -> Iterator[tuple[str, Iterator[Row]]]:
    """Each sheet's title and rows. The size that a sheet states is ignored: it is often wrong."""
    reader = ExcelReader(file, read_only=True, data_only=True, keep_links=False)
    reader.archive = _PaidArchive(file, budget)
    reader.read_manifest()
    reader.read_strings()
    reader.read_workbook()
    book = reader.wb
    apply_stylesheet(reader.archive, book)  # a cell's style says whether its number is a date
    parts = set(reader.valid_files)
    for sheet, relation in reader.parser.find_sheets():
        if relation.target not in parts or "chartsheet" in relation.Type:
            continue
        parser = WorkSheetParser(
            reader.archive.open(relation.target),
            reader.shared_strings,
            data_only=True,
            epoch=book.epoch,
            date_formats=book._date_formats,
            timedelta_formats=book._timedelta_formats,
        )
        yield sheet.name, paid_rows(_rows(parser), budget)


def _rows(parser: WorkSheetParser) -> Iterator[Row]:
    for number, cells in parser.parse():
        filled = [cell for cell in cells if cell["value"] not in (None, "")]
        yield Row(number, {cell["column"] - 1: str(cell["value"]) for cell in filled}, len(cells))
