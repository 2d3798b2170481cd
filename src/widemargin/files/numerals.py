"""Numbers as people write them: 1234.5, 1,234.5, 1.234,5 or 1 234,5."""

import re
from collections.abc import Iterable
from typing import Literal

DecimalMark = Literal["point", "comma"]

_SIGNS = str.maketrans("−–\u00a0\u202f\u2009’", "--   '")


def _pattern(mark: str, grouping: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:[{grouping} ']\d{{3}})+"
    return rf"[+-]?(?:(?:{grouped}|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?"


_POINT, _COMMA = _pattern(".", ","), _pattern(",", ".")
_NUMBER = {"point": re.compile(_POINT, re.ASCII), "comma": re.compile(_COMMA, re.ASCII)}
_TO_PLAIN = {"point": str.maketrans("", "", ", '"), "comma": str.maketrans(",", ".", ". '")}
_ONLY_POINT = re.compile(rf"^(?=.*[.,])(?!{_COMMA}$){_POINT}$", re.ASCII | re.MULTILINE)
_ONLY_COMMA = re.compile(rf"^(?=.*[.,])(?!{_POINT}$){_COMMA}$", re.ASCII | re.MULTILINE)


def plain_decimal(cell: str, mark: DecimalMark) -> str | None:
    """The spelling that `float` and `Fraction` read, or None if the cell is not a number."""
    cell = cell.translate(_SIGNS)
    return cell.translate(_TO_PLAIN[mark]) if _NUMBER[mark].fullmatch(cell) else None


def is_number(cell: str) -> bool:
    return any(plain_decimal(cell, mark) for mark in ("point", "comma"))


def evident_mark(cells: Iterable[str]) -> DecimalMark | None:
    """The mark that most cells need, counting those that can be read in only one way."""
    text = "\n".join(cells).translate(_SIGNS)
    if "," not in text:
        return "point" if _ONLY_POINT.search(text) else None
    points, commas = len(_ONLY_POINT.findall(text)), len(_ONLY_COMMA.findall(text))
    if points == commas == 0:
        return None
    return "comma" if commas > points else "point"
