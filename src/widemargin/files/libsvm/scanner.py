"""A compiled reader for tidy LIBSVM text. It leaves any other block, and every error, to `fields`.

A number is digits × 10^power. Where both factors are exact in float64, one operation rounds it
correctly (Clinger). Otherwise the digits are multiplied by the top 64 bits of the power of ten,
which brackets the product (Eisel and Lemire). The few that this leaves in doubt go to `float`.
"""

import math
from fractions import Fraction

import numpy as np
from numba import uint64
from numba.cpython.unsafe.numbers import leading_zeros

from widemargin.compute.jit import compiled, inner
from widemargin.core.arrays import Array
from widemargin.files.libsvm.fields import MAX_INDEX, MAX_NUMBER_LENGTH, Entries

_TAB, _NEWLINE, _SPACE, _HASH, _PLUS, _MINUS, _POINT, _ZERO, _COLON, _E = b"\t\n #+-.0:e"
_Q, _I, _D = b"qid"
_LOWER_CASE, _LAST_ASCII = 32, 127
# Any number of this many digits fits in 64 bits.
_MOST_DIGITS = 19
_INDEX_DIGITS, _POWER_DIGITS = len(str(MAX_INDEX)), 4
# Within this power of ten, no step overflows or is subnormal.
_MOST_POWER = 270
_EXACT_POWERS = np.array([float(10**power) for power in range(23)])
# How far the 63-bit product can be under the truth: with every digit, and with some dropped.
_SLACK, _SLACK_IF_CUT = 2, 12


def _powers_of_ten() -> tuple[Array, Array]:
    """Each as its top 64 bits, and the power of two that scales a 63-bit product with them."""
    powers = range(-_MOST_POWER, _MOST_POWER + 1)
    shifts = [63 - math.floor(power * math.log2(10)) for power in powers]
    tops = [int(Fraction(10) ** p * Fraction(2) ** s) for p, s in zip(powers, shifts, strict=True)]
    return np.array(tops, np.uint64), np.ldexp(1.0, 65 - np.array(shifts))


_TOPS, _SCALES = _powers_of_ten()
_HALVES = np.ldexp(1.0, -np.arange(64))


def scan_entries(block: bytes, first_line: int) -> tuple[Entries, int] | None:
    """The block's entries and its number of line feeds, or None if it is not tidy."""
    text = np.frombuffer(block if block.endswith(b"\n") else block + b"\n", np.uint8)
    # The shortest row is "1\n", and the shortest entry "1:1 ". Unused pages are never touched.
    most_rows, most_entries = len(text) // 2 + 1, len(text) // 4 + 1
    labels = np.empty(len(text), np.uint8)
    lines, row_starts = np.empty(most_rows, np.int64), np.empty(most_rows + 1, np.int64)
    indices, values = np.empty(most_entries, np.int32), np.empty(most_entries)
    doubts = np.empty((most_entries, 3), np.int64)
    n_rows, n_lines, n_characters, n_doubts = _scan(
        text, labels, lines, row_starts, indices, values, doubts
    )
    if n_rows < 0:
        return None
    entries, starts, ends = doubts[:n_doubts].T
    values[entries] = [float(block[span]) for span in map(slice, starts.tolist(), ends.tolist())]
    if not np.isfinite(values[entries]).all():
        return None
    n = row_starts[n_rows]
    names = labels[:n_characters].tobytes().decode().split("\n")[:-1]
    arrays = lines[:n_rows] + first_line, row_starts[: n_rows + 1], indices[:n], values[:n]
    return Entries(names, *arrays), n_lines - (len(text) - len(block))


@compiled
def _scan(
    text: Array,
    labels: Array,
    lines: Array,
    row_starts: Array,
    indices: Array,
    values: Array,
    doubts: Array,
) -> tuple[int, int, int, int]:
    """Every inner loop stops at a line feed, and the text ends with one."""
    at = line = row = entry = characters = n_doubts = 0
    while at < len(text):
        at = _skip_blanks(text, at)
        if not _ends_row(text, at):
            lines[row], row_starts[row] = line, entry
            row += 1
            at, characters = _copy_label(text, at, labels, characters)
        while not _ends_row(text, at):
            index, start = _digits(text, at, uint64(0))
            if not 0 < start - at <= _INDEX_DIGITS or _byte(text, start) != _COLON:
                return -1, 0, 0, 0
            value, at = _number(text, start + 1)
            if at < 0 or index > uint64(MAX_INDEX):
                return -1, 0, 0, 0
            if value != value:
                doubts[n_doubts, 0], doubts[n_doubts, 1], doubts[n_doubts, 2] = entry, start + 1, at
                n_doubts += 1
            indices[uint64(entry)], values[uint64(entry)] = index, value
            entry += 1
            # A number takes every digit, so whatever else it touches fails as the next index.
            at = _skip_blanks(text, at)
        while _byte(text, at) != _NEWLINE:
            at += 1
        at, line = at + 1, line + 1
    row_starts[row] = entry
    return row, line, characters, n_doubts


@inner
def _byte(text: Array, at: int) -> int:
    # An unsigned place spares Numba's test for a negative one.
    return text[uint64(at)]


@inner
def _skip_blanks(text: Array, at: int) -> int:
    while _byte(text, at) == _SPACE or _byte(text, at) == _TAB:
        at += 1
    return at


@inner
def _ends_row(text: Array, at: int) -> bool:
    return _byte(text, at) == _NEWLINE or _byte(text, at) == _HASH


@inner
def _copy_label(text: Array, at: int, labels: Array, size: int) -> tuple[int, int]:
    """Add the label, if there is one, and a line feed. Pass over it and any `qid:` field."""
    end = at
    while _SPACE < text[end] < _LAST_ASCII and text[end] != _COLON and text[end] != _HASH:
        labels[size + end - at] = text[end]
        end += 1
    end = at if text[end] == _COLON else end
    size += end - at
    labels[size] = _NEWLINE
    after = _skip_blanks(text, end)
    if after > end and text[after] == _Q and text[after + 1] == _I and text[after + 2] == _D:  # noqa: SIM102
        if text[after + 3] == _COLON:
            end = _digits(text, after + 4, uint64(0))[1]
            after = _skip_blanks(text, end) if end > after + 4 else after
    return after, size + 1


@inner
def _digits(text: Array, at: int, total: int) -> tuple[int, int]:
    """Append a run of digits to `total`, which may wrap round, and say where the run ends."""
    digit = uint64(_byte(text, at) - _ZERO)
    while digit < uint64(10):
        total = total * uint64(10) + digit
        at += 1
        digit = uint64(_byte(text, at) - _ZERO)
    return total, at


@inner
def _sign(text: Array, at: int) -> tuple[int, int]:
    is_minus = _byte(text, at) == _MINUS
    return 1 - 2 * is_minus, at + (is_minus | (_byte(text, at) == _PLUS))


@inner
def _number(text: Array, start: int) -> tuple[float, int]:
    """The value, or NaN if it is in doubt; and where it ends, or −1 if this is no number."""
    sign, first = _sign(text, start)
    digits, at = _digits(text, first, uint64(0))
    count, power, slack = at - first, 0, _SLACK
    if _byte(text, at) == _POINT:
        digits, end = _digits(text, at + 1, digits)
        count, power, at = end - first - 1, at + 1 - end, end
    if count > _MOST_DIGITS:
        digits, dropped = _leading_digits(text, first, at)
        power, slack = power + dropped, _SLACK_IF_CUT if dropped else _SLACK
    if _byte(text, at) | _LOWER_CASE == _E:
        power_sign, first = _sign(text, at + 1)
        size, at = _digits(text, first, uint64(0))
        power += power_sign * np.int64(size)
        count *= 0 < at - first <= _POWER_DIGITS
    if not count or at - start > MAX_NUMBER_LENGTH:
        return 0.0, -1
    return sign * _rounded(digits, power, slack), at


@inner
def _leading_digits(text: Array, start: int, end: int) -> tuple[int, int]:
    """As many significant digits as fit in 64 bits, and how many follow them."""
    digits, dropped = uint64(0), 0
    for at in range(start, end):
        if _byte(text, at) == _POINT:
            continue
        if digits < uint64(10 ** (_MOST_DIGITS - 1)):
            digits = digits * uint64(10) + uint64(_byte(text, at) - _ZERO)
        else:
            dropped += 1
    return digits, dropped


@inner
def _rounded(digits: int, power: int, slack: int) -> float:
    if digits <= uint64(2**53) and abs(power) < len(_EXACT_POWERS):
        exact, factor = float(np.int64(digits)), _EXACT_POWERS[uint64(abs(power))]
        return exact / factor if power < 0 else exact * factor
    if abs(power) > _MOST_POWER or not digits:
        return math.nan
    shift, place = leading_zeros(digits), uint64(power + _MOST_POWER)
    product = _high_product(digits << shift, _TOPS[place]) >> uint64(1)
    low, high = float(product), float(product + uint64(slack))
    return low * _SCALES[place] * _HALVES[shift] if low == high else math.nan


@inner
def _high_product(a: int, b: int) -> int:
    """The top 64 bits of the 128."""
    half, mask = uint64(32), uint64(2**32 - 1)
    middle = (a >> half) * (b & mask) + (((a & mask) * (b & mask)) >> half)
    other = (a & mask) * (b >> half) + (middle & mask)
    return (a >> half) * (b >> half) + (middle >> half) + (other >> half)
