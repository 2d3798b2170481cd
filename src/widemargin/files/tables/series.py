"""Long columns, held and split by Polars."""

from collections.abc import Callable, Iterator, Sequence, Set
from functools import cached_property, partial
from itertools import chain

import numpy as np
import polars as pl

from widemargin.core.arrays import Array
from widemargin.files.numerals import PATTERNS, REPLACEMENTS
from widemargin.files.reading import DecimalMark
from widemargin.files.tables.cells import SAMPLE_CELLS, Cells, ListCells

# With more cells than this that are not plain numbers, signs such as $ are removed in bulk.
_DRESSED_SHARE = 0.1
_TEXT = pl.col(pl.String)


class SeriesCells:
    """`Cells` from a series of numbers, or of stripped text with no nulls."""

    def __init__(self, series: pl.Series) -> None:
        self.series, self.is_typed = series, series.dtype.is_numeric()
        self.is_float32 = series.dtype == pl.Float32
        self._sample: list[str] = []

    def _texts(self, series: pl.Series) -> pl.Series:
        return series.cast(pl.String).fill_null("") if self.is_typed else series

    def __len__(self) -> int:
        return len(self.series)

    def __iter__(self) -> Iterator[str]:
        return iter(self._texts(self.series).to_list())

    def __getitem__(self, row: int) -> str:
        return self._texts(self.series.slice(row, 1))[0]

    def sample(self) -> list[str]:
        if not self._sample:
            spread = self.series.gather_every(1 + len(self) // SAMPLE_CELLS)
            self._sample = self._texts(spread).to_list()
        return self._sample

    def marked(self) -> list[str]:
        # A cast is several times as quick as a search.
        if not self.series.cast(pl.Int64, strict=False).has_nulls():
            return []
        return self.series.filter(self.series.str.contains("[.,]")).to_list()

    def count(self, text: str) -> int:
        return int((self._texts(self.series) == text).sum())

    def floats(self, mark: DecimalMark) -> Array:
        series = plain = self.series
        if mark == "comma" and not self.is_typed:
            # A point groups thousands here, so it must not pass for a decimal mark.
            plain = series.str.replace(".", "?", literal=True).str.replace(",", ".", literal=True)
        values = plain.cast(pl.Float64, strict=False)
        if not self.is_typed and values.null_count() > _DRESSED_SHARE * len(values):
            fits = series.str.contains(f"^{PATTERNS[mark]}$")
            plain = series.str.replace_many(REPLACEMENTS[mark])
            values = plain.cast(pl.Float64, strict=False).zip_with(fits, values)
        return values.to_numpy(writable=True)

    def distinct(self, rows: Array | None = None) -> tuple[list[str], Array]:
        series = self._texts(self.series if rows is None else self.series.gather(rows))
        texts = series.unique(maintain_order=True)
        places = series.cast(pl.Enum(texts)).to_physical()
        return texts.to_list(), places.to_numpy().astype(np.intp)


class PlainNumbers(SeriesCells):
    """Text that was read straight into numbers. `cut` gives the text, which is seldom wanted."""

    is_float32 = False

    def __init__(self, values: Array, cut: Callable[[], pl.Series]) -> None:
        self.values, self.cut, self.is_typed, self._sample = values, cut, True, []

    @cached_property
    def series(self) -> pl.Series:  # type: ignore[override]
        return self.cut()

    def __len__(self) -> int:
        return len(self.values)

    def floats(self, mark: DecimalMark) -> Array:
        return self.values.copy()


def split_regular(
    block: bytes, separator: str, width: int, numeric: Set[int] = frozenset()
) -> tuple[list[Cells], Array] | None:
    """The columns of a block in which each line is empty or has `width` cells, and otherwise None.

    With them comes whether each line holds a row. The `numeric` columns are likely to hold only
    plain numbers, which are read several times as fast if they are never text.
    """
    sign, has_quotes = separator.encode(), b'"' in block
    # Polars would keep the quotation marks of a cell that starts with a space.
    if len(sign) > 1 or (has_quotes and b' "' in block) or (sign == b" " and b"  " in block):
        return None
    try:
        frame = _read(block, separator, width, numeric)
    except pl.exceptions.PolarsError:
        return split_regular(block, separator, width) if numeric else None
    signs = np.frombuffer(block, np.uint8)
    ends = np.flatnonzero(signs == ord("\n"))
    filled = np.count_nonzero(np.diff(ends, prepend=-1) > 1)
    # Polars pads a short row without a word, so the separators are counted.
    spare = np.count_nonzero(signs == sign[0]) - filled * (width - 1)
    if has_quotes and len(numeric) < width:
        spare -= sum(frame.select(_TEXT.str.count_matches(separator, literal=True).sum()).row(0))
    if spare or frame.height != len(ends):
        return None
    if has_quotes or not block.isascii() or any(s in block for s in {b" ", b"\t"} - {sign}):
        frame = frame.with_columns(_TEXT.str.strip_chars())
    first = frame.to_series()
    holds = first.is_not_null() if 0 in numeric else first != ""
    if not holds.all():
        any_cell = pl.any_horizontal(_TEXT != "", pl.col(pl.Float64).is_not_null())
        holds = frame.select(any_cell).to_series()
        frame = frame.filter(holds)
    texts: dict[str, pl.Series] = {}

    def cut(c: int) -> pl.Series:
        if str(c) not in texts:
            # The first to be wanted is usually the only one: a column of labels. But when Polars
            # skips the other cells, a stray quotation mark among them can join two lines.
            only = None if texts or has_quotes else [c]
            texts.update(_read(block, separator, width, only=only).to_dict())
        return texts[str(c)].filter(holds).str.strip_chars()

    return [
        PlainNumbers(series.to_numpy(), partial(cut, c)) if c in numeric else SeriesCells(series)
        for c, series in enumerate(frame)
    ], holds.to_numpy()


def _read(
    block: bytes,
    separator: str,
    width: int,
    numeric: Set[int] = frozenset(),
    only: list[int] | None = None,
) -> pl.DataFrame:
    frame = pl.read_csv(
        block,
        has_header=False,
        separator=separator,
        schema={str(c): pl.Float64 if c in numeric else pl.String for c in range(width)},
        columns=only,
    )
    # Polars 1 and 2 have different names for the option that would do this.
    gappy = [s.name for s in frame if s.has_nulls() and s.dtype == pl.String]
    return frame.with_columns(pl.col(gappy).fill_null("")) if gappy else frame


def joined(parts: Sequence[Cells]) -> Cells:
    if not any(isinstance(part, SeriesCells) for part in parts):
        return ListCells(chain.from_iterable(parts))

    def cut() -> pl.Series:
        series = [p.series if isinstance(p, SeriesCells) else pl.Series(list(p)) for p in parts]
        return pl.concat(series)

    numbers = [part.values for part in parts if isinstance(part, PlainNumbers)]
    is_plain = len(numbers) == len(parts)
    return PlainNumbers(np.concatenate(numbers), cut) if is_plain else SeriesCells(cut())
