"""What a user may say about a data file, where its content leaves a doubt."""

from dataclasses import dataclass
from typing import Literal

DecimalMark = Literal["point", "comma"]
DateOrder = Literal["dmy", "mdy"]


@dataclass(frozen=True, kw_only=True)
class Reading:
    """
    Parameters
    ----------
    encoding
        The text's encoding, if it is not UTF-8, UTF-16 or Windows-1252.
    separator
        The character between cells, or tab. By default, it is found.
    header
        Whether a row names the columns. By default, it is found.
    decimal
        The decimal mark, where 1,234 could be read either way.
    dates
        Whether 01/02/2024 has its day or its month first.
    missing
        Another spelling of an empty cell, such as unknown or -999. May be repeated.
    sheet
        A workbook's sheet, by name or number, if several hold tables.
    """

    encoding: str | None = None
    separator: str | None = None
    header: bool | None = None
    decimal: DecimalMark | None = None
    dates: DateOrder | None = None
    missing: tuple[str, ...] = ()
    sheet: str | None = None


AS_FOUND = Reading()
