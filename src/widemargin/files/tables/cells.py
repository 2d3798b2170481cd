"""One column's cells. A short column is a list, and needs no library; see also `SeriesCells`."""

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Protocol

from widemargin.files.reading import DecimalMark

if TYPE_CHECKING:
    from widemargin.core.arrays import Array

# A column's kind is judged from about this many cells.
SAMPLE_CELLS = 200

_WITHOUT_PLAIN = {
    mark: str.maketrans("", "", f"0123456789eE+-{sign}")
    for mark, sign in (("point", "."), ("comma", ","))
}


class Cells(Protocol):
    """Text without outer spaces, so that decimals are exact and labels keep their spelling."""

    @property
    def is_typed(self) -> bool:
        """Whether the cells are known to be numbers, by the file's types or by reading them."""

    @property
    def is_float32(self) -> bool: ...

    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[str]: ...

    def __getitem__(self, row: int, /) -> str: ...

    def sample(self) -> list[str]:
        """Cells from all down the column."""

    def marked(self) -> list[str]:
        """The cells that hold a point or a comma."""

    def count(self, text: str, /) -> int: ...

    def floats(self, mark: DecimalMark) -> "Array":
        """A quick first reading, which leaves NaN in any cell that needs a closer look."""

    def distinct(self, rows: "Array | None" = None) -> tuple[list[str], "Array"]:
        """The different texts in these rows, and each row's place among them."""


class ListCells(list[str]):
    is_typed = is_float32 = False

    def sample(self) -> list[str]:
        return self[:: 1 + len(self) // SAMPLE_CELLS]

    def marked(self) -> list[str]:
        return [cell for cell in self if "." in cell or "," in cell]

    def floats(self, mark: DecimalMark) -> "Array":
        import numpy as np

        if not "".join(self).translate(_WITHOUT_PLAIN[mark]):
            cells = self if mark == "point" else [cell.replace(",", ".") for cell in self]
            with suppress(ValueError):
                return np.array([float(cell or "nan") for cell in cells])
        return np.full(len(self), np.nan)

    def distinct(self, rows: "Array | None" = None) -> tuple[list[str], "Array"]:
        import numpy as np

        cells = self if rows is None else [self[row] for row in rows.tolist()]
        places = {text: place for place, text in enumerate(dict.fromkeys(cells))}
        return list(places), np.fromiter(map(places.__getitem__, cells), np.intp, len(cells))
