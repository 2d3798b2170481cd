"""What is not unique, and what each support vector is worth."""

from collections.abc import Iterator

from widemargin.exact import notation
from widemargin.exact.family import Family
from widemargin.exact.removal import Removal, leave_one_out_error
from widemargin.exact.solution import ExactSolution
from widemargin.present.explanation.formats.document import (
    Block,
    Heading,
    Line,
    Table,
    display,
    line,
    math,
    say,
)
from widemargin.present.explanation.sections import wording


def uniqueness(solution: ExactSolution, family: Family | None) -> Iterator[Block]:
    problem, (low, high) = solution.problem, solution.b_interval
    noun = wording.margin_noun(problem)
    yield Heading("What is unique")
    if low < high:
        yield say(
            "Both $𝐰$ and $α$ are unique, but $b$ is not: no row is held on a {}, so every $b$ in "
            "$[{}, {}]$ is optimal. Other solvers may return any of them. This answer takes the "
            "midpoint.",
            noun, low, high,
        )  # fmt: skip
    elif family is None:
        yield say("Each of $𝐰$" + ", $b$" * problem.fit_intercept + " and $α$ is unique.")
    else:
        yield from _family(solution, family)
    if idle := [i for i in solution.on_margin if not solution.alpha[i]]:
        yield say(
            "On a {} but with $α = 0$: {}. Such a row is listed as a support vector, but adds "
            "nothing to $𝐰$, and other solvers may leave it out.",
            noun,
            wording.rows_phrase(problem, idle),
        )


def without_each(solution: ExactSolution, removals: list[Removal] | None) -> Iterator[Block]:
    yield Heading("Without each support vector")
    if removals is None:
        yield say("This needs a new solution for each one, so it is only given for small problems.")
        return
    titles = list(map(line, ["Without", "Boundary", "Margin", "The row left out is"]))
    shown = [r for r in removals if r.row in solution.support or not _unchanged(solution, r)]
    yield Table(titles, [_removal(solution, removal) for removal in shown], "llrl")
    others = "Removing any other row changes nothing. " * (len(shown) < len(solution.alpha))
    yield say(others + "The leave-one-out error is {}.", leave_one_out_error(solution, removals))


def _family(solution: ExactSolution, family: Family) -> Iterator[Block]:
    opening = "Both $𝐰$ and $b$ are unique, but $α$ is not. The table gives the one of least norm. "
    rows = wording.rows_phrase(solution.problem, family.rows)
    if not family.slopes:
        yield say(
            opening + "The $α$ of {} vary, in a family of dimension {}.", rows, family.dimension
        )
        return
    names = ["t"]
    if family.interval:
        yield say(opening + "For {}, any $t$ in $[{}, {}]$ will do:", rows, *family.interval)
    else:
        names = [f"t{notation.subscript(k + 1)}" for k in range(family.dimension)]
        bounds = "α ≥ 0" if solution.problem.C is None else "0 ≤ α ≤ C"
        yield say(
            opening + "For {}, any ${}$ that keep ${}$ will do:", rows, ", ".join(names), bounds
        )
    yield display(
        *(
            f"{wording.alpha_name(row)} = "
            + notation.combination([(constant, ""), *zip(slopes, names, strict=True)])
            for row, constant, slopes in zip(
                family.rows, family.constants, family.slopes, strict=True
            )
        )
    )


def _unchanged(solution: ExactSolution, removal: Removal) -> bool:
    refit = removal.solution
    return refit is not None and (refit.w, refit.b) == (solution.w, solution.b)


def _removal(solution: ExactSolution, removal: Removal) -> list[Line]:
    refit = removal.solution
    if refit is None:
        boundary, margin = line("none: one class is left"), line("none")
    elif not refit.has_boundary:
        boundary, margin = line("none: $𝐰 = 0$"), line("none")
    else:
        boundary = line("unchanged") if _unchanged(solution, removal) else math(_boundary(refit))
        margin = math(notation.length(1 / refit.norm_squared))
    outcome = line("still classified right" if removal.still_right else "misclassified")
    return [line("{}", solution.problem.name(removal.row)), boundary, margin, outcome]


def _boundary(solution: ExactSolution) -> str:
    return notation.boundary(solution.w, solution.b, solution.problem.space.names)
