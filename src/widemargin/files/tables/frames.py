"""Parquet files and data frames, whose columns have types already, as tables."""

import io
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from widemargin.core.errors import InputError, quoted
from widemargin.files.reading import AS_FOUND, Reading
from widemargin.files.tables.cells import Cells
from widemargin.files.tables.layout import check_width
from widemargin.files.tables.series import SeriesCells
from widemargin.files.tables.table import Settled, Table

# As floats, this many fill 4 GB. A Parquet file can pack them into very little.
MAX_CELLS = 500_000_000
# The cells in one run of rows.
_PART_CELLS = 2**21


def frame_table(frame: Any, source: str, reading: Reading = AS_FOUND) -> Table:
    """From a pandas or Polars frame, or an array. Rows count from 0, as they do in Python."""
    names: list[Any]
    if isinstance(frame, pl.DataFrame):
        names, series = frame.columns, frame.get_columns()
    elif hasattr(frame, "iloc") and frame.ndim == 2:
        names, series = list(frame.columns), [_series(cells) for _, cells in frame.items()]
    else:
        array = np.asarray(frame, dtype=None if isinstance(frame, np.ndarray) else object)
        if array.ndim != 2:
            raise InputError(f"{source} must have rows and columns, but has shape {array.shape}.")
        names, series = list(range(array.shape[1])), [_series(cells) for cells in array.T]
    if not len(frame):
        raise InputError(f"{source} has no rows of data.")
    has_header = any(isinstance(name, str) for name in names)
    texts = [str(name).strip() if has_header else f"column {c}" for c, name in enumerate(names, 1)]
    return Table(source, texts, list(map(_cells, series)), range(len(frame)), has_header, reading)


def parquet_tables(
    content: Path | bytes,
    source: str,
    reading: Reading,
    whole: bool,
    piece: tuple[int, int] | None = None,
) -> Iterator[Table]:
    """A `piece` (k, n) is run k of n equal runs of the rows, and may be empty."""
    try:
        scan = pl.scan_parquet(
            content.resolve() if isinstance(content, Path) else io.BytesIO(content),
            glob=False,
            hive_partitioning=False,
        )
        with _hushed():
            width, height = len(scan.collect_schema()), scan.select(pl.len()).collect().item()
        check_width(width, source)
        if not (width * height or piece):
            raise InputError(f"{source} has no rows of data.")
        if whole and width * height > MAX_CELLS:
            raise InputError(f"{source} has {width * height:,} cells. The limit is {MAX_CELLS:,}.")
        step, settled = height if whole else 1 + _PART_CELLS // width, Settled()
        number, count = piece or (0, 1)
        start, end = height * number // count, height * (number + 1) // count
        for first in range(start, end, step):
            with _hushed():
                frame = scan.slice(first, min(step, end - first)).collect()
            names, columns = [name.strip() for name in frame.columns], list(map(_cells, frame))
            rows = range(first + 1, first + 1 + frame.height)
            yield Table(source, names, columns, rows, True, reading, settled=settled)
    except pl.exceptions.PanicException as error:
        raise InputError(f"{source} is a damaged Parquet file.") from error
    except (pl.exceptions.PolarsError, OSError) as error:
        raise InputError(f"{source} is a damaged Parquet file ({quoted(error)}).") from error


@contextmanager
def _hushed() -> Iterator[None]:
    """Rust prints a panic straight to standard error, before Polars raises it."""
    # The descriptor belongs to the whole process, so a cluster's threads leave it alone.
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    kept = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)


def _series(cells: Any) -> pl.Series:
    """From a pandas series or an array, without the Arrow library that Polars would ask for."""
    values = np.asarray(cells)
    if values.dtype.kind == "m":
        return pl.Series(values / np.timedelta64(1, "s"))
    if values.dtype.kind in "iu" or values.dtype == np.float32:
        return pl.Series(values)
    if values.dtype.kind == "f":
        return pl.Series(values.astype(np.float64))
    values = values.astype(str) if values.dtype.kind == "M" else values
    return pl.Series(["" if value is None else str(value) for value in values.tolist()])


def _cells(series: pl.Series) -> Cells:
    if series.dtype == pl.Duration:
        series = series.dt.total_microseconds() / 1e6
    if series.dtype.is_numeric():
        return SeriesCells(series)
    if series.dtype.is_nested() or series.dtype in (pl.Binary, pl.Object):
        series = pl.Series(["" if value is None else str(value) for value in series.to_list()])
    return SeriesCells(series.cast(pl.String).str.strip_chars().fill_null(""))
