"""The space in which the boundary is flat.

Feature k of a point is √weightₖ × valueₖ(point). Keeping the weight apart keeps everything
rational: K(x, z) = Σ weightₖ valueₖ(x) valueₖ(z), and the decision function is Σ wₖ valueₖ(x) + b
with |w|² = Σ wₖ² / weightₖ.
"""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import combinations_with_replacement
from typing import Any, Literal

from widemargin.core.errors import InputError
from widemargin.exact import notation
from widemargin.exact.expression import parse_expressions
from widemargin.exact.numbers import Vector, dot, to_fraction, to_vector

MAX_DEGREE = 20
MAX_FEATURES = 2000


@dataclass(frozen=True)
class PolynomialKernel:
    degree: int
    gamma: Fraction
    coef0: Fraction

    def __call__(self, x: Vector, z: Vector) -> Fraction:
        return (self.gamma * dot(x, z) + self.coef0) ** self.degree

    @property
    def formula(self) -> str:
        inner = notation.combination([(self.gamma, "𝐱·𝐳"), (self.coef0, "")])
        return f"({inner}){notation.superscript(self.degree)}"


@dataclass(frozen=True)
class FeatureSpace:
    kind: Literal["linear", "poly", "map"]
    names: tuple[str, ...]
    weights: Vector
    # Exact for fractions. Figures also call it with floats.
    values: Callable[[Sequence[Any]], tuple[Any, ...]] = tuple
    kernel: PolynomialKernel | None = None

    def inner_product(self, u: Vector, v: Vector) -> Fraction:
        return dot(self.weights, [a * b for a, b in zip(u, v, strict=True)])

    def norm_squared(self, w: Vector) -> Fraction:
        return dot(w, [a / weight for a, weight in zip(w, self.weights, strict=True)])

    def scaled_name(self, k: int) -> str:
        """Feature k with its root, such as √2·xy."""
        return notation.combination([notation.times_root(1, self.weights[k], self.names[k])])

    def written(self, values: Vector) -> str:
        """A point of this space, from its values."""
        if set(self.weights) == {1}:
            return notation.point(values)
        return notation.rooted_vector(values, self.weights)

    def written_normal(self, w: Vector) -> str:
        """The vector w of this space, from the decision function's coefficients."""
        return notation.rooted_vector(w, [1 / weight for weight in self.weights])


def linear_space(variables: Sequence[str]) -> FeatureSpace:
    return FeatureSpace("linear", tuple(variables), (Fraction(1),) * len(variables))


def polynomial_space(variables: Sequence[str], degree: Any, gamma: Any, coef0: Any) -> FeatureSpace:
    """The monomials of (gamma x·z + coef0)^degree, weighted by the multinomial theorem."""
    order = to_fraction(degree, "degree")
    if order.denominator != 1 or not 1 <= order <= MAX_DEGREE:
        raise InputError(f"degree is {order}, but must be a whole number from 1 to {MAX_DEGREE}")
    kernel = PolynomialKernel(int(order), to_fraction(gamma, "gamma"), to_fraction(coef0, "coef0"))
    if kernel.gamma <= 0:
        raise InputError(f"gamma is {kernel.gamma}, but must be above 0")
    if kernel.coef0 < 0:
        raise InputError(
            f"coef0 is {kernel.coef0}, but must be at least 0 for the kernel to be an inner product"
        )
    totals = range(kernel.degree, -1, -1) if kernel.coef0 else [kernel.degree]
    count = sum(math.comb(len(variables) + total - 1, total) for total in totals)
    if count > MAX_FEATURES:
        raise too_large(f"this kernel has {count:,} features, and the limit is {MAX_FEATURES:,}")
    monomials = [
        Counter(columns)
        for total in totals
        for columns in combinations_with_replacement(range(len(variables)), total)
    ]

    def name(powers: Counter[int]) -> str:
        return "".join(variables[j] + notation.superscript(p) * (p > 1) for j, p in powers.items())

    def weight(powers: Counter[int]) -> Fraction:
        rest = kernel.degree - powers.total()
        ways = math.factorial(kernel.degree) // math.prod(
            map(math.factorial, [rest, *powers.values()])
        )
        return ways * kernel.gamma ** powers.total() * kernel.coef0**rest

    def values(x: Sequence[Any]) -> tuple[Any, ...]:
        one = x[0] ** 0
        return tuple(math.prod((x[j] ** p for j, p in m.items()), start=one) for m in monomials)

    names, weights = tuple(map(name, monomials)), tuple(map(weight, monomials))
    return FeatureSpace("poly", names, weights, values, kernel)


def typed_space(text: str, names: Mapping[str, int], variables: Sequence[str]) -> FeatureSpace:
    """A map such as "x, x^2" or "(x^2, sqrt(2)xy, y^2)"."""
    features = parse_expressions(_unwrapped(text), ",", names, variables, "the map")

    def values(x: Sequence[Any]) -> tuple[Any, ...]:
        try:
            return tuple(feature.value(x) for feature in features)
        except ZeroDivisionError:
            where = notation.point([Fraction(v) for v in x])
            raise InputError(f"the map divides by zero at the point {where}") from None

    formulas = tuple(feature.formula for feature in features)
    return FeatureSpace("map", formulas, tuple(f.radicand for f in features), values)


def function_space(function: Callable[[Vector], Any], first: Vector) -> FeatureSpace:
    """A Python function from a tuple of fractions to a sequence of numbers."""
    count = len(to_vector(function(first), "feature_map(x)"))
    if not count:
        raise InputError("feature_map returned no features")

    def values(x: Sequence[Any]) -> Vector:
        found = to_vector(function(tuple(map(Fraction, x))), "feature_map(x)")
        if len(found) != count:
            raise InputError(f"feature_map returned {count} features once, but then {len(found)}")
        return found

    names = tuple(f"φ{notation.subscript(k + 1)}" for k in range(count))
    return FeatureSpace("map", names, (Fraction(1),) * count, values)


class TooLargeError(InputError):
    """The problem is past a stated limit of exact arithmetic."""


def too_large(cause: str) -> TooLargeError:
    return TooLargeError(
        f"too large to solve exactly: {cause}. "
        "Use `widemargin fit`, or SVC().fit in Python, which work in floating point."
    )


def _unwrapped(text: str) -> str:
    """Drop brackets around the whole list, which are told by their holding a comma."""
    text = text.strip()
    before_comma = text.partition(",")[0]
    opened = sum(map(before_comma.count, "([")) > sum(map(before_comma.count, ")]"))
    return text[1:-1] if opened and text[0] + text[-1] in ("()", "[]") else text
