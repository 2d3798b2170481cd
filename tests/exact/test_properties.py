"""The solver against linear programs, floating-point solvers and its own symmetries.

Each solve also passes the checker, or it raises.
"""

import random
from fractions import Fraction

import numpy as np
import pytest
from exact.small_problems import small_problem
from scipy.optimize import linprog
from sklearn import svm

from widemargin.exact import least_norm
from widemargin.exact import solve as solver
from widemargin.exact.family import alpha_family
from widemargin.exact.numbers import dot
from widemargin.exact.problem import make_problem
from widemargin.exact.removal import leave_one_out_error, removals
from widemargin.exact.school import anchors, has_school_route
from widemargin.exact.solution import ExactSolution, Overlap
from widemargin.exact.solve import solve, solve_exact


def floats(values):
    return np.array(values, dtype=float)


def solutions(seeds, **options):
    for seed in seeds:
        answer = solve(make_problem(*small_problem(seed), **options))
        if isinstance(answer, ExactSolution):
            yield seed, answer


def signed_rows(problem):
    ones = np.ones((len(problem.y), int(problem.fit_intercept)))
    return np.hstack([floats(problem.features), ones]) * floats(problem.y)[:, None]


def optimise_over_valid_alpha(solution, cost):
    """The least cost·α over all optimal α, which are those that give the same w."""
    rows, C = signed_rows(solution.problem), solution.problem.C
    bounds = [
        (0, C and float(C)) if margin == 1 else (float(alpha),) * 2
        for margin, alpha in zip(solution.signed_margins, solution.alpha, strict=True)
    ]
    return linprog(cost, A_eq=rows.T, b_eq=rows.T @ floats(solution.alpha), bounds=bounds).fun


@pytest.mark.parametrize(
    "options", [{}, {"fit_intercept": False}, {"kernel": "poly", "gamma": "1/2"}], ids=str
)
def test_thousands_of_problems_close_their_duality_gap(options):
    found = [solution for _, solution in solutions(range(1500), **options)]
    assert len(found) > 1000
    assert all(solution.primal_objective == solution.dual_objective for solution in found)


@pytest.mark.parametrize("C", [Fraction(1, 10**30), 10**30])
def test_extreme_costs_close_it_too(C):
    for seed in range(250):
        solution = solve_exact(*small_problem(seed)[:2], C)
        assert solution.primal_objective == solution.dual_objective, seed


@pytest.mark.parametrize("intercept", [True, False])
def test_separability_agrees_with_a_linear_program(intercept):
    overlaps = 0
    for seed in range(300):
        problem = make_problem(*small_problem(seed)[:2], fit_intercept=intercept)
        rows, answer = signed_rows(problem), solve(problem)
        program = linprog(0 * rows[0], A_ub=-rows, b_ub=-np.ones(len(rows)), bounds=(None, None))
        assert program.success == isinstance(answer, ExactSolution), seed
        if isinstance(answer, Overlap):
            overlaps += 1
            assert len(answer.weights) <= len(problem.variables) + 2
    assert overlaps > 50


def test_alpha_has_the_least_norm():
    for seed, solution in solutions(range(500)):
        alpha = floats(solution.alpha)
        # At the least point of a convex set, no other point has a smaller product with it.
        direction = alpha / alpha.max()
        least = optimise_over_valid_alpha(solution, direction)
        assert least == pytest.approx(direction @ alpha, rel=1e-6), seed


def test_the_family_holds_exactly_the_rows_whose_alpha_can_vary():
    families = 0
    for seed, solution in solutions(range(130)):
        units = np.eye(len(solution.alpha))
        ranges = {
            i: (optimise_over_valid_alpha(solution, e), -optimise_over_valid_alpha(solution, -e))
            for i, e in zip(solution.on_margin, units[solution.on_margin], strict=True)
        }
        family = alpha_family(solution)
        varying = [i for i, (low, high) in ranges.items() if high - low > 1e-7]
        assert (family.rows if family else []) == varying, seed
        if family is None:
            continue
        families += 1
        rows = signed_rows(solution.problem)[family.rows]
        assert family.dimension == len(rows) - np.linalg.matrix_rank(rows)
        assert rows.T @ floats(family.slopes) == pytest.approx(0, abs=1e-9)
        if family.interval:
            assert floats(family.interval) == pytest.approx(ranges[family.rows[0]], abs=1e-7)
    assert families > 20


def test_the_order_of_the_rows_changes_nothing():
    for seed, solution in solutions(range(500)):
        X, y, C = small_problem(seed)
        order = random.Random(seed).sample(range(len(y)), len(y))
        shuffled = solve_exact([X[i] for i in order], [y[i] for i in order], C)
        assert (shuffled.w, shuffled.b_interval) == (solution.w, solution.b_interval), seed
        assert shuffled.alpha == tuple(solution.alpha[i] for i in order), seed


def test_a_start_from_floating_point_gives_the_same_answer(monkeypatch):
    def answers():
        return [(seed, s.w, s.b_interval, s.alpha) for seed, s in solutions(range(400))]

    cold = answers()
    monkeypatch.setattr(solver, "GUESS_ABOVE_RANK", 0)
    monkeypatch.setattr(least_norm, "GUESS_ABOVE", 0)
    assert answers() == cold


def test_leave_one_out_matches_leaving_out_every_row():
    for seed, solution in solutions(range(200)):
        X, y, C = small_problem(seed)
        errors = 0
        for i in range(len(y)):
            rest = y[:i] + y[i + 1 :]
            if y[i] not in rest:
                errors += 1
                continue
            (value,) = solve_exact(X[:i] + X[i + 1 :], rest, C).decision_function([X[i]])
            errors += (value >= 0) != (y[i] > 0)
        assert leave_one_out_error(solution, removals(solution)) == Fraction(errors, len(y)), seed


@pytest.mark.parametrize("intercept", [True, False])
def test_the_school_routes_points_alone_give_the_whole_answer(intercept):
    counts = set()
    for seed, solution in solutions(range(1000), fit_intercept=intercept):
        if has_school_route(solution):
            chosen = anchors(solution)
            alone = solve_exact([p.point for p in chosen], [p.y for p in chosen])
            assert (alone.w, alone.b) == (solution.w, solution.b), seed
            counts.add(len(chosen))
    assert counts == {2, 3}


def test_a_kernels_decision_function_is_its_sum_over_the_rows():
    for seed, solution in solutions(
        range(0, 300, 5), kernel="poly", degree=3, gamma="2/3", coef0=2
    ):
        problem = solution.problem
        point = tuple(Fraction(k + 2, 3) for k in range(len(problem.variables)))
        kernel = [(dot(x, point) * 2 / 3 + 2) ** 3 for x in problem.points]
        signed = [a * y for a, y in zip(solution.alpha, problem.y, strict=True)]
        assert solution.decision_function([point]) == (dot(signed, kernel) + solution.b,), seed


def overlapping(rows, columns, shift, share, decimals):
    rng = np.random.default_rng(0)
    y = np.where(rng.random(rows) < share, 1, -1)
    return (rng.normal(size=(rows, columns)) + shift * y[:, None]).round(decimals), y


@pytest.mark.parametrize("shape", [(1000, 10), (30, 200)], ids=str)
def test_larger_problems_agree_with_scikit_learn(shape):
    X, y = overlapping(*shape, shift=0.3, share=0.5, decimals=2)
    peer = svm.SVC(kernel="linear", tol=1e-5).fit(X, y)
    assert floats(solve_exact(X, y, 1).w) == pytest.approx(peer.coef_[0], abs=1e-3)


@pytest.mark.parametrize(("shift", "decimals"), [(0.7, 0), (0.1, 2)], ids=["on a grid", "w = 0"])
def test_alpha_has_the_least_norm_among_hundreds_of_ties(shift, decimals):
    solution = solve_exact(*overlapping(2000, 2, shift, 0.2, decimals), 1)
    alpha = floats(solution.alpha)
    assert len(solution.on_margin) > 200
    assert optimise_over_valid_alpha(solution, alpha) == pytest.approx(alpha @ alpha)


@pytest.mark.parametrize("C", [1, "1e-12"])
def test_a_large_offset_moves_only_b(C):
    X, y = overlapping(1000, 3, 0.5, 0.2, decimals=0)
    near, far = solve_exact(X, y, C), solve_exact(X + 10**9, y, C)
    assert (far.w, far.alpha) == (near.w, near.alpha)
    assert far.b == near.b - 10**9 * sum(near.w)
