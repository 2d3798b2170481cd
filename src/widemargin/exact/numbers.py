"""Reading what a user gives as a number into an exact fraction."""

import math
import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from fractions import Fraction
from numbers import Rational
from typing import Any, TypeAlias

from widemargin.core.errors import InputError, quoted

Vector: TypeAlias = tuple[Fraction, ...]

# Above and below the fraction bar. Far more than any measurement has, and it keeps 1e999999999
# from being written out.
MAX_DIGITS = 100
_TOO_LONG = 10**MAX_DIGITS

PLAIN_SIGNS = str.maketrans("−–—‒﹣－＋⁄", "------+/")
DECIMAL = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_NUMBER = re.compile(rf"([-+]?)\s*({DECIMAL})(?:\s*/\s*([-+]?{DECIMAL}))?")


def to_fraction(value: Any, place: str) -> Fraction:
    """Read an integer, Fraction, Decimal, float or text. A float means its shortest decimal."""
    if isinstance(value, Rational):
        number = Fraction(int(value.numerator), int(value.denominator))
    else:
        number = _from_text(str(value), place)
    if abs(number.numerator) > _TOO_LONG or number.denominator > _TOO_LONG:
        raise _too_long(place)
    return number


def to_vector(values: Any, place: str) -> Vector:
    """Read a sequence of numbers. A lone number is a vector of one."""
    return tuple(to_fraction(value, f"{place}[{i}]") for i, value in enumerate(entries(values)))


def entries(values: Any) -> Sequence[Any]:
    if isinstance(values, list | tuple):
        return values
    if isinstance(values, str) or getattr(values, "ndim", 1) == 0:
        return [values]
    if hasattr(values, "to_numpy"):
        values = values.to_numpy()
    # tolist is the fast way out of NumPy, but it would turn float32's 0.1 into 0.10000000149.
    if hasattr(values, "tolist") and getattr(values, "dtype", "") not in ("float32", "float16"):
        return values.tolist()
    return list(values) if hasattr(values, "__iter__") else [values]


def is_number(text: str) -> bool:
    return _match(text) is not None


def dot(u: Sequence[Fraction], v: Sequence[Fraction]) -> Fraction:
    pairs = zip(u, v, strict=True)
    return _sum((a.numerator * b.numerator, a.denominator * b.denominator) for a, b in pairs)


def total(values: Iterable[Fraction]) -> Fraction:
    return _sum((value.numerator, value.denominator) for value in values)


def _sum(ratios: Iterable[tuple[int, int]]) -> Fraction:
    """Adding Fractions would reduce at every step, which is most of their cost."""
    top, bottom = 0, 1
    for numerator, denominator in ratios:
        if bottom % denominator:
            factor = denominator // math.gcd(bottom, denominator)
            top, bottom = top * factor, bottom * factor
        top += numerator * (bottom // denominator)
    return Fraction(top, bottom)


def _match(text: str) -> re.Match[str] | None:
    # The length test comes first because the pattern backtracks on a long run of digits.
    if len(text) > 4 * MAX_DIGITS:
        return None
    return _NUMBER.fullmatch(text.translate(PLAIN_SIGNS).strip())


def _from_text(text: str, place: str) -> Fraction:
    match = _match(text)
    if match is None:
        if len(text) > 4 * MAX_DIGITS and is_number(text[:MAX_DIGITS]):
            raise _too_long(place)
        found = quoted("NaN" if text.lower() == "nan" else text) if text.strip() else "empty"
        raise InputError(f"{place} is {found}, but must be a finite number such as 2, 0.5 or 1/3")
    sign, top, bottom = match.groups()
    number = _from_decimal(sign + top, place)
    if bottom is None:
        return number
    if not (divisor := _from_decimal(bottom, place)):
        raise InputError(f"{place} is {quoted(text)}, which divides by zero")
    return number / divisor


def _from_decimal(text: str, place: str) -> Fraction:
    if abs(int(text.lower().partition("e")[2] or 0)) > 4 * MAX_DIGITS:
        raise _too_long(place)
    return Fraction(*Decimal(text).as_integer_ratio())


def _too_long(place: str) -> InputError:
    return InputError(
        f"{place} needs more than {MAX_DIGITS} digits as a fraction. Round it or rescale it."
    )
