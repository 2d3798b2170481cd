"""The options and the manners that commands which read data share."""

import sys
from collections.abc import Iterable
from typing import Annotated, Literal

from cyclopts import Parameter

Encoding = Annotated[
    str | None,
    Parameter(help="The data file's encoding, if it is not UTF-8, UTF-16 or Windows-1252."),
]
Decimal = Annotated[
    Literal["point", "comma"] | None,
    Parameter(help="A table's decimal mark, where its numbers could be read either way."),
]


def tell(notes: Iterable[str]) -> None:
    """Standard output is kept for results."""
    for note in notes:
        print(note, file=sys.stderr)


def share(count: int, total: int) -> str:
    # Two decimals, rounded down, so that 100% is never shown with a row wrong.
    return f"{10_000 * count // total / 100:.2f}%"
