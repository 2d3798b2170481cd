"""The answer, its table, and the decision rule applied to new points."""

from collections.abc import Iterator, Sequence
from fractions import Fraction

from widemargin.exact import notation
from widemargin.exact.audit import Audit
from widemargin.exact.numbers import Vector
from widemargin.exact.solution import ExactSolution
from widemargin.present.explanation.formats.document import (
    Block,
    Facts,
    Figure,
    Heading,
    Line,
    Table,
    display,
    line,
    math,
    say,
)
from widemargin.present.explanation.sections import wording


def features(solution: ExactSolution) -> Iterator[Block]:
    space = solution.problem.space
    if space.kind == "linear":
        return
    if space.kernel:
        yield say(
            "The kernel $K(𝐱, 𝐳) = {}$ is the inner product $φ(𝐱)·φ(𝐳)$ of these new features:",
            space.kernel.formula,
        )
    else:
        yield say("Each point is first mapped to these features:")
    count = min(len(space.names), notation.MAX_TERMS + 1)
    yield display(f"φ(𝐱) = {notation.bracketed([space.scaled_name(k) for k in range(count)])}")


def facts(solution: ExactSolution) -> Iterator[Block]:
    problem, noun = solution.problem, wording.margin_noun(solution.problem)
    rows = [("Weights", line("$𝐰 = {}$", problem.space.written_normal(solution.w)))]
    if problem.fit_intercept:
        low, high = solution.b_interval
        remark = ", the midpoint of $[{}, {}]$" * (low < high)
        rows.append(("Intercept", line("$b = {}$" + remark, solution.b, low, high)))
    if not solution.has_boundary:
        constant = solution.signed_margins[0] * problem.y[0]
        verdict = "none: ${} = {}$ at every point, so all are put in class {}"
        symbol, name = wording.decision_symbol(problem), problem.class_names[constant >= 0]
        rows.append(("Boundary", line(verdict, symbol, constant, name)))
    else:
        if problem.space.kind != "linear":
            rows.append(("Plane", line("${} = 0$ in the new features", _plane(solution))))
        where = " in the new features" * (problem.space.kind != "linear")
        rows += [
            ("Boundary", _forms(solution, "0")),
            (f"{noun.capitalize()}s", _forms(solution, "±1")),
            (
                "Margin",
                line(
                    "$1/|𝐰| = {}$, from the boundary to either {}",
                    notation.length(1 / solution.norm_squared),
                    noun + where,
                ),
            ),
            (
                "Width",
                line(
                    "$2/|𝐰| = {}$, from one {} to the other",
                    notation.length(4 / solution.norm_squared),
                    noun,
                ),
            ),
        ]
    rows.append(("Support vectors", line("{}", wording.rows_phrase(problem, solution.support))))
    if problem.C is not None:
        rows.append(
            (
                "Objective",
                line(
                    "$½|𝐰|² + C Σᵢ ξᵢ = {}$, where $ξᵢ$ is a row's slack", solution.primal_objective
                ),
            )
        )
    yield Facts(rows)


def table(solution: ExactSolution, all_rows: bool) -> Iterator[Block]:
    problem, margins = solution.problem, solution.signed_margins
    by_margin = sorted(range(len(margins)), key=lambda i: wording.rough(margins[i]))
    support, tied = set(solution.support), set(solution.on_margin)
    inside = [i for i in by_margin if i in support and i not in tied]
    outside = [i for i in by_margin if i not in support]
    shown = wording.rows_to_show([solution.on_margin, inside, outside], all_rows)
    titles = [
        *wording.ROW_TITLES,
        math(wording.decision_symbol(problem)),
        *map(line, ["Signed margin", "Distance", "Slack", "$α$", "Support vector"]),
    ]
    yield Heading("The rows")
    yield Table(titles, [_row(solution, i) for i in shown], "llrrrrrrl")
    yield say(
        "A row's signed margin is $yᵢ({})$, and it is a support vector if that is at most $1$. "
        "The distance is to the boundary.",
        wording.decision_symbol(problem, "ᵢ"),
    )
    if len(shown) < len(margins):
        yield say(
            "These are {} of {} rows. In all, {} are on a {}, {} have slack and {} are past the "
            "margin; the worst and the nearest of the last two kinds are shown. For every row, "
            "give --all-rows or --json.",
            len(shown), len(margins), len(tied),
            wording.margin_noun(problem), len(inside), len(outside),
        )  # fmt: skip


def figures(solution: ExactSolution, audit: Audit | None = None) -> Iterator[Block]:
    problem = solution.problem
    if problem.space.kind == "linear" or len(problem.variables) <= 2:
        yield Figure(audit or solution, "data", "The rows, with the support vectors ringed.")
    if problem.space.kind != "linear" and solution.has_boundary:
        yield Figure(solution, "features", "In the new features, the boundary is flat.")


def decisions(solution: ExactSolution, points: Sequence[Vector]) -> Iterator[Block]:
    problem, symbol = solution.problem, wording.decision_symbol(solution.problem)
    yield say(
        "A point is in class {} if ${} ≥ 0$. Zero counts as positive.",
        problem.class_names[1],
        symbol,
    )
    rows = [
        [
            math(notation.point(point)),
            math(value),
            _distance(solution, value),
            line("{}", problem.class_names[value >= 0] + ", on the boundary" * (value == 0)),
        ]
        for point, value in zip(points, solution.decision_function(points), strict=True)
    ]
    yield Table([line("Point"), math(symbol), line("Distance"), line("Class")], rows, "lrrl")


def _row(solution: ExactSolution, i: int) -> list[Line]:
    margin = solution.signed_margins[i]
    return [
        *wording.row_cells(solution.problem, i),
        math(solution.problem.y[i] * margin),
        math(margin),
        _distance(solution, margin),
        math(max(Fraction(0), 1 - margin)),
        math(solution.alpha[i]),
        _reason(margin, solution.alpha[i], solution.has_boundary),
    ]


def _distance(solution: ExactSolution, value: Fraction) -> Line:
    if not solution.has_boundary:
        return line("none")
    return math(notation.length(value**2 / solution.norm_squared))


def _reason(margin: Fraction, alpha: Fraction, has_boundary: bool) -> Line:
    if not has_boundary:
        return line("yes: signed margin $≤ 1$" if margin <= 1 else "no: signed margin $> 1$")
    if margin > 1:
        return line("no: past margin")
    if margin == 1:
        return line("yes: on margin" + ", $α = 0$" * (alpha == 0))
    if margin > 0:
        return line("yes: in margin")
    return line("yes: wrong side" if margin else "yes: on boundary")


def _forms(solution: ExactSolution, level: str) -> Line:
    """The equation as w·x + b, in whole numbers, and solved for a variable, without repeats."""
    names = solution.problem.space.names
    forms = [
        f"{notation.affine(solution.w, solution.b, names)} = {level}",
        solution.equation(level),
    ]
    used = [k for k, w in enumerate(solution.w) if w]
    if solution.problem.space.kind == "linear" and (len(used) == 1 or len(names) == 2):
        last, rest = used[-1], used[:-1]
        slopes = [(-solution.w[k] / solution.w[last], names[k]) for k in rest]
        for value in [0] if level == "0" else [1, -1]:
            side = notation.combination([*slopes, ((value - solution.b) / solution.w[last], "")])
            forms.append(f"{names[last]} = {side}")
    if level != "0" and len(forms) == 4:
        written = list(dict.fromkeys(forms[:2]))
        return line(", or ".join(["${}$"] * (len(written) + 1)) + " and ${}$", *written, *forms[2:])
    written = list(dict.fromkeys(forms))
    return line(", or ".join(["${}$"] * len(written)), *written)


def _plane(solution: ExactSolution) -> str:
    terms = [
        notation.times_root(w, 1 / weight, f"φ{notation.subscript(k + 1)}")
        for k, (w, weight) in enumerate(
            zip(solution.w, solution.problem.space.weights, strict=True)
        )
        if w
    ]
    return notation.combination([*terms, (solution.b, "")])
