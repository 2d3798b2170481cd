"""Tables of thousands of columns, split by Polars as one long run of cells.

Polars spends longer on starting a column than on a few hundred of its cells, and so does Python on
judging one. So the columns of plain numbers are found, and read, all at once.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import polars as pl

from widemargin.core.arrays import Array
from widemargin.files.tables.cells import Cells
from widemargin.files.tables.series import PlainNumbers, SeriesCells


def split_wide(block: bytes, separator: str, width: int) -> tuple[list[Cells], Array] | None:
    """As `split_regular`, for a block with no empty rows in which the decimal mark is a point."""
    sign, lines = separator.encode(), block.split(b"\n")[:-1]
    if len(sign) > 1 or sign == b" " or b' "' in block:
        return None
    if not lines or any(line.count(sign) != width - 1 for line in lines):
        return None
    try:
        run = pl.read_csv(
            block.replace(b"\n", sign),
            has_header=False,
            separator="\0",
            eol_char=separator,
            schema={"cell": pl.String},
        ).to_series()
    except pl.exceptions.PolarsError:
        return None
    # A separator within quotation marks leaves the run short.
    if len(run) != len(lines) * width:
        return None
    run = run.fill_null("")
    if not block.isascii() or any(blank in block for blank in {b" ", b"\t", b'"'} - {sign}):
        run = run.str.strip_chars()
    values = run.cast(pl.Float64, strict=False).to_numpy().reshape(-1, width)
    is_number = np.isfinite(values)

    def where(mask: Array, test: Callable[[pl.Series], pl.Series]) -> Array:
        """Which of these cells pass the test."""
        found = np.zeros_like(mask)
        found[mask] = test(run.filter(mask.ravel())).to_numpy()
        return found

    is_empty = where(~is_number, lambda cells: cells == "")
    if is_empty.all(axis=1).any():
        return None
    # A leading zero may show a code, which needs a closer look.
    is_plain = is_number & ~where(values == values.round(), lambda c: c.str.contains(r"^0\d{3}"))
    is_readable = is_plain | is_empty | where(~is_number, lambda cells: cells == "NA")
    are_numbers = np.asarray(is_readable.all(axis=0) & is_plain.any(axis=0))
    columns: list[Cells] = [
        PlainNumbers(numbers, partial(run.gather_every, width, c))
        if are_numbers[c]
        else SeriesCells(run.gather_every(width, c))
        for c, numbers in enumerate(np.ascontiguousarray(values.T))
    ]
    return columns, np.ones(len(lines), bool)
