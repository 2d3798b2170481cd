"""Numbers as people write them: 1234.5, 1,234.5, 1.234,5, 1 234,5, $12, 12 % or (12)."""

import re
from collections.abc import Iterable

from widemargin.files.reading import DecimalMark

# Sums of squares of larger numbers overflow.
MAX_MAGNITUDE = 1e100
CURRENCIES = "$€£¥₹"

_SIGNS = str.maketrans("−–\u00a0\u202f\u2009’０１２３４５６７８９．，－", "--   '0123456789.,-")


def _pattern(mark: str, grouping: str) -> str:
    # The second form is India's: 12,34,567.
    grouped = rf"[1-9]\d{{0,2}}(?:[{grouping} ']\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}"
    if mark == ",":
        grouped = grouped.partition("|")[0]
    digits = rf"(?:(?:{grouped}|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)"
    money = rf"(?:[{CURRENCIES}] ?{digits}|{digits} ?[{CURRENCIES}])"
    signed = rf"[+-]?(?:{digits}(?:[eE][+-]?\d+| ?%)?|{money})|[{CURRENCIES}] ?[+-]{digits}"
    # Accountants put a negative amount in brackets.
    return rf"(?:{signed}|\((?:{digits}|{money})\))"


def _replacements(mark: str, grouping: str) -> dict[str, str]:
    return dict.fromkeys(f"{grouping} '){CURRENCIES}", "") | {mark: ".", "(": "-", "%": "e-2"}


# For each decimal mark, what a number looks like, and what makes it plain.
PATTERNS = {"point": _pattern(".", ","), "comma": _pattern(",", ".")}
REPLACEMENTS = {"point": _replacements(".", ","), "comma": _replacements(",", ".")}
_NUMBER = {mark: re.compile(pattern, re.ASCII) for mark, pattern in PATTERNS.items()}
_TO_PLAIN = {mark: str.maketrans(changes) for mark, changes in REPLACEMENTS.items()}


def plain_decimal(cell: str, mark: DecimalMark) -> str | None:
    """The spelling that `float` and `Fraction` read, or None if the cell is not a number."""
    cell = _usual_signs(cell)
    return cell.translate(_TO_PLAIN[mark]) if _NUMBER[mark].fullmatch(cell) else None


def is_number(cell: str) -> bool:
    cell = _usual_signs(cell)
    return bool(_NUMBER["point"].fullmatch(cell) or _NUMBER["comma"].fullmatch(cell))


def _usual_signs(cell: str) -> str:
    return cell if cell.isascii() else cell.translate(_SIGNS)


def evident_mark(cells: Iterable[str]) -> DecimalMark | None:
    """The mark that most cells need, counting those that can be read in only one way."""
    marked = [cell for cell in cells if "." in cell or "," in cell]
    point, comma = _NUMBER["point"].fullmatch, _NUMBER["comma"].fullmatch
    votes = (bool(comma(cell)) - bool(point(cell)) for cell in map(_usual_signs, marked))
    if "," not in "".join(marked):
        return "point" if -1 in votes else None
    cast = list(filter(None, votes))
    return None if not cast else "comma" if sum(cast) > 0 else "point"
