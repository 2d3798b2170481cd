"""The two or three rows that fix a hard margin in the plane, for working it out by hand."""

from bisect import bisect
from dataclasses import dataclass
from fractions import Fraction

from widemargin.exact.numbers import Vector
from widemargin.exact.solution import ExactSolution


@dataclass(frozen=True)
class Anchor:
    """A point on a margin line. Without an intercept it may be a row's mirror image."""

    row: int
    point: Vector
    y: int
    mirrored: bool = False


def has_school_route(solution: ExactSolution) -> bool:
    problem = solution.problem
    return problem.C is None and problem.space.kind == "linear" and len(solution.w) == 2


def anchors(solution: ExactSolution) -> list[Anchor]:
    """A positive and a negative point that face each other across the boundary, if there are any.

    Otherwise two points of one class, then one of the other that faces the gap between them.
    Either way, these points alone have the same optimum as the whole problem.
    """
    problem, (a, b) = solution.problem, solution.w
    found = [Anchor(i, problem.points[i], problem.y[i]) for i in solution.on_margin]
    if not problem.fit_intercept:
        # A boundary through the origin separates the mirror images too, with the classes swapped.
        found += [Anchor(p.row, (-p.point[0], -p.point[1]), -p.y, True) for p in found]
    along: dict[int, dict[Fraction, Anchor]] = {1: {}, -1: {}}
    for anchor in found:
        along[anchor.y].setdefault(a * anchor.point[1] - b * anchor.point[0], anchor)
    for place, anchor in along[1].items():
        if place in along[-1]:
            return [anchor, along[-1][place]]
    for y in (1, -1):
        places = sorted(along[y])
        for place, anchor in along[-y].items():
            if 0 < (k := bisect(places, place)) < len(places):
                pair = sorted((along[y][p] for p in places[k - 1 : k + 1]), key=lambda p: p.row)
                return [*pair, anchor]
    raise AssertionError("the two classes' stretches of margin line always overlap")
