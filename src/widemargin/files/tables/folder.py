"""A folder of Parquet files, in pieces that can each be read on another machine."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from widemargin.core.errors import InputError
from widemargin.files.reading import Reading
from widemargin.files.tables.frames import frame_table, parquet_tables
from widemargin.files.tables.table import Table

# Packed, as on the disk. As floats a piece is usually a few times this.
_PIECE_BYTES = 2**24
# A sample has every value of a column that has no more than this many, or of decimals this many.
_LEVELS, _DECIMAL_LEVELS = 1001, 20


class Piece(NamedTuple):
    """One of `in_file` equal runs of a file's rows. `share` is its share of the folder's bytes."""

    path: Path
    name: str
    number: int
    in_file: int
    share: float

    def tables(self, reading: Reading) -> Iterator[Table]:
        return parquet_tables(self.path, self.name, reading, False, (self.number, self.in_file))


def pieces_of(folder: Path) -> list[Piece]:
    """Files whose names start with _ or a dot are a writer's bookkeeping, and are left out."""
    if not folder.exists():
        raise InputError(f"cannot read {folder}: there is no such folder or file.")
    paths = sorted(
        path
        for path in (folder.rglob("*") if folder.is_dir() else [folder])
        if path.is_file()
        and path.suffix.lower() in (".parquet", ".parq", ".pq")
        and not any(part[0] in "_." for part in path.relative_to(folder).parts)
    )
    if not paths:
        raise InputError(f"--scheduler needs files that end in .parquet, and {folder} has none.")
    sizes = [path.stat().st_size + 1 for path in paths]
    counts, total = [math.ceil(size / _PIECE_BYTES) for size in sizes], sum(sizes)
    return [
        Piece(path.resolve(), str(path), number, count, size / count / total)
        for path, size, count in zip(paths, sizes, counts, strict=True)
        for number in range(count)
    ]


class Sample(NamedTuple):
    """Random rows, rows that have the values that those lack, and how many rows there were."""

    random: pl.DataFrame
    rare: pl.DataFrame
    n_rows: int


def sample_of(piece: Piece, reading: Reading, most_cells: int) -> Sample | None:
    """`most_cells` is for the whole folder."""
    frames = [
        pl.DataFrame([c.series.alias(name) for name, c in zip(t.names, t.columns, strict=True)])  # type: ignore[attr-defined]
        for t in piece.tables(reading)
    ]
    if not frames:
        return None
    frame = pl.concat(frames)
    chance = most_cells * piece.share / (frame.height * frame.width)
    drawn = np.random.default_rng(piece.number).random(frame.height) < chance
    return Sample(frame.filter(drawn), _with_new_values(frame.filter(drawn), frame), frame.height)


def _with_new_values(seen: pl.DataFrame, others: pl.DataFrame) -> pl.DataFrame:
    """The first of `others` to have each class, category or flag that `seen` lacks."""
    both, wanted = pl.concat([seen, others]), np.zeros(others.height, np.bool_)
    for column in both:
        if column.n_unique() <= (_DECIMAL_LEVELS if column.dtype.is_float() else _LEVELS):
            wanted |= column.is_first_distinct().to_numpy()[seen.height :]
    return others.filter(wanted)


def sample_table(samples: Sequence[Sample], source: str, reading: Reading) -> Table:
    frames = [*(sample.random for sample in samples), *(sample.rare for sample in samples)]
    both, count = pl.concat(frames, how="diagonal_relaxed"), sum(s.random.height for s in samples)
    rows = pl.concat([both[:count], _with_new_values(both[:count], both[count:])])
    return frame_table(rows, source, reading)
