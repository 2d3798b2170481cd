"""The verdict on the user's own line."""

from collections.abc import Iterator
from fractions import Fraction

from widemargin.exact import notation
from widemargin.exact.audit import Audit
from widemargin.exact.numbers import dot
from widemargin.exact.solution import ExactSolution
from widemargin.present.explanation.formats.document import Block, Heading, Table, line, math, say
from widemargin.present.explanation.sections import wording


def verdict(audit: Audit, all_rows: bool) -> Iterator[Block]:
    yield Heading("Your line")
    yield _separation(audit)
    yield _comparison(audit)
    yield from _table(audit, all_rows)


def _separation(audit: Audit) -> Block:
    problem = audit.best.problem
    if audit.margin_squared is not None:
        return say(
            "Your line ${}$ separates the classes. Its margin, the distance to the nearest row, is "
            "${}$, set by {}.",
            audit.equation(),
            notation.length(audit.margin_squared),
            wording.rows_phrase(problem, audit.support),
        )
    wrong = [i for i, margin in enumerate(audit.signed_margins) if margin.numerator < 0]
    touched = [i for i, margin in enumerate(audit.signed_margins) if not margin]
    faults = [f"puts {wording.rows_phrase(problem, wrong)} on the wrong side"] if wrong else []
    faults += [f"passes through {wording.rows_phrase(problem, touched)}"] if touched else []
    return say(
        "Your line ${}$ does not separate the classes, so it has no margin: it {}.",
        audit.equation(),
        ", and ".join(faults),
    )


def _comparison(audit: Audit) -> Block:
    best = audit.best
    if not isinstance(best, ExactSolution):
        return say("No other line separates them either.")
    if audit.objective is not None:
        opening = "At its best scale, its objective $½|𝐰|² + C Σᵢ ξᵢ$ is {}"
        if not best.has_boundary:
            ending = ". The least possible is {}, with $𝐰 = 0$ and no boundary."
        elif audit.optimal:
            ending = ", which is the least possible. Your line is optimal."
        else:
            ending = ", against {} for the best boundary, ${}$. Your line is not optimal."
        boundary = best.equation() if best.has_boundary else ""
        return say(opening + ending, audit.objective, best.primal_objective, boundary)
    widest = notation.length(1 / best.norm_squared)
    if audit.optimal:
        return say("Your line is optimal: no line has a wider margin than ${}$.", widest)
    if audit.margin_squared is None:
        return say("The best boundary, ${}$, has the margin ${}$.", best.equation(), widest)
    return say(
        "It is not optimal: ${}$ against ${}$ for the best boundary, ${}$. Yours reaches {} of the "
        "best margin.",
        notation.root(audit.margin_squared),
        widest,
        best.equation(),
        notation.percent(audit.margin_squared * best.norm_squared),
    )


def _table(audit: Audit, all_rows: bool) -> Iterator[Block]:
    problem, margins = audit.best.problem, audit.signed_margins
    typed = notation.affine(audit.typed_w, audit.typed_b, problem.variables)
    scale = dot(audit.w, audit.typed_w) / dot(audit.typed_w, audit.typed_w)
    changes = ["turns it to face the positive class"] * (scale < 0)
    changes += ["makes its least signed margin 1"] * (abs(scale) != 1)
    columns: list[tuple[str, tuple[Fraction, ...]]] = [
        ("Signed margin as typed", audit.typed_margins)
    ]
    if changes:
        columns.append(("Rescaled" if abs(scale) != 1 else "Turned", margins))
        yield say(
            "As typed, it is ${} = 0$. Multiplying by {} {}: ${} = 0$.",
            typed,
            scale,
            " and ".join(changes),
            notation.affine(audit.w, audit.b, problem.variables),
        )
    by_margin = sorted(range(len(margins)), key=lambda i: wording.rough(margins[i]))
    shown = wording.rows_to_show([by_margin], all_rows)
    rows = [
        [
            *wording.row_cells(problem, i),
            *(math(values[i]) for _, values in columns),
            math(notation.length(margins[i] ** 2 / dot(audit.w, audit.w))),
        ]
        for i in shown
    ]
    titles = [*wording.ROW_TITLES, *(line(title) for title, _ in columns), line("Distance")]
    yield Table(titles, rows, "ll" + "r" * (len(titles) - 2))
    if len(shown) < len(margins):
        yield say(
            "These are the {} of {} rows with the least signed margins.", len(shown), len(margins)
        )
