"""Telling Dask input from any other, without importing Dask."""

from collections.abc import Callable
from functools import wraps
from types import SimpleNamespace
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


def computing(score: Method) -> Method:
    """Make a mixin's `score` take Dask input. Only the predictions and targets are gathered."""

    @wraps(score)
    def dispatch(self: Any, X: Any, y: Any, sample_weight: Any = None) -> Any:
        if is_lazy(X):
            from widemargin.estimators.cluster.predicting import like_its_rows

            predictions, y, sample_weight = computed(like_its_rows(self, X), y, sample_weight)
            self = SimpleNamespace(predict=lambda _: predictions)
        return score(self, X, y, sample_weight)

    return cast(Method, dispatch)


def computed(*values: Any) -> tuple[Any, ...]:
    """The values, on this machine."""
    if not any(map(is_lazy, values)):
        return values
    import dask

    return together(lambda lazy: dask.compute(*lazy), values)


def together(start: Callable[[list[Any]], Any], values: tuple[Any, ...]) -> tuple[Any, ...]:
    """Replace the lazy values by what `start` makes of a list of them.

    Two runs of a shuffle may order rows differently, so what they share must be computed once.
    Dask does that for several frames or several arrays, but not for a mixture.
    """
    found = list(values)
    for framed in (True, False):
        places = [k for k, v in enumerate(values) if is_lazy(v) and is_framed(v) == framed]
        for k, value in zip(
            places, start([values[k] for k in places]) if places else (), strict=True
        ):
            found[k] = value
    return tuple(found)


def is_framed(lazy: Any) -> bool:
    return hasattr(type(lazy), "map_partitions")
