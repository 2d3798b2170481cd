"""`widemargin svm-scale`: move each feature of LIBSVM text into one range."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from widemargin.cli.libsvm.flags import FILE, Value, Words, read_flags
from widemargin.cli.options import tell
from widemargin.core.errors import InputError

if TYPE_CHECKING:
    from widemargin.files.libsvm.ranges import Extremes, Ranges
    from widemargin.files.libsvm.rows import LibsvmRows

# A file of more blocks than this is read twice, in constant memory.
_HELD_BLOCKS = 16
# NumPy reads this much in the time that Numba takes to load.
_COMPILE_FROM_BYTES = 8e6
_LIMIT = Value("a number within ±1e+100", lambda x: abs(x) <= 1e100)
_FLAGS = {
    "-l": _LIMIT,
    "-u": _LIMIT,
    "-y": _LIMIT._replace(description="a lower and an upper limit", n_words=2),
    "-s": FILE,
    "-r": FILE,
}


def svm_scale(*words: Words) -> None:
    """Scale features as LIBSVM's svm-scale does, to standard output.

    Example: widemargin svm-scale -s range train.txt > train.scaled

    ```
    -l lower        where each feature's least value goes (-1)
    -u upper        where its greatest goes (1)
    -y lower upper  scale the labels too
    -s file         save the ranges
    -r file         use saved ranges, as test data must
    ```

    The data may be gzipped, or - for standard input.
    """
    flags, (data,) = read_flags("svm-scale", words, _FLAGS, "data_file")
    chosen: dict[str, list[Any]] = {"-l": [-1.0], "-u": [1.0]} | dict(flags)
    limits = chosen["-l"][0], chosen["-u"][0]
    for lower, upper in (limits, chosen.get("-y", limits)):
        if not lower < upper:
            raise InputError(f"the lower limit, {lower:g}, is not under the upper, {upper:g}.")
    if "-s" in chosen and "-r" in chosen:
        raise InputError("-s saves new ranges and -r uses old ones, so give only one of them.")

    from widemargin.files.libsvm.ranges import ranges_text, read_ranges
    from widemargin.files.output import check_output, check_standard_output, write_whole

    check_standard_output(data, *chosen.get("-r", ()))
    for path in chosen.get("-s", ()):
        check_output(path, data)
    ranges = read_ranges(chosen["-r"][0]) if "-r" in chosen else None
    blocks: Iterable[LibsvmRows] = _blocks(data)
    if ranges is None or ("-y" in chosen and ranges.target is None):
        extremes, blocks = _first_pass(data)
        ranges = ranges or extremes.ranges(limits)
        if "-y" in chosen:
            lower, upper = chosen["-y"]
            ranges = replace(ranges, target=(lower, upper, *extremes.labels))
    for path in chosen.get("-s", ()):
        write_whole(path, ranges_text(ranges))
    _write_scaled(blocks, ranges, restored="-r" in chosen)


def _blocks(data: str, whole: bool = False) -> "Iterator[LibsvmRows]":
    """Nothing else here needs Numba, so it is loaded only for a file that repays the wait."""
    from widemargin.files.libsvm.rows import stream_libsvm

    path = Path(data)
    is_small = path.is_file() and path.suffix != ".gz" and path.stat().st_size < _COMPILE_FROM_BYTES
    yield from stream_libsvm(data, whole=whole, may_compile=not is_small)


def _first_pass(data: str) -> "tuple[Extremes, Iterable[LibsvmRows]]":
    """The data's extremes, and its rows again. Those of a pipe must be held in memory."""
    from widemargin.files.libsvm.ranges import Extremes

    extremes, held, n_blocks = Extremes(), [], 0
    is_pipe = data == "-" or not Path(data).is_file()
    for n_blocks, rows in enumerate(_blocks(data, whole=is_pipe), 1):
        rows.check_magnitudes()
        extremes.add(rows.X, rows.targets())
        if is_pipe or n_blocks <= _HELD_BLOCKS:
            held.append(rows)
    return extremes, held if len(held) == n_blocks else _blocks(data)


def _scaled_text(rows: "LibsvmRows", ranges: "Ranges") -> Iterator[tuple[bytes, int]]:
    """Runs of the scaled rows as text, each with its number of entries."""
    from widemargin.compute.budgets import thread_count
    from widemargin.compute.threads import each
    from widemargin.files.libsvm.ranges import stretched
    from widemargin.files.libsvm.writing import lines_of, spelt, to_six_digits

    y = rows.targets() if ranges.target is None else stretched(rows.targets(), *ranges.target)
    labels, step = spelt(y, "{:.17g}".format).tolist(), ranges.rows_at_once(rows.X)

    def text(first: int) -> tuple[bytes, int]:
        X = ranges.scaled(rows.X[first : first + step])
        return b"".join(lines_of(labels[first : first + step], X, to_six_digits)), X.nnz

    return each(text, range(0, len(labels), step), thread_count(None))


def _write_scaled(blocks: "Iterable[LibsvmRows]", ranges: "Ranges", restored: bool) -> None:
    import numpy as np

    from widemargin.files.text import listed
    from widemargin.model.sparse_columns import used_columns

    before, after, dropped = 0, 0, set()
    for rows in blocks:
        rows.check_magnitudes()
        for text, n_entries in _scaled_text(rows, ranges):
            sys.stdout.buffer.write(text)
            after += n_entries
        before += rows.X.nnz
        if restored:
            dropped.update(np.setdiff1d(used_columns(rows.X), ranges.features).tolist())
    sys.stdout.flush()
    if dropped:
        tell(
            [f"WARNING: these features have no range, so are left out: {listed(sorted(dropped))}."]
        )
    if after > 2 * before:
        tell(
            [
                f"WARNING: scaling turned {before:,} non-zero values into {after:,}. "
                "-l 0 keeps data sparse if it has no negative values."
            ]
        )
