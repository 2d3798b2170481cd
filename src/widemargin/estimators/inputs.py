"""Turning what users pass into checked arrays.

scikit-learn's validation takes longer than a small fit, so input that is already an array of
floats goes round it. Everything else, and every message that its users know, comes from it.
"""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d, validate_data

from widemargin.compute.cuda.resident import adopted, is_on_gpu, is_sparse_on_gpu, on_host
from widemargin.core.arrays import Array, Matrix
from widemargin.core.errors import InputError
from widemargin.training.data import check_finite

_FLOATS = (np.float64, np.float32)
_READY = (np.ndarray, sparse.csr_array, sparse.csr_matrix)
MOST_COLUMNS = 2**31 - 1


def checked_rows(estimator: Any, X: Any, reset: bool, finite: bool = True) -> Matrix:
    """A float array or canonical CSR matrix. `reset` records what columns it has.

    Without `finite`, the search for NaN and infinity is left to the caller.
    """
    if type(X) not in _READY and (is_on_gpu(X) or is_sparse_on_gpu(X)):
        return _checked_gpu_rows(estimator, X, reset)
    ready = type(X) in _READY and X.ndim == 2 and X.dtype in _FLOATS and min(X.shape) > 0
    if ready and finite:
        check_finite(X, "X")
    if ready and reset:
        vars(estimator).pop("feature_names_in_", None)
        estimator.n_features_in_ = X.shape[1]
    elif (
        not ready
        or X.shape[1] != estimator.n_features_in_
        or hasattr(estimator, "feature_names_in_")
    ):
        options = {"accept_sparse": "csr", "dtype": _FLOATS, "ensure_all_finite": False}
        X = validate_data(estimator, X, reset=reset, **options)
    if not isinstance(X, np.ndarray):
        if getattr(estimator, "kernel", None) == "precomputed":
            raise TypeError("Sparse precomputed kernels are not supported. Pass X.toarray().")
        if X.shape[1] > MOST_COLUMNS:
            raise InputError(f"X has {X.shape[1]} columns, and the limit is {MOST_COLUMNS}.")
        _check_indices(X)
        if not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
    if finite and not ready:
        check_finite(X, "X")
    return X


def _checked_gpu_rows(estimator: Any, X: Any, reset: bool) -> Matrix:
    if getattr(estimator, "device", None) != "cuda":
        raise InputError("X is in a GPU's memory. Set device='cuda', or copy X to the host first.")
    if is_sparse_on_gpu(X):
        # Sparse rows are prepared on the host.
        return checked_rows(estimator, on_host(X), reset)
    rows = adopted(X)
    validate_data(estimator, np.empty((1, rows.shape[1])), reset=reset, skip_check_array=True)
    check_finite(rows, "X")
    return rows


def _check_indices(X: Matrix) -> None:
    """SciPy's constructors let these through, and compiled code would read outside its arrays."""
    if X.indptr[-1] > len(X.indices) or (X.indptr[1:] < X.indptr[:-1]).any():
        raise InputError("X is not a valid CSR matrix: its indptr falls, or passes its entries.")
    # Read as unsigned, a negative index is too large, so one pass finds both faults.
    if X.indices.view(f"u{X.indices.itemsize}").max(initial=0) >= X.shape[1]:
        entry = ((X.indices < 0) | (X.indices >= X.shape[1])).argmax()
        row = X.indptr.searchsorted(entry, "right") - 1
        raise InputError(
            f"X has {X.shape[1]} columns, counted from 0, but row {row} "
            f"has an entry in column {X.indices[entry]}."
        )


def _one_for_each_row(estimator: Any, y: Any, n_rows: int) -> Array:
    if y is None:
        raise InputError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None."
        )
    if type(y) is not np.ndarray or y.ndim != 1:
        y = column_or_1d(on_host(y), warn=True)
    if len(y) != n_rows:
        raise InputError(
            "X and y have inconsistent numbers of samples: "
            f"X has {n_rows} rows, and y has {len(y)}."
        )
    return y


def checked_labels(estimator: Any, y: Any, n_rows: int) -> Array:
    y = _one_for_each_row(estimator, y, n_rows)
    if y.dtype.kind == "f":
        check_finite(y, "y")
    elif y.dtype.kind == "O":
        is_text = np.array([isinstance(label, str) for label in y])
        if is_text.any() and not is_text.all():
            row = is_text.argmin()
            raise InputError(
                f"Input y is text, but has {y[row]!r} (NaN or a missing label?) "
                f"at row {row} (counting from 0)."
            )
    if y.dtype.kind not in "iubU" and not (y.dtype.kind == "f" and (y == y.round()).all()):
        check_classification_targets(y)
    return y


def checked_targets(estimator: Any, y: Any, n_rows: int) -> Array:
    y = _one_for_each_row(estimator, y, n_rows)
    if y.dtype.kind in "fiub":
        y = y.astype(np.float64, copy=False)
    else:
        y = check_array(
            y, dtype=np.float64, ensure_2d=False, ensure_all_finite=False, input_name="y"
        )
    check_finite(y, "y")
    return y
