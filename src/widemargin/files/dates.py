"""Dates and times as people write them, as days since 1970."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta

_EPOCH = datetime(1970, 1, 1)
_DAY = timedelta(days=1)
# As in POSIX, a two-digit year from this one on is of the 1900s.
_FIRST_OLD_YEAR = 69
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name[:length]: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for length in (3, 4, None)
}

_PART = r"(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?"
_DATE = re.compile(
    rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?{_PART}([-/., ]{{1,2}}){_PART}"
    rf"(?:[-/., ]{{1,2}}{_PART})?",
    re.ASCII,
)
_TIME = re.compile(
    r"(?:^|t|,? )(\d\d?):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))? ?([ap]m)?"
    r" ?(?:z|utc|gmt|([+-])(\d\d):?(\d\d)?)?$",
    re.ASCII,
)
_ISO = re.compile(r"\d{4}-\d\d-\d\d")


def date_readings(cell: str) -> tuple[float | None, float | None]:
    """The cell read with its day first, and with its month first. Most give the same for both.

    None stands for no such date. A time with no date is a fraction of a day.
    """
    if _ISO.match(cell):
        with suppress(ValueError, OverflowError):
            moment = datetime.fromisoformat(cell)
            if moment.tzinfo:
                moment = moment.astimezone(UTC).replace(tzinfo=None)
            days = (moment - _EPOCH) / _DAY
            return days, days
    text, fraction = cell.casefold(), 0.0
    if time := _TIME.search(text):
        text, fraction = text[: time.start()], _seconds(*time.groups()) / 86_400
        if not text:
            return fraction, fraction
    found = _DATE.fullmatch(text)
    if found is None:
        return None, None
    first, between, second, third = found.groups()
    day_first, month_first = (_days(*parts) for parts in _orders(first, between, second, third))
    return (
        None if day_first is None else day_first + fraction,
        None if month_first is None else month_first + fraction,
    )


def is_date(cell: str) -> bool:
    return date_readings(cell) != (None, None)


def date_text(days: float) -> str:
    with suppress(OverflowError):
        return (_EPOCH + days * _DAY).isoformat(" ", "minutes").removesuffix(" 00:00")
    return f"{days:g}"


def _seconds(
    hour: str, minute: str, second: str | None, half: str | None, *zone: str | None
) -> float:
    hours = int(hour) % 12 + 12 * (half == "pm") if half else int(hour)
    sign, zone_hours, zone_minutes = zone
    ahead = (60 * int(zone_hours or 0) + int(zone_minutes or 0)) * (-1 if sign == "-" else 1)
    return 60 * (60 * hours + int(minute) - ahead) + float(second or 0)


def _orders(first: str, between: str, second: str, third: str | None) -> list[tuple[str, str, str]]:
    """Year, month and day, for each of the two readings."""
    if third is None:
        # A month of a year. Without four digits it could be a range, and with a point a number.
        year, month = (first, second) if len(first) == 4 and first.isdigit() else (second, first)
        return [(year if len(year) == 4 and between not in ".," else "", month, "1")] * 2
    if len(first) == 4 and first.isdigit():
        return [(first, second, third)] * 2
    if not first.isdigit():
        return [(third, first, second)] * 2
    if not second.isdigit():
        return [(third, second, first)] * 2
    return [(third, second, first), (third, first, second)]


def _days(year: str, month: str, day: str) -> int | None:
    if len(year) not in (2, 4):
        return None
    try:
        century = 0 if len(year) == 4 else 1900 if int(year) >= _FIRST_OLD_YEAR else 2000
        found = date(century + int(year), _MONTHS.get(month) or int(month), int(day))
    except ValueError:
        return None
    return (found - _EPOCH.date()).days
