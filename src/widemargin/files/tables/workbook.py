"""A sheet of an Excel or OpenDocument workbook, as a table."""

import io
import re
import zipfile
import zlib
from dataclasses import replace
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from widemargin.core.errors import InputError, quoted
from widemargin.files import text
from widemargin.files.numerals import evident_mark
from widemargin.files.reading import Reading
from widemargin.files.tables.layout import SAMPLE_ROWS, check_for_totals, find_layout
from widemargin.files.tables.table import Table

# The reader sets memory aside for every cell of a sheet's rectangle, empty or not.
MAX_SHEET_CELLS = 30_000_000

_DAMAGE = (
    CalamineError,
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    RuntimeError,
    ValueError,
)
_CELL_COLUMN = re.compile(rb' r="([A-Z]{2,3})\d')
_ROW_NUMBER = re.compile(rb'row r="(\d{1,9})"')


def read_workbook(content: bytes, source: str, reading: Reading) -> Table:
    try:
        if content.startswith(b"PK"):
            _check_size(content, source)
        source, grid = _find_sheet(
            CalamineWorkbook.from_filelike(io.BytesIO(content)), source, reading
        )
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(
            f"{source} is not a workbook that can be read ({quoted(error)}). "
            "If it is an archive, unpack it."
        ) from error
    # Numbers that were typed in as text must share a decimal mark with the true ones.
    words = (value for values in grid[:SAMPLE_ROWS] for value in values if type(value) is str)
    reading = replace(reading, decimal=reading.decimal or evident_mark(words) or "point")
    mark = "," if reading.decimal == "comma" else "."
    rows, lines = [], []
    for line, values in enumerate(grid, 1):
        row = [value if type(value) is str else _text(value, mark) for value in values]
        if "".join(row).strip():
            rows.append(row)
            lines.append(line)
    layout = find_layout(rows[:SAMPLE_ROWS], lines, source, reading.header)
    start = lines.index(layout.first_line)
    columns = layout.columns(rows[start:], lines[start:])
    table = layout.table(layout.names(columns), columns, lines[start:], reading=reading)
    check_for_totals(table)
    return table


def _check_size(content: bytes, source: str) -> None:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(member.file_size for member in archive.infolist()) > text.MAX_FILE_BYTES:
            raise text.too_large(source, packed=True)
        for name in archive.namelist():
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
                with archive.open(name) as sheet:
                    _check_extent(sheet, source)


def _check_extent(sheet: Any, source: str) -> None:
    # Columns A to Z are not searched for, since they could never pass the limit.
    width, height = 26, 0
    while chunk := sheet.read(text.BLOCK_BYTES):
        for letters in set(_CELL_COLUMN.findall(chunk)):
            width = max(width, sum((c - 64) * 26**k for k, c in enumerate(reversed(letters))))
        height = max([height, *map(int, _ROW_NUMBER.findall(chunk))])
        if width * height > MAX_SHEET_CELLS:
            raise InputError(
                f"{source} has a sheet that reaches row {height:,} and column {width:,}, which is "
                f"over the limit of {MAX_SHEET_CELLS:,} cells. Save the table as CSV."
            )


def _find_sheet(book: CalamineWorkbook, source: str, reading: Reading) -> tuple[str, list[Any]]:
    """The sheet's name for messages, and its rows from the first."""
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    if reading.sheet is None:
        chosen = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    else:
        chosen = [name for name in names if name.casefold() == reading.sheet.casefold()]
        chosen = chosen or [name for k, name in enumerate(names, 1) if str(k) == reading.sheet]
        if not chosen:
            raise InputError(
                f"{source} has no sheet {quoted(reading.sheet)}. It has {text.listed(names)}."
            )
    loaded = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in chosen}
    filled = {name: sheet for name, sheet in loaded.items() if sheet.height}
    # A sheet of one column beside a wider one holds notes.
    tables = {name: sheet for name, sheet in filled.items() if sheet.width > 1} or filled
    if len(tables) > 1:
        raise InputError(
            f"{source} has data in the sheets {text.listed(list(tables))}. Choose one with --sheet."
        )
    for name, sheet in tables.items():
        shown = source if len(names) == 1 else f"{source}, sheet {quoted(name)}"
        return shown, sheet.to_python(skip_empty_area=False)
    return source, []


def _text(value: Any, mark: str) -> str:
    if type(value) is float:
        return repr(value).removesuffix(".0").replace(".", mark)
    return str(value).upper() if type(value) is bool else str(value)
