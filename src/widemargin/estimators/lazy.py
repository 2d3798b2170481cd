"""Telling Dask input from any other, without importing Dask."""

from collections.abc import Callable, Sequence
from functools import wraps
from types import SimpleNamespace
from typing import Any, TypeVar, cast

Method = TypeVar("Method", bound=Callable[..., Any])


def is_lazy(X: Any) -> bool:
    return hasattr(type(X), "__dask_graph__")


def by_block(method: Method) -> Method:
    """Make a method of X return a Dask collection for Dask input, a block for each of X's."""

    @wraps(method)
    def dispatch(self: Any, X: Any) -> Any:
        if not is_lazy(X):
            return method(self, X)
        from widemargin.estimators.cluster.predicting import lazily

        return lazily(self, method.__name__, X)

    return cast(Method, dispatch)


def computing(score: Method) -> Method:
    """Make a mixin's `score` take Dask input. Only the predictions and targets are gathered."""

    @wraps(score)
    def dispatch(self: Any, X: Any, y: Any, sample_weight: Any = None) -> Any:
        if any(map(is_lazy, (X, y, sample_weight))):
            predictions, y, sample_weight = computed(self.predict(X), y, sample_weight)
            self = SimpleNamespace(predict=lambda _: predictions)
        return score(self, X, y, sample_weight)

    return cast(Method, dispatch)


def computed(*values: Any) -> Sequence[Any]:
    """X, y, and perhaps the weights and groups, on this machine."""
    if not any(map(is_lazy, values)):
        return values
    import dask

    from widemargin.estimators.cluster.row_order import together

    named = dict(zip(("X", "y", "sample_weight", "groups"), values, strict=False))
    return together(lambda lazy: dask.compute(*lazy), **named)


def is_framed(lazy: Any) -> bool:
    return hasattr(type(lazy), "map_partitions")
