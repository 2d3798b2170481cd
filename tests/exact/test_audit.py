from fractions import Fraction as F

import numpy as np
import pytest
from exact.small_problems import small_problem

from widemargin import audit, solve_exact
from widemargin.core.errors import InputError

TWO_POINTS = [(-1, 1), (2, 0)], [-1, 1]


def test_a_separating_line_is_rescaled_and_compared_with_the_best():
    verdict = audit(*TWO_POINTS, (1, 0), -0.5)
    assert (verdict.separates, verdict.optimal, verdict.support) == (True, False, [0, 1])
    assert (verdict.margin_squared, verdict.best.margin_squared) == (F(9, 4), F(5, 2))
    assert (verdict.signed_margins, verdict.typed_margins) == ((1, 1), (F(3, 2), F(3, 2)))
    assert "margin: 3/2 = 1.5" in repr(verdict)


def test_the_best_line_is_optimal_at_any_scale_and_facing_either_way():
    verdict = audit(*TWO_POINTS, (-3, 1), 1)
    assert verdict.optimal
    assert (verdict.w, verdict.b) == ((F(3, 5), F(-1, 5)), F(-1, 5))
    assert verdict.typed_margins == (-5, -5)


def test_the_closest_pairs_bisector_can_misclassify():
    verdict = audit([(0, 0), (2, 0), (0, 1)], [0, 1, 1], (0, 1), "-1/2")
    assert (verdict.separates, verdict.optimal, verdict.margin_squared) == (False, False, None)
    assert verdict.misclassified == [1]


def test_a_line_through_a_row_does_not_separate():
    verdict = audit([0, 2], [0, 1], 1, -2)
    assert (verdict.separates, verdict.support, verdict.misclassified) == (False, [1], [])


def test_no_line_is_optimal_for_inseparable_rows():
    assert not audit([0, 1, 2], [0, 1, 0], 1, -0.5).optimal


def test_with_a_cost_the_objective_is_the_least_over_all_scales():
    X, y = np.array([0, 3, 2, 4, 6]), np.array([-1, -1, 1, 1, 1])
    scales = np.linspace(-3, 3, 6001)[:, None]
    objectives = scales[:, 0] ** 2 / 2 + np.maximum(0, 1 - scales * y * (3.5 - X)).sum(axis=1)
    verdict = audit(X, y, -1, 3.5, C=1)
    assert float(verdict.objective) == pytest.approx(objectives.min(), abs=1e-3)
    assert not verdict.optimal


def test_every_solution_passes_its_own_audit():
    for seed in range(200):
        X, y, C = small_problem(seed)
        solution = solve_exact(X, y, C or 5)
        if solution.has_boundary:
            assert audit(X, y, [-3 * w for w in solution.w], -3 * solution.b, C=C or 5).optimal


@pytest.mark.parametrize(
    ("w", "options", "message"),
    [((0, 0), {}, "w = 0"), ((1,), {}, "1 entries"), ((1, 0), {"fit_intercept": False}, "origin")],
)
def test_what_is_no_boundary_is_refused(w, options, message):
    with pytest.raises(InputError, match=message):
        audit(*TWO_POINTS, w, 1, **options)
