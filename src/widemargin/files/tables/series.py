"""Long columns, held and split by Polars."""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np
import polars as pl

from widemargin.core.arrays import Array
from widemargin.files.numerals import PATTERNS, REPLACEMENTS
from widemargin.files.reading import DecimalMark
from widemargin.files.tables.cells import SAMPLE_CELLS, Cells, ListCells

# With more cells than this that are not plain numbers, signs such as $ are removed in bulk.
_DRESSED_SHARE = 0.1


class SeriesCells:
    """`Cells` from a series of numbers, or of stripped text with no nulls."""

    def __init__(self, series: pl.Series) -> None:
        self.series, self.is_typed = series, series.dtype.is_numeric()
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


def split_regular(block: bytes, separator: str, width: int) -> tuple[list[Cells], Array] | None:
    """The columns of a block in which each line is empty or has `width` cells, and otherwise None.

    With them comes whether each line holds a row.
    """
    sign = separator.encode()
    has_spaces = not block.isascii() or any(s in block for s in {b" ", b"\t"} - {sign})
    # Polars would keep the quotation marks of a cell that starts with a space.
    if len(sign) > 1 or b' "' in block or (sign == b" " and b"  " in block):
        return None
    schema = dict.fromkeys(map(str, range(width)), pl.String)
    try:
        frame = pl.read_csv(
            block, has_header=False, separator=separator, schema=schema, empty_string_is_null=False
        )
    except pl.exceptions.PolarsError:
        return None
    signs = np.frombuffer(block, np.uint8)
    ends = np.flatnonzero(signs == ord("\n"))
    filled = np.count_nonzero(np.diff(ends, prepend=-1) > 1)
    # Polars pads a short row without a word, so the separators are counted.
    spare = np.count_nonzero(signs == sign[0]) - filled * (width - 1)
    if b'"' in block:
        within = pl.all().str.count_matches(separator, literal=True).sum()
        spare -= sum(frame.select(within).row(0))
    if spare or frame.height != len(ends):
        return None
    if has_spaces or b'"' in block:
        frame = frame.select(pl.all().str.strip_chars())
    holds = frame.to_series().fill_null("") != ""
    if not holds.all():
        frame = frame.fill_null("")
        holds = frame.select(pl.any_horizontal(pl.all() != "")).to_series()
        frame = frame.filter(holds)
    return [SeriesCells(series) for series in frame], holds.to_numpy()


def joined(parts: Sequence[Cells]) -> Cells:
    if not any(isinstance(part, SeriesCells) for part in parts):
        return ListCells(chain.from_iterable(parts))
    series = [p.series if isinstance(p, SeriesCells) else pl.Series(list(p)) for p in parts]
    whole = series[0].clone()
    for part in series[1:]:
        whole.append(part)
    return SeriesCells(whole)
