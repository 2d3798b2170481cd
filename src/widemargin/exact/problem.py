"""A two-class problem in fractions, built from what the user gave and checked for size."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from widemargin.core.errors import InputError, quoted
from widemargin.exact import features
from widemargin.exact.features import MAX_FEATURES, FeatureSpace, too_large
from widemargin.exact.labels import signs_of
from widemargin.exact.numbers import Vector, entries, to_fraction
from widemargin.exact.variables import choose_variables, typed_names

# Time grows with the number of values, and steeply with the size of the linear systems, which is
# the lesser of the rows and the features. docs/explain.md has times at these limits.
MAX_VALUES = 500_000
MAX_RANK = 100


@dataclass(frozen=True, eq=False, repr=False)
class Problem:
    points: tuple[Vector, ...]
    # −1 or +1.
    y: tuple[int, ...]
    # None is the hard margin.
    C: Fraction | None
    fit_intercept: bool
    space: FeatureSpace
    # The space's values at each point.
    features: tuple[Vector, ...]
    variables: tuple[str, ...]
    # The user's own text: negative and positive class, and rows and columns if they have names.
    class_names: tuple[str, str]
    row_names: tuple[str, ...] | None
    columns: tuple[str, ...] | None

    def name(self, row: int) -> str:
        return self.row_names[row] if self.row_names else str(row + 1)

    def in_space(self, space: FeatureSpace) -> "Problem":
        check_size(len(self.points), len(space.names))
        values = self.points if space.kind == "linear" else tuple(map(space.values, self.points))
        return replace(self, space=space, features=values)

    def without(self, row: int) -> "Problem":
        def rest(values: Any) -> Any:
            return values and values[:row] + values[row + 1 :]

        return replace(
            self,
            points=rest(self.points),
            y=rest(self.y),
            features=rest(self.features),
            row_names=rest(self.row_names),
        )


def make_problem(
    X: Any,
    y: Any,
    C: Any = None,
    *,
    kernel: str = "linear",
    degree: Any = 2,
    gamma: Any = 1,
    coef0: Any = 1,
    feature_map: str | Callable[[Vector], Any] | None = None,
    fit_intercept: bool = True,
    positive: Any = None,
    names: Sequence[Any] | None = None,
    columns: Sequence[Any] | None = None,
) -> Problem:
    """Check and convert the arguments of `solve_exact`, which describes them."""
    points = to_points(X, "X")
    labels = [row[0] if isinstance(row, list) and len(row) == 1 else row for row in entries(y)]
    if len(labels) != len(points):
        raise InputError(f"X has {len(points):,} rows, but y has {len(labels):,} labels")
    signs, class_names = signs_of(labels, positive)
    if hasattr(X, "columns"):
        columns = _own_names(X.columns) if columns is None else columns
        names = _own_names(getattr(X, "index", ())) if names is None else names
    row_names = _texts(names, len(points), "names", "rows")
    column_names = _texts(columns, len(points[0]), "columns", "columns")
    variables = choose_variables(len(points[0]), column_names)

    if kernel not in ("linear", "poly", "polynomial"):
        raise InputError(
            f"kernel is {quoted(kernel)}, but only 'linear' and 'poly' have exact answers. "
            "Use `widemargin fit` or SVC for the others."
        )
    if kernel != "linear" and feature_map is not None:
        raise InputError("give a polynomial kernel or a feature map, not both")
    space = flat = features.linear_space(variables)
    if kernel != "linear":
        space = features.polynomial_space(variables, degree, gamma, coef0)
    elif isinstance(feature_map, str):
        space = features.typed_space(feature_map, typed_names(variables, column_names), variables)
    elif callable(feature_map):
        space = features.function_space(feature_map, points[0])
    elif feature_map is not None:
        raise InputError('feature_map must be text such as "x, x^2", or a function of one row')
    return Problem(
        points, signs, _cost(C), bool(fit_intercept), flat, points,
        variables, class_names, row_names, column_names,
    ).in_space(space)  # fmt: skip


def to_points(X: Any, place: str, limit_rank: bool = True) -> tuple[Vector, ...]:
    """Rows of numbers from sequences, an array or a data frame. A flat list is one column."""
    if len(shape := getattr(X, "shape", ())) == 2 and limit_rank:
        check_size(*shape)
    if hasattr(X, "columns"):
        # Column by column, so that each keeps its own type.
        series = X.get_columns() if hasattr(X, "get_columns") else [c for _, c in X.items()]
        X = list(zip(*map(entries, series), strict=True))
    rows = entries(X.toarray() if hasattr(X, "toarray") else X)
    if not rows or not (width := len(entries(rows[0]))):
        raise InputError(f"{place} is empty")
    if limit_rank:
        check_size(len(rows), width)
    # Measured data repeats its values, and reading one costs far more than looking it up.
    known: dict[Any, Fraction] = {}

    def read(value: Any, i: int, j: int) -> Fraction:
        if type(value) not in (float, str):
            return to_fraction(value, f"{place}[{i}, {j}]")
        if value not in known:
            known[value] = to_fraction(value, f"{place}[{i}, {j}]")
        return known[value]

    points = []
    for i, row in enumerate(map(entries, rows)):
        if len(row) != width:
            raise InputError(f"{place}[{i}] has {len(row)} values, but {place}[0] has {width}")
        points.append(tuple([read(value, i, j) for j, value in enumerate(row)]))
    return tuple(points)


def check_size(rows: int, columns: int) -> None:
    size = f"there are {rows:,} rows × {columns:,} features"
    if rows * columns > MAX_VALUES:
        raise too_large(f"{size}, and the limit is {MAX_VALUES:,} values")
    if min(rows, columns) > MAX_RANK:
        raise too_large(f"{size}, and only one of the two may be over {MAX_RANK}")
    if columns > MAX_FEATURES:
        raise too_large(f"{size}, and the limit is {MAX_FEATURES:,} features")


def _cost(C: Any) -> Fraction | None:
    if C is None or C in (math.inf, "inf", "∞"):
        return None
    if (cost := to_fraction(C, "C")) <= 0:
        raise InputError(f"C is {cost}, but must be above 0. Leave it out for a hard margin.")
    return cost


def _own_names(labels: Any) -> list[str] | None:
    """A data frame's labels, unless they are only positions."""
    found = list(labels)
    return found if found and all(isinstance(label, str) for label in found) else None


def _texts(values: Any, count: int, place: str, what: str) -> tuple[str, ...] | None:
    if values is None:
        return None
    if len(texts := tuple(map(str, values))) != count:
        raise InputError(f"{place} has {len(texts):,} entries, but X has {count:,} {what}")
    return texts
