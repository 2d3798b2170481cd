"""The working for a hard margin in the plane, with only the distance from a point to a line."""

from collections.abc import Iterator
from fractions import Fraction

from widemargin.exact import notation
from widemargin.exact.notation import combination, number
from widemargin.exact.problem import Problem
from widemargin.exact.school import Anchor, anchors
from widemargin.exact.solution import ExactSolution
from widemargin.present.explanation.formats.document import (
    Block,
    Formulas,
    Heading,
    display,
    line,
    say,
)


def school_route(solution: ExactSolution) -> Iterator[Block]:
    problem, points = solution.problem, anchors(solution)
    x, y = problem.variables
    yield Heading("The working, by school geometry")
    yield Heading("1. Substitute the support vectors", 2)
    yield say(
        "Write the boundary as ${} = 0$, and the margin lines as ${} = ±d$. In this section $b$ is "
        "a coefficient, and $c$ is the intercept.",
        *[f"a{x} + b{y} + c"] * 2,
    )
    if not problem.fit_intercept:
        yield say(
            "The boundary passes through the origin, so $c = 0$. If a row is on one margin line, "
            "its mirror image in the origin is then on the other."
        )
    yield say("These points fix the margin lines:")
    yield Formulas(
        [
            (
                f"{combination([*zip(p.point, 'ab', strict=True), (1, 'c')])} = {'−' * (p.y < 0)}d",
                line("{}, ${}$", _name(problem, p), notation.point(p.point)),
            )
            for p in points
        ]
    )
    yield from (_by_slope if len(points) == 2 else _outright)(problem, *points)
    yield from _conclusion(solution)


def _by_slope(problem: Problem, high: Anchor, low: Anchor) -> Iterator[Block]:
    (x, y), (dx, dy) = problem.variables, _difference(high, low)
    middle = [(p + q) / 2 for p, q in zip(high.point, low.point, strict=True)]
    yield say(
        "Adding the two equations and halving gives ${} = 0$, so the boundary passes through the "
        "midpoint ${}$. Only its slope is left to choose.",
        combination([*zip(middle, "ab", strict=True), (1, "c")]),
        notation.point(middle),
    )
    yield Heading("2. Write the distance as a function of the slope", 2)
    run = combination([(1, x), (-middle[0], "")])
    yield say(
        "With slope $m$, the boundary is ${} = m{}$. Its distance from either point is:",
        combination([(1, y), (-middle[1], "")]),
        notation.factor(run),
    )
    across, along = combination([(dx, "m"), (-dy, "")]), combination([(dy, "m"), (dx, "")])
    half = combination([(dx / 2, "m"), (-dy / 2, "")])
    yield display(f"D(m) = |{across}|/⟮2√⟮m² + 1⟯⟯" if dx and dy else f"D(m) = |{half}|/√⟮m² + 1⟯")
    yield Heading("3. Maximise it", 2)
    yield say("The square is easier to differentiate:")
    if dx and dy:
        yield display(f"(D²)′ = ⟮({across})({along})⟯/⟮2(m² + 1)²⟯")
    else:
        yield display(f"(D²)′ = ⟮{combination([((dx**2 - dy**2) / 2, 'm')])}⟯/⟮(m² + 1)²⟯")
    vertical = notation.length(dx**2 / 4)
    if dy == 0:
        yield say(
            "This is zero only at $m = 0$, where $D = 0$. The distance grows as the line gets "
            "steeper, towards ${}$, which no slope reaches. So the best boundary is the vertical "
            "line ${} = {}$.",
            vertical, x, middle[0],
        )  # fmt: skip
    elif dx == 0:
        yield say(
            "This is zero only at $m = 0$, where the denominator of $D$ is least. So the best "
            "boundary is the horizontal line ${} = {}$, with $D = {}$.",
            y, middle[1], notation.length(dy**2 / 4),
        )  # fmt: skip
    else:
        yield say(
            "This is zero at $m = {}$, the line through both points, where $D = 0$. It is also "
            "zero at $m = {}$, the maximum, where $D = {}$. The vertical line has no slope, so "
            "check it too: it gives only ${}$.",
            dy / dx, -dx / dy, notation.length((dx**2 + dy**2) / 4), vertical,
        )  # fmt: skip
    yield Heading("4. Read off the line", 2)


def _outright(problem: Problem, first: Anchor, second: Anchor, other: Anchor) -> Iterator[Block]:
    dx, dy = _difference(second, first)
    yield Heading("2. Three support vectors fix the line outright", 2)
    direction = (
        "is vertical" if dx == 0 else "is horizontal" if dy == 0 else "has the slope $m = {}$"
    )
    yield say(
        "Two of them share a margin line, so there is no slope to choose. Subtracting their "
        f"equations gives ${{}} = 0$, so the boundary {direction}. Adding the first and the third "
        "puts it halfway between them:",
        combination([(dx, "a"), (dy, "b")]),
        dy / (dx or 1),
    )
    sums = [p + q for p, q in zip(first.point, other.point, strict=True)]
    yield display(combination([*zip(sums, "ab", strict=True), (2, "c")]) + " = 0")
    yield say(
        "The third point faces the gap between the other two, so turning the line either way "
        "brings it nearer to one of them."
    )
    yield Heading("3. Read off the line", 2)


def _conclusion(solution: ExactSolution) -> Iterator[Block]:
    scale = notation.whole_scale([*solution.w, solution.b, Fraction(1)])
    a, b, c = (scale * value for value in (*solution.w, solution.b))
    yield say(
        "Any multiple of an equation is the same line, so take $a = {}$, $b = {}$, $c = {}$ and "
        "$d = {}$. The boundary is ${}$, the margin lines are ${}$, and the margin is:",
        a, b, c, scale, solution.equation(), solution.equation("±1"),
    )  # fmt: skip
    margin = notation.length(1 / solution.norm_squared)
    substituted = f"{_over_root(scale, a * a + b * b)} = " * (a * a + b * b != 1)
    yield display(f"d/√⟮a² + b²⟯ = {substituted}{margin}")
    if len(solution.alpha) > 2:
        yield say("The table shows that no other row is nearer, so this is the answer.")


def _over_root(top: Fraction, square: Fraction) -> str:
    below = number(square)
    return f"{number(top)}/√{below if below.isdigit() else f'⟮{below}⟯'}"


def _difference(p: Anchor, q: Anchor) -> tuple[Fraction, Fraction]:
    return p.point[0] - q.point[0], p.point[1] - q.point[1]


def _name(problem: Problem, anchor: Anchor) -> str:
    return "the mirror image of " * anchor.mirrored + f"row {problem.name(anchor.row)}"
