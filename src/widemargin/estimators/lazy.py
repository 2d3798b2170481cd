"""Telling Dask input from any other, without importing Dask."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

Method = TypeVar("Method", bound=Callable[..., Any])


def is_lazy(X: Any) -> bool:
    return hasattr(type(X), "__dask_graph__")


def by_block(method: Method) -> Method:
    """Make a method of X return a Dask array for Dask input, to be computed a chunk at a time."""

    @wraps(method)
    def dispatch(self: Any, X: Any) -> Any:
        if not is_lazy(X):
            return method(self, X)
        from widemargin.estimators.cluster.predicting import lazily

        return lazily(self, method.__name__, X)

    return cast(Method, dispatch)
