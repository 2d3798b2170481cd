"""Users' rows that are on the card. Importing this loads neither CuPy nor Numba."""

from contextlib import suppress
from typing import Any

import numpy as np

from widemargin.compute.cuda import card as cards
from widemargin.core.arrays import Array, Matrix
from widemargin.core.errors import DeviceError, InputError

# DLPack's numbers for a CUDA device's own memory, and for managed memory.
_CUDA_MEMORY = (2, 13)
# Entries of input and output that a prediction takes at a time: enough rows to fill the card.
_ENTRIES_AT_ONCE = 2**25


class DeviceRows:
    """Rows for the card to work on. They start there or on the host, and cross only if need be.

    On the card they are a C-contiguous float32 or float64 array. On the host they may be CSR too.
    """

    def __init__(self, card: cards.Card, array: Any = None, host: Matrix = None) -> None:
        self.card, self._array, self.host = card, array, host
        given = array if host is None else host
        self.shape, self.dtype, self.size = given.shape, given.dtype, given.size
        self.sparse = host is not None and not isinstance(host, np.ndarray)

    @property
    def array(self) -> Any:
        if self._array is None:
            self._array = (self.card.sparse if self.sparse else self.card.upload)(self.host)
        return self._array

    def __len__(self) -> int:
        return int(self.shape[0])

    def __getitem__(self, rows: slice | Array) -> "DeviceRows":
        if self.host is not None:
            return DeviceRows(self.card, host=self.host[rows])
        if isinstance(rows, slice) and rows.step is None:
            return DeviceRows(self.card, self.array[rows])
        numbers = np.arange(len(self))[rows]
        with self.card.allocating(len(numbers) * self.shape[1] * self.dtype.itemsize):
            return DeviceRows(self.card, self.array.take(self.card.upload(numbers), axis=0))

    def times(self, matrix: Array) -> Array:
        """X @ matrix, in float64."""
        factor, step = self.card.upload(matrix, np.float64), self.rows_at_once(matrix.shape[1])
        with self.card.allocating(8 * _ENTRIES_AT_ONCE):
            parts = (self[first : first + step].array for first in range(0, len(self), step))
            return np.concatenate([(part @ factor).get() for part in parts])

    def rows_at_once(self, outputs: int) -> int:
        return 1 + _ENTRIES_AT_ONCE // (self.size // len(self) + outputs)

    def moments(self, shift: float = 0.0) -> tuple[Array, Array]:
        """For each row, the sum of its entries less `shift`, and the sum of their squares."""
        from widemargin.compute.cuda.block import blocks_for
        from widemargin.compute.cuda.product import TILE
        from widemargin.compute.cuda.rows import row_moments

        sums, squares = self.card.empty(len(self)), self.card.empty(len(self))
        job = self.array, *self.shape, float(shift), sums, squares
        self.card.launch(row_moments, blocks_for(len(self), TILE), TILE, *job)
        return sums.get(), squares.get()


def is_on_gpu(array: Any) -> bool:
    """Whether this is a CuPy, PyTorch, JAX or other DLPack array in a GPU's memory."""
    where = getattr(type(array), "__dlpack_device__", None)
    # Some arrays on the host, such as Arrow's of text, refuse to say.
    with suppress(TypeError, BufferError):
        return where is not None and where(array)[0] in _CUDA_MEMORY
    return False


def is_sparse_on_gpu(matrix: Any) -> bool:
    """DLPack has no sparse arrays, so these are CuPy's own."""
    return type(matrix).__module__.startswith("cupyx.")


def adopted(X: Any) -> DeviceRows:
    """A DLPack array, where it lies. It is copied, on the card, only to change type or order."""
    card = cards.open_card()
    if (number := X.__dlpack_device__()[1]) != card.number:
        raise DeviceError(
            f"X is on GPU {number}, but the current one is GPU {card.number}. "
            f"Make this call inside `with cupy.cuda.Device({number}):`."
        )
    array = card.xp.from_dlpack(X)
    if array.ndim != 2 or not array.size or array.dtype.kind not in "biuf":
        raise InputError(
            "X must be real numbers, with at least one row and one column, but it has the shape "
            f"{array.shape} and the type {array.dtype}."
        )
    dtype = np.float32 if array.dtype.kind == "f" and array.dtype.itemsize <= 4 else np.float64
    with card.allocating(array.size * np.dtype(dtype).itemsize):
        return DeviceRows(card, array.astype(dtype, order="C", copy=False))


def for_card(X: Matrix) -> DeviceRows:
    return X if isinstance(X, DeviceRows) else DeviceRows(cards.open_card(), host=X)


def on_host(X: Any) -> Any:
    """Anything that is on a GPU as NumPy's or SciPy's, and anything else as it is."""
    if isinstance(X, DeviceRows):
        if X.host is None:
            X.host = X.array.get()
        return X.host
    if is_sparse_on_gpu(X):
        return X.get()
    return cards.open_card().xp.from_dlpack(X).get() if is_on_gpu(X) else X


def host_sample(X: Matrix, count: int) -> Matrix:
    """X, or at most this many evenly spaced rows of it if it is on the card."""
    return on_host(X[:: -(-len(X) // count)]) if isinstance(X, DeviceRows) else X
