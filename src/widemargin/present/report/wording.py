"""Numbers and names as the report writes them."""

import math
import re
from decimal import Decimal
from pathlib import PurePath

from widemargin.present.printable import printable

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


def name(text: str) -> str:
    text = printable(text)
    return text if len(text) <= _LONGEST_NAME else text[: _LONGEST_NAME - 1] + "…"


def named(text: str) -> str:
    """A name within a sentence."""
    return f"“{name(text)}”"


def file_name(path: str) -> str:
    """Its folders would tell the page's readers about the writer's computer."""
    return name(PurePath(path).name)


def split_at_options(text: str) -> list[str]:
    """Text and options, such as --balanced, in turn."""
    return re.split(r"(?<= )(--[a-z][a-z-]*)", text)


def sentence(text: str) -> str:
    return printable(text[:1].upper() + text[1:])
