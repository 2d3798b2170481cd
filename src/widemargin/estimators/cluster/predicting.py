"""Predictions for a Dask collection, as a Dask array. Any of Dask's schedulers can compute it."""

from typing import Any

import dask
import dask.array as da
import numpy as np
from sklearn.utils.validation import check_is_fitted

from widemargin.core.arrays import Array
from widemargin.estimators.cluster.intake import (
    as_array,
    check_columns,
    placed,
    plain_block,
    unnamed,
)
from widemargin.estimators.lazy import is_framed


def lazily(estimator: Any, method: str, X: Any) -> da.Array:
    check_is_fitted(estimator)
    check_columns(estimator, X, reset=False)
    X, estimator = as_array(X), unnamed(estimator)
    empty = getattr(estimator, method)(np.zeros((1, X.shape[1])))[:0]
    # As a task of its own, the model goes to each worker once.
    model = dask.delayed(estimator, traverse=False)
    index, width = "ik"[: empty.ndim], dict(zip("k", empty.shape[1:], strict=False))
    options = {"new_axes": width, "meta": empty, "name": f"{method}-{model.key}"}
    numbers, shared = da.arange(X.numblocks[0], chunks=1), (model, None, method, None, empty, None)
    return da.blockwise(
        _block, index, X, "ij", numbers, "i", *shared, align_arrays=False, **options
    )


def like_its_rows(estimator: Any, X: Any) -> Any:
    """The predictions, as a series if X is a frame, to be computed along with its columns."""
    predictions = lazily(estimator, "predict", X)
    if not is_framed(X):
        return predictions
    model = dask.delayed(estimator, traverse=False)
    return X.map_partitions(_series, model, predictions._meta, meta=(None, predictions.dtype))


def _series(frame: Any, estimator: Any, empty: Array, partition_info: Any = None) -> Any:
    import pandas as pd

    with placed(partition_info["number"], "partition"):
        return pd.Series(estimator.predict(frame) if len(frame) else empty)


def _block(blocks: list[Any], number: Array, estimator: Any, method: str, empty: Array) -> Array:
    (block,) = blocks
    with placed(number[0], "chunk"):
        return getattr(estimator, method)(plain_block(block)) if block.shape[0] else empty
