"""Numbers and names as the report writes them."""

import math
from decimal import Decimal

from widemargin.present.document import printable

# A longer name is cut, so that it cannot crowd out what is said about it.
_LONGEST_NAME = 60


def percent(share: float, decimals: int = 1) -> str:
    """Never 100% with a row wrong, nor 0% with one right."""
    if math.isnan(share):
        return "–"
    if share in (0, 1):
        return f"{share:.0%}"
    least = 10.0 ** -(decimals + 2)
    if share < least / 2:
        return f"<{least:.{decimals}%}"
    return f"{min(share, 1 - least):.{decimals}%}"


def amount(value: float) -> str:
    """Three significant digits, and no exponent at everyday sizes."""
    if math.isnan(value):
        return "–"
    text = f"{value:,.0f}" if 100 <= abs(value) < 1e12 else f"{value + 0.0:.3g}"
    if 1e-9 <= abs(value) < 1e-4:
        text = f"{Decimal(text):f}"
    return text.replace("-", "−")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "es" if noun.endswith("s") else "s")


def name(text: str) -> str:
    text = printable(text)
    return text if len(text) <= _LONGEST_NAME else text[: _LONGEST_NAME - 1] + "…"


def named(text: str) -> str:
    """A name within a sentence."""
    return f"“{name(text)}”"


def sentence(text: str) -> str:
    return printable(text[:1].upper() + text[1:])
