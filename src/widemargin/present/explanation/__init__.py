"""`explain`: an exact answer with its reasoning, in any format."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from widemargin.core.docstrings import borrowing
from widemargin.core.errors import InputError
from widemargin.exact.audit import Audit, checked_line, judge
from widemargin.exact.family import Family, alpha_family
from widemargin.exact.numbers import Vector, entries, is_number, to_vector
from widemargin.exact.problem import Problem, make_problem
from widemargin.exact.removal import Removal, leave_one_out_error, removals
from widemargin.exact.school import has_school_route
from widemargin.exact.solution import ExactSolution, Overlap
from widemargin.exact.solve import solve, solve_exact
from widemargin.exact.typed import of_width, parse_labelled_points, parse_line, parse_points
from widemargin.present.explanation import record
from widemargin.present.explanation.formats.document import Block, Figure, Heading, Subject
from widemargin.present.explanation.formats.latex import write_latex
from widemargin.present.explanation.formats.markdown import write_markdown
from widemargin.present.explanation.formats.text import WIDTH, write_text
from widemargin.present.explanation.sections import answer, freedom, inseparable, wording
from widemargin.present.explanation.sections.lagrangian import lagrangian_route
from widemargin.present.explanation.sections.school import school_route
from widemargin.present.explanation.sections.verdict import verdict


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """An exact answer with its reasoning. `explain` returns it.

    Print it, show it in Jupyter, or call a method for another format.

    Attributes
    ----------
    result : ExactSolution or Overlap
        The optimum, or the proof that nothing separates the classes.
    audit : Audit or None
        The verdict on `line`, if one was given.
    queries : list of tuples of Fraction
        The points of `at`.
    steps : bool
        Whether the working is shown.
    all_rows : bool
        Whether long tables are shown whole.
    """

    result: ExactSolution | Overlap
    audit: Audit | None = None
    queries: Sequence[Vector] = ()
    steps: bool = False
    all_rows: bool = False

    @property
    def solution(self) -> ExactSolution | None:
        """None if a hard margin was asked for and the classes are not separable."""
        return self.result if isinstance(self.result, ExactSolution) else None

    @property
    def subject(self) -> Subject:
        """What a figure of this explanation shows."""
        return self.audit or self.result

    @cached_property
    def separable(self) -> bool:
        """Whether a hard margin exists, whatever C was."""
        if self.solution is None:
            return False
        if all(self.solution.signed_margins[i] > 0 for i in self.solution.support):
            return True
        return isinstance(solve(replace(self.result.problem, C=None)), ExactSolution)

    def text(self, width: int = WIDTH) -> str:
        """Plain text, with paragraphs wrapped at `width` characters."""
        return write_text(self._blocks(self.steps), width)

    def markdown(self) -> str:
        """Markdown, with formulas between dollar signs."""
        return write_markdown(self._blocks(self.steps))

    def latex(self) -> str:
        """A whole LaTeX file."""
        return write_latex(self._blocks(self.steps))

    def html(self) -> str:
        """One self-contained page, which always has the working."""
        from widemargin.present.explanation.formats.page import write_html

        return write_html(self._blocks(steps=True))

    def json(self) -> str:
        """`to_dict` as JSON."""
        lines = (f"  {json.dumps(k)}: {json.dumps(v)}" for k, v in self.to_dict().items())
        return "{\n" + ",\n".join(lines) + "\n}\n"

    def to_dict(self) -> dict[str, Any]:
        """The answer as plain data.

        Fractions are strings such as "3/5", and rows count from 0. Every row is included, and no
        fraction is shortened.
        """
        solution = self.solution
        found = {"separable": self.separable, **record.of_solution(solution)}
        found |= record.of_problem(self.result.problem)
        if isinstance(self.result, Overlap):
            found["overlap"] = record.of_overlap(self.result)
        if self.audit:
            found["audit"] = record.of_audit(self.audit)
        if solution:
            found["alpha_family"] = self._family and vars(self._family)
            if self._removals is not None:
                found["removals"] = list(map(record.of_removal, self._removals))
                found["leave_one_out_error"] = leave_one_out_error(solution, self._removals)
            if self.queries:
                found["queries"] = record.of_queries(solution, self.queries)
        return record.plain(found)

    def __repr__(self) -> str:
        return self.text().rstrip("\n")

    def _repr_html_(self) -> str:
        from widemargin.present.explanation.formats.page import write_html

        return write_html(self._blocks(self.steps), whole_page=False)

    @cached_property
    def _family(self) -> Family | None:
        return alpha_family(self.solution) if self.solution else None

    @cached_property
    def _removals(self) -> list[Removal] | None:
        return removals(self.solution) if self.solution else None

    def _blocks(self, steps: bool) -> Iterator[Block]:
        result = self.result
        judged = verdict(self.audit, self.all_rows) if self.audit else ()
        yield Heading("The answer")
        yield from wording.setting(result.problem)
        if isinstance(result, Overlap):
            yield from inseparable.proof(result)
            yield Figure(self.subject, "auto", "The point that shows the classes to overlap.")
            yield from judged
            yield from inseparable.ways_on(result, self.queries)
            return
        yield from answer.features(result)
        yield from answer.facts(result)
        yield from answer.figures(result, self.audit)
        yield from answer.table(result, self.all_rows)
        yield from judged
        if self.queries:
            yield Heading("New points")
            yield from answer.decisions(result, self.queries)
        yield from freedom.uniqueness(result, self._family)
        yield from freedom.without_each(result, self._removals)
        if steps:
            yield from lagrangian_route(result)
            if has_school_route(result):
                yield from school_route(result)


@borrowing(solve_exact)
def explain(
    X: Any,
    y: Any = None,
    C: Any = None,
    *,
    steps: bool = False,
    line: str | tuple[Any, Any] | None = None,
    at: Any = None,
    all_rows: bool = False,
    **options: Any,
) -> Explanation:
    """Solve a two-class SVM exactly, and give the reasoning.

    Data that cannot be separated is no error here: the explanation proves it.

    Parameters
    ----------
    X : rows, str, ExactSolution or Audit
        Rows as for `solve_exact`, typed points such as "+(2,0), -(-1,1)", or a result of
        `solve_exact` or `audit`.
    y : list or array of shape (n_rows,), optional
        Two distinct labels, if X is rows.
    C
        As for `solve_exact`.
    steps : bool, default False
        Add the working.
    line : str or (w, b), optional
        A boundary to judge, such as "x = 0.5".
    at : rows, one point or str, optional
        Points to classify, such as "(1,2), (3,4)".
    all_rows : bool, default False
        Do not cut long tables.
    **options
        Those of `solve_exact`, and `names` and `columns` to name the rows and the columns.

    Returns
    -------
    Explanation
        It prints as text, and has a method for each other format.

    Examples
    --------
    >>> from widemargin import explain
    >>> answer = explain("+(2,0), -(-1,1)", line="x = 0.5")
    >>> answer.to_dict()["boundary"], answer.audit.optimal
    ('3x - y - 1 = 0', False)
    """
    audit = X if isinstance(X, Audit) else None
    if isinstance(X, ExactSolution | Audit):
        if y is not None or C is not None or options:
            raise InputError("this problem is already solved; to change it, give its X and y")
        result = X.best if isinstance(X, Audit) else X
        problem = result.problem
    else:
        result, problem = None, _problem(X, y, C, options)
    # Read everything that was typed before the solve, so that a slip is reported at once.
    proposed = None if line is None else _boundary(line, problem)
    queries = () if at is None else _queries(at, len(problem.variables))
    result = result or solve(problem)
    return Explanation(
        result, judge(result, *proposed) if proposed else audit, queries, steps, all_rows
    )


def _problem(X: Any, y: Any, C: Any, options: dict[str, Any]) -> Problem:
    if isinstance(X, str) and y is None:
        typed = parse_labelled_points(X)
        X, y, options = typed.points, typed.labels, {"names": typed.names, **options}
    if y is None:
        raise InputError("y is missing: give the class of each row of X")
    return make_problem(X, y, C, **options)


def _boundary(line: Any, problem: Problem) -> tuple[Vector, Any]:
    if isinstance(line, str):
        return checked_line(problem, *parse_line(line, problem))
    if len(parts := entries(line)) != 2:
        raise InputError('line must be an equation such as "x = 0.5", or a pair (w, b)')
    return checked_line(problem, *parts)


def _queries(at: Any, width: int) -> list[Vector]:
    items = entries(at.to_numpy() if hasattr(at, "to_numpy") else at)
    if len(items) == width and all(is_number(str(item)) for item in items):
        items = [items]
    points = []
    for item in items:
        if isinstance(item, str):
            points += parse_points(item, width, "the new point")
        else:
            points.append(of_width(to_vector(item, "at"), width, "a new point"))
    return points
