"""Phrases and choices that several sections share."""

from collections.abc import Iterator, Sequence
from fractions import Fraction

from widemargin.exact import notation
from widemargin.exact.problem import Problem
from widemargin.present.explanation.formats.document import Block, Line, line, say

MAX_TABLE_ROWS = 30
MAX_LISTED_ROWS = 8
MAX_POINT_LENGTH = 40


def rows_phrase(problem: Problem, rows: Sequence[int]) -> str:
    """ "row A", "rows A and B", or "rows A, B, … and 12 more"."""
    names = [problem.name(i) for i in rows[:MAX_LISTED_ROWS]]
    if len(rows) > MAX_LISTED_ROWS:
        names.append(f"{len(rows) - MAX_LISTED_ROWS:,} more")
    if len(names) == 1:
        return f"row {names[0]}"
    return f"rows {', '.join(names[:-1])} and {names[-1]}"


def row_cells(problem: Problem, row: int) -> list[Line]:
    """The cells that open a row of any table: its name, point and sign."""
    point = notation.point(problem.points[row])
    if len(point) > MAX_POINT_LENGTH and len(problem.variables) > 3:
        point = notation.bracketed([*map(notation.coordinate, problem.points[row][:2]), "…"])
    return [line("{}", problem.name(row)), line("${}$", point), line("${}$", sign(problem.y[row]))]


ROW_TITLES = [line("Row"), line("Point"), line("$yᵢ$")]


def sign(y: int) -> str:
    return "+1" if y > 0 else "−1"


def alpha_name(row: int) -> str:
    return f"α{notation.subscript(row + 1)}"


def input_symbol(problem: Problem, index: str = "") -> str:
    """What w multiplies: the point itself, or its features."""
    return f"𝐱{index}" if problem.space.kind == "linear" else f"φ(𝐱{index})"


def decision_symbol(problem: Problem, index: str = "") -> str:
    return f"𝐰·{input_symbol(problem, index)}" + " + b" * problem.fit_intercept


def margin_noun(problem: Problem) -> str:
    if problem.space.kind != "linear":
        return "margin curve" if len(problem.variables) == 2 else "margin edge"
    return "margin line" if len(problem.variables) <= 2 else "margin plane"


def rows_to_show(groups: Sequence[Sequence[int]], everything: bool) -> list[int]:
    """All rows if they are few. Otherwise the head of each group, and more of the first."""
    if not everything and sum(map(len, groups)) > MAX_TABLE_ROWS:
        groups = [groups[0][: 2 * MAX_LISTED_ROWS], *(g[:MAX_LISTED_ROWS] for g in groups[1:])]
    return sorted(i for group in groups for i in group)


def rough(value: Fraction) -> int:
    """A sort key that is far cheaper to compare than a long fraction."""
    return (value.numerator << 64) // value.denominator


def setting(problem: Problem) -> Iterator[Block]:
    """Which problem was solved, in the user's own names."""
    kind = "Hard margin" if problem.C is None else "Soft margin with $C = {}$"
    cost = [] if problem.C is None else [notation.coordinate(problem.C)]
    template = kind + ", no intercept" * (not problem.fit_intercept)
    template += ", {} rows. Class {} has $yᵢ = +1$, and class {} has $yᵢ = −1$."
    values: list[str | int] = [*cost, len(problem.y), *reversed(problem.class_names)]
    pairs = list(zip(problem.variables, problem.columns or (), strict=False))
    if any(notation.to_ascii(variable) != name for variable, name in pairs):
        pairs = pairs[: notation.MAX_TERMS]
        template += " The columns are " + ", ".join(["${}$ ({})"] * len(pairs))
        template += "." if len(pairs) == len(problem.variables) else " and so on."
        values += [text for pair in pairs for text in pair]
    yield say(template, *values)
