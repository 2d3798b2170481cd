"""Cutting LIBSVM text into fields, by array operations on its bytes.

This reader defines the format, and names each mistake. `scanner` is its faster twin for tidy text.
"""

import re
from contextlib import suppress
from typing import NamedTuple, NoReturn

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from widemargin.core.arrays import Array
from widemargin.core.errors import InputError, quoted

# LIBSVM keeps an index in a C int. One is taken off so that the column count fits as well.
MAX_INDEX = 2**31 - 2
# Seventeen digits fix a float64. This leaves room for programs that print far more.
MAX_NUMBER_LENGTH = 100
# Whole numbers up to this length are exact in float64, and take a faster path.
_WHOLE_DIGITS = 15
# Fields are converted in batches, to bound the memory that their copies take.
_BATCH = 2**16

_COLON, _NEWLINE, _SPACE, _ZERO = b":\n 0"


class Entries(NamedTuple):
    """Row r is on `lines[r]`, and has the entries from `row_starts[r]` to `row_starts[r + 1]`."""

    labels: list[str]
    lines: Array
    row_starts: Array
    indices: Array
    values: Array


def cut_entries(text: str, source: str, first_line: int) -> Entries:
    fields = _Fields(_tidy(text).encode(), source, first_line)
    firsts, lines = fields.first_of_each_line()
    is_index, is_label = fields.roles(firsts)
    at = np.flatnonzero(is_index)
    indices, is_whole = fields.whole_numbers(at)
    fields.require(at, is_whole & (indices <= MAX_INDEX), f"an index from 0 to {MAX_INDEX}")
    row_starts = np.searchsorted(at, np.append(firsts, len(is_index)))
    values = fields.numbers(at + 1)
    labels = np.full(len(firsts), "", dtype=object)
    labels[is_label[firsts]] = fields.texts(np.flatnonzero(is_label))
    return Entries(labels.tolist(), lines, row_starts, indices.astype(np.int32), values)


def _tidy(text: str) -> str:
    """Remove all that is not a label or a feature, but keep each line in its place."""
    if "#" in text:
        text = re.sub(r"#.*", "", text)
    if not text.isascii():
        text = text.replace("−", "-").replace("\u00a0", " ")
    text = re.sub(r":[ \t]+", ":", text)
    return re.sub(r"[ \t]qid:\d+", "", text) if "q" in text else text


class _Fields:
    """The runs of bytes between white space and colons. Methods take arrays of field numbers."""

    def __init__(self, content: bytes, source: str, first_line: int) -> None:
        self.source, self.first_line = source, first_line
        # With this padding, every field has a byte before it and a full window after its start.
        self.content = b"\n" + content + b"\n" * MAX_NUMBER_LENGTH
        self.bytes = np.frombuffer(self.content, np.uint8)
        self.is_colon = self.bytes == _COLON
        self.is_gap = (self.bytes <= _SPACE) | self.is_colon
        edges = np.flatnonzero(self.is_gap[1:] != self.is_gap[:-1]) + 1
        self.starts, self.ends = edges[::2].copy(), edges[1::2].copy()

    def first_of_each_line(self) -> tuple[Array, Array]:
        """For each line that holds anything, its first field and its number."""
        firsts = np.searchsorted(self.starts, np.flatnonzero(self.bytes == _NEWLINE))
        filled = np.flatnonzero(np.diff(firsts))
        return firsts[filled], filled + self.first_line

    def roles(self, firsts: Array) -> tuple[Array, Array]:
        """Which fields are indices, each followed by its value, and which are labels."""
        stray = self.is_colon[1:-1] & (self.is_gap[:-2] | self.is_gap[2:])
        if stray.any():
            self._refuse(int(stray.argmax()) + 1, "index:value")
        is_index, is_value = self.is_colon[self.ends], self.is_colon[self.starts - 1]
        is_label = np.zeros_like(is_index)
        is_label[firsts] = ~is_index[firsts]
        misplaced = (is_index == is_value) & ~is_label
        if misplaced.any():
            self._refuse(self.starts[misplaced.argmax()], "index:value")
        return is_index, is_label

    def texts(self, fields: Array) -> list[str]:
        spans = zip(self.starts[fields].tolist(), self.ends[fields].tolist(), strict=True)
        return [self.content[start:end].decode() for start, end in spans]

    def whole_numbers(self, fields: Array) -> tuple[Array, Array]:
        """Each field's value, and whether it is just a few digits, so that the value holds."""
        starts = self.starts[fields]
        lengths = self.ends[fields] - starts
        digits = self.bytes[starts] - _ZERO
        values, is_whole = digits.astype(np.float64), (digits < 10) & (lengths <= _WHOLE_DIGITS)
        longer = np.flatnonzero(is_whole & (lengths > 1))
        for position in range(1, _WHOLE_DIGITS):
            digits = self.bytes[starts[longer] + position] - _ZERO
            values[longer] = 10 * values[longer] + digits
            is_whole[longer[digits > 9]] = False
            longer = longer[(digits < 10) & (lengths[longer] > position + 1)]
        return values, is_whole

    def numbers(self, fields: Array) -> Array:
        values, is_whole = self.whole_numbers(fields)
        others = np.flatnonzero(~is_whole)
        for start in range(0, len(others), _BATCH):
            batch = others[start : start + _BATCH]
            values[batch] = self._decimals(fields[batch])
        self.require(fields, np.isfinite(values), "index:value with a finite number")
        return values

    def _decimals(self, fields: Array) -> Array:
        """NaN stands for a field that is no number."""
        starts = self.starts[fields]
        lengths = self.ends[fields] - starts
        self.require(fields, lengths <= MAX_NUMBER_LENGTH, "a number of a usual length")
        width = int(lengths.max())
        cells = sliding_window_view(self.bytes, width)[starts]
        cells *= np.arange(width) < lengths[:, None]
        # Python would read 1_0 as ten.
        cells[cells == ord("_")] = ord("?")
        texts = cells.view(f"S{width}").ravel().tolist()
        values: list[float] = []
        with suppress(ValueError):
            values.extend(map(float, texts))
        return np.append(values, np.full(len(texts) - len(values), np.nan))

    def require(self, fields: Array, holds: Array, expected: str) -> None:
        if not holds.all():
            self._refuse(self.starts[fields[holds.argmin()]], expected)

    def _refuse(self, position: int, expected: str) -> NoReturn:
        line = self.content.count(b"\n", 1, position) + self.first_line
        before = re.split(rb"\s", self.content[max(0, position - 40) : position])[-1]
        after = re.split(rb"\s", self.content[position : position + 80])[0]
        found = quoted((before + after).decode(errors="replace"))
        raise InputError(f"{self.source}, line {line}: expected {expected}, but found {found}.")
