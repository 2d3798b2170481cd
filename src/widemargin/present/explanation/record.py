"""Results as plain dictionaries for JSON. Fractions are strings, and rows count from zero."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from widemargin.exact import notation
from widemargin.exact.audit import Audit
from widemargin.exact.numbers import Vector
from widemargin.exact.problem import Problem
from widemargin.exact.removal import Removal
from widemargin.exact.solution import ExactSolution, Overlap

_SOLUTION_KEYS = [
    "w", "b", "b_interval", "alpha", "signed_margins", "margin_squared", "support", "slacks",
    "primal_objective", "dual_objective", "feature_names",
]  # fmt: skip
_AUDIT_KEYS = [
    "separates", "optimal", "margin_squared", "support", "misclassified", "w", "b",
    "signed_margins", "typed_w", "typed_b", "typed_margins", "objective",
]  # fmt: skip


def plain(value: Any) -> Any:
    if isinstance(value, Fraction):
        return notation.in_full(value)
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    if isinstance(value, dict):
        return {key: plain(entry) for key, entry in value.items()}
    return value


def of_problem(problem: Problem) -> dict[str, Any]:
    return {
        "C": problem.C,
        "classes": dict(zip(("negative", "positive"), problem.class_names, strict=True)),
        "names": problem.row_names,
        "columns": problem.columns,
        "y": problem.y,
    }


def of_solution(solution: ExactSolution | None) -> dict[str, Any]:
    """Without a solution, the keys are the same and each value is None."""
    boundary = None
    if solution and solution.has_boundary:
        boundary = _boundary(solution.w, solution.b, solution.problem.space.names)
    return {"boundary": boundary} | {
        key: solution and getattr(solution, key) for key in _SOLUTION_KEYS
    }


def of_overlap(overlap: Overlap) -> dict[str, Any]:
    weights = overlap.weights
    return {"point": overlap.point, "rows": list(weights), "weights": list(weights.values())}


def of_audit(audit: Audit) -> dict[str, Any]:
    line = _boundary(audit.w, audit.b, audit.best.problem.variables)
    return {"boundary": line} | {key: getattr(audit, key) for key in _AUDIT_KEYS}


def of_removal(removal: Removal) -> dict[str, Any]:
    refit = of_solution(removal.solution)
    kept = {key: refit[key] for key in ("boundary", "w", "b", "margin_squared")}
    return {"row": removal.row, **kept, "still_right": removal.still_right}


def of_queries(solution: ExactSolution, points: Sequence[Vector]) -> list[dict[str, Any]]:
    names = solution.problem.class_names
    return [
        {"point": point, "value": value, "y": 1 if value >= 0 else -1, "class": names[value >= 0]}
        for point, value in zip(points, solution.decision_function(points), strict=True)
    ]


def _boundary(w: Vector, b: Fraction, names: Sequence[str]) -> str:
    """In whole numbers and in ASCII, with no digit or term cut, so that it can be typed back."""
    values = [*w, b]
    scale = notation.whole_scale(values, any_length=True)
    text = ""
    for value, name in zip(values, [*names, ""], strict=True):
        if value:
            size = notation.in_full(abs(scale * value))
            term = size * (size != "1" or not name) + notation.factor(name)
            text += f" {'-' if value < 0 else '+'} {notation.to_ascii(term)}"
    return f"{'-' * (text[1] == '-')}{text[3:]} = 0"
