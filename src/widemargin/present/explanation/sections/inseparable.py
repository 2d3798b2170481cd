"""The proof that nothing separates the classes, and the two ways on."""

from collections.abc import Iterator, Sequence
from fractions import Fraction

from widemargin.exact import lifting, notation
from widemargin.exact.numbers import Vector
from widemargin.exact.solution import ExactSolution, Overlap
from widemargin.present.explanation.formats.document import (
    Block,
    Figure,
    Formulas,
    Heading,
    Table,
    line,
    math,
    say,
)
from widemargin.present.explanation.sections import answer, wording


def proof(overlap: Overlap) -> Iterator[Block]:
    problem, space = overlap.problem, overlap.problem.space
    shape = "line" if len(problem.variables) == 2 else "boundary"
    shape = shape if space.kind == "linear" else "plane in the new features"
    point = space.written(overlap.point)

    def mean(rows: Sequence[int]) -> str:
        def term(i: int) -> tuple[Fraction, str]:
            sign = 1 if problem.fit_intercept else problem.y[i]
            return sign * overlap.weights[i], f"𝐱{notation.subscript(i + 1)}"

        terms = [
            (c, name if space.kind == "linear" else f"φ({name})") for c, name in map(term, rows)
        ]
        return f"{notation.combination(terms)} = {point}"

    if problem.fit_intercept:
        yield say(
            "The classes are not separable: no {} has them on opposite sides. The point ${}$ is in "
            "the convex hull of both, as these weighted means show.",
            shape, point,
        )  # fmt: skip
        yield Formulas(
            [
                (mean([i for i in overlap.weights if problem.y[i] == y]), line("class {}", name))
                for y, name in zip((-1, 1), problem.class_names, strict=True)
            ]
        )
        ending = "would put this point on both of its sides at once."
    else:
        yield say(
            "The classes are not separable: no {} through the origin has them on opposite sides. "
            "The origin is a weighted mean of the rows, each multiplied by its sign.",
            shape,
        )
        yield Formulas([(mean(list(overlap.weights)), ())])
        ending = "would make the same mean of the signed margins positive, but that mean is zero."
    rows = [
        [
            *wording.row_cells(problem, i),
            math(wording.input_symbol(problem, notation.subscript(i + 1))),
            math(weight),
        ]
        for i, weight in overlap.weights.items()
    ]
    yield Table([*wording.ROW_TITLES, line("Symbol"), line("Weight")], rows, "llrlr")
    yield say("A separating boundary " + ending)


def ways_on(overlap: Overlap, queries: Sequence[Vector]) -> Iterator[Block]:
    problem = overlap.problem

    def outcome(solution: ExactSolution) -> Iterator[Block]:
        yield from answer.facts(solution)
        if queries:
            yield from answer.decisions(solution, queries)

    yield Heading("One way on: a soft margin")
    yield say(
        "Let rows break the margin, at a cost of $C$ for each unit of slack. Here is the answer "
        "for $C = 1$. For its table and working, give --C 1, or C=1 in Python."
    )
    soft = lifting.with_soft_margin(problem)
    yield from outcome(soft)
    yield Figure(soft, "data", "The soft margin with C = 1.")

    yield Heading("Another way on: a new space")
    if shared := lifting.shared_point(problem):
        yield say(
            "No transformation can help here, because {} are the same point in different classes.",
            wording.rows_phrase(problem, shared),
        )
        return
    lifted, degree = lifting.with_least_degree(problem)
    if lifted is None:
        tried = f"The kernels up to degree {degree} do not. " * (degree > 1)
        yield say(
            "Map the points to new features, in which a plane may separate them. {}Try a "
            "polynomial kernel with --kernel poly --degree {}, or your own features with --map.",
            tried,
            degree + 1,
        )
        return
    yield say(
        "Map the points to new features, in which a plane separates them. Degree {} is enough. For "
        "its table and working, give --kernel poly --degree {}, or choose features with --map.",
        degree, degree,
    )  # fmt: skip
    yield from answer.features(lifted)
    yield from outcome(lifted)
    yield from answer.figures(lifted)
