"""Each path through the linear solvers, and the products that they rest on."""

import tracemalloc

import numpy as np
import pytest
from linear_problems import KINDS, labels, make, never_pivot
from numpy.random import default_rng
from problems import FORMS, dense, rows, targets, values
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_digits

from benchmarks.sweep.inputs import GENERATED
from widemargin import SVC, SVR, LinearSVC, verify
from widemargin.core.linear_form import LinearForm
from widemargin.solvers.linear import coordinate, l1, solve, start, steps
from widemargin.solvers.linear.design import Design
from widemargin.solvers.linear.line_search import best_length
from widemargin.solvers.linear.problem import Problem, Terms
from widemargin.solvers.progress import Run
from widemargin.training.kernel import fit
from widemargin.training.linear.data import compressed
from widemargin.training.linear.offsets import without_offsets

L2_KINDS = ["squared", "hinge", "absolute", "least-squares"]
INTERCEPTS = [{}, {"intercept_scaling": 2}, {"fit_intercept": False}]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("density", [0.1, 0.9])
def test_products_match_numpy(form, dtype, density):
    X, random = rows(9000, 70, density).astype(dtype), np.random.default_rng(1)
    chosen, w = random.integers(9000, size=7000), random.normal(size=71)
    design, weight = Design(form(X), 2), random.random(7000)
    full = np.column_stack([X, np.ones(9000)])[chosen]
    gram = full.T * weight @ full
    np.testing.assert_allclose(design.products(chosen, w), full @ w, atol=1e-12)
    many = random.normal(size=(5, 71))
    np.testing.assert_allclose(design.products_with_each(chosen, many), full @ many.T, atol=1e-12)
    np.testing.assert_allclose(design.total(chosen, weight), weight @ full, atol=1e-10)
    np.testing.assert_allclose(design.gram(chosen, weight), gram, atol=1e-10)
    np.testing.assert_allclose(design.diagonal(chosen, weight), gram.diagonal())
    np.testing.assert_allclose(design.lengths, np.square(X, dtype=float).sum(axis=1))
    for some in chosen[:9], chosen[:2000]:
        part = X[some].astype(float)
        np.testing.assert_allclose(design.inner_products(some), part @ part.T, atol=1e-12)
    assert not design.total(chosen[:0], weight[:0]).any()


@pytest.mark.parametrize("order", ["C", "F"])
def test_only_rows_that_are_mostly_zeros_are_compressed(order):
    X = np.array(rows(2100, 130, 0.1), np.float32, order=order)
    assert (compressed(X).dtype, compressed(X).has_canonical_format) == (np.float32, True)
    assert (compressed(X).toarray() == X).all()
    assert isinstance(compressed(X + 1), np.ndarray)


@pytest.mark.parametrize("cap", [1.0, np.inf])
@pytest.mark.parametrize("size", [1e-4, 1, 1e4])
def test_the_line_search_finds_where_the_slope_is_zero(cap, size):
    excess, rate, cost = rows(3, 500)
    rate, cost = size * rate, np.abs(cost)

    def slope(t):
        return (-40 + t * size) * size - cost * np.clip((excess - t * rate) / 0.3, 0, cap) @ rate

    start = slope(0) - 500 * size
    length = best_length(excess, rate, cost, 0.3, cap, start, size**2)
    assert abs(slope(length) - 500 * size) <= 1e-4 * -start


def test_a_singular_system_still_gives_a_direction_of_descent():
    vector = np.array([1.0, 2.0, 3.0])
    assert vector @ steps.solve_positive(np.full((3, 3), 1e20), vector) > 0


def wide(n=300, d=3000, seed=0):
    X = sparse.random_array((n, d), density=0.02, format="csr", random_state=default_rng(seed))
    return X / np.sqrt(0.02 * d / 3)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("intercept", INTERCEPTS)
def test_text_needs_only_coordinate_descent(monkeypatch, kind, intercept):
    for name in ("Newton", "direct_newton", "pivot"):
        monkeypatch.delattr(solve, name)
    X = wide()
    y = labels(kind, X)
    assert verify(make(kind, **intercept).fit(X, y), X, y).converged


@pytest.mark.parametrize("kind", ["squared", "hinge"])
def test_descent_converges_on_a_w_too_long_for_the_cache(monkeypatch, kind):
    monkeypatch.delattr(solve, "Newton")
    X = (
        sparse.random_array(
            (3000, 140_000), density=4e-4, format="csr", random_state=default_rng(0)
        )
        / 4
    )
    y = np.arange(3000) % 2
    assert verify(make(kind).fit(X, y), X, y).converged


@pytest.mark.parametrize("kind", L2_KINDS)
@pytest.mark.parametrize("intercept", INTERCEPTS)
@pytest.mark.parametrize("step", ["DirectStep", "ConjugateStep", "by rows"])
def test_newton_takes_over_when_coordinate_descent_is_slow(monkeypatch, kind, intercept, step):
    if step == "ConjugateStep":
        monkeypatch.setattr(steps, "_FEW_ROWS", 0)
    step = step.replace("by rows", "ConjugateStep")
    never_pivot(monkeypatch)
    made, original = [], getattr(solve, step)
    monkeypatch.setattr(solve, step, lambda *given: made.append(1) or original(*given))
    X = wide(120, 200 if step == "DirectStep" else 3000)
    y = labels(kind, X, 2)
    X = sparse.hstack([X, 300 * rows(120, 2)], "csr")
    assert verify(make(kind, **intercept).fit(X, y), X, y).converged
    assert made


@pytest.mark.parametrize("kind", L2_KINDS)
@pytest.mark.parametrize("intercept", INTERCEPTS)
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("width", [3, 40, 3000])
def test_few_rows_need_only_pivoting(monkeypatch, kind, intercept, form, width):
    # Repeated rows of whole numbers make for ties, and for a singular Hessian.
    X = np.tile(rows(30, width).round(), (2, 1)) * np.resize([30, 1, 0.1], width)
    y = labels(kind, X, 2, noise=3)
    with monkeypatch.context() as patch:
        patch.delattr(solve, "_iterate")
        patch.setattr(solve, "_SMALL_WORK", 0)
        model = make(kind, tol=1e-7, **intercept).fit(form(X), y)
    assert verify(model, X, y).converged


@pytest.mark.parametrize("kind", L2_KINDS)
def test_pivoting_takes_over_when_descent_on_wide_rows_is_slow(monkeypatch, kind):
    monkeypatch.delattr(solve, "Newton")
    X = sparse.hstack([wide(), 30 * rows(300, 20)], "csr")
    y = labels(kind, X, 2)
    assert verify(make(kind, C=10).fit(X, y), X, y).converged


@pytest.mark.parametrize("kind", [*L2_KINDS, "l1"])
@pytest.mark.parametrize("intercept", INTERCEPTS)
@pytest.mark.parametrize("form", FORMS)
def test_a_small_problem_needs_only_compiled_steps(monkeypatch, kind, intercept, form):
    for name in ("_solve_l2", "solve_l1"):
        monkeypatch.delattr(solve, name)
    X = form(rows(600, 15, 0.7) * np.resize([30, 1, 0.1], 15) + 1)
    y, weight = labels(kind, X), np.arange(600) % 4
    assert verify(make(kind, **intercept).fit(X, y, weight), X, y, weight).converged


@pytest.mark.parametrize("intercept", INTERCEPTS)
@pytest.mark.parametrize("shape", ["narrow", "wide", "no factor"])
def test_l1_descent_converges_on_correlated_columns(monkeypatch, intercept, shape):
    never_pivot(monkeypatch)
    if shape == "no factor":
        monkeypatch.setattr(l1, "FACTORISABLE", 0)
    X = rows(300, 1200 if shape == "wide" else 30) + 2 * rows(300, 1, seed=1)
    y = labels("l1", X, 2)
    assert verify(make("l1", C=0.1, **intercept).fit(X, y), X, y).converged


@pytest.mark.parametrize("method", ["descent", "Newton"])
def test_a_tiny_cost_moves_a_wide_hinges_intercept_all_the_way(monkeypatch, method):
    X, y = wide(3000), np.arange(3000) % 100 < 53
    if method == "descent":
        monkeypatch.delattr(solve, "Newton")
    else:
        # Every multiplier is then at a bound, and Newton's first step has no curved term.
        monkeypatch.setattr(coordinate._Descent, "balance_intercept", lambda *given: None)
        monkeypatch.setattr(start, "_WARM", 1.0)
    model = make("hinge", C=1e-5).fit(X, y)
    assert verify(model, X, y).converged
    assert model.intercept_ == pytest.approx(1, abs=1e-2)


@pytest.mark.parametrize("scaling", [np.inf, 2.0, 0.0])
def test_a_step_by_rows_is_the_direct_step(scaling):
    X, form = rows(40, 60), LinearForm(intercept_scaling=scaling)
    terms = Terms.of(form, np.arange(40), np.resize([1.0, -1.0], 40), np.linspace(1, 9, 40))
    problem, gradient = Problem(Design(X, 1), form, terms), rows(1, 61, seed=1)[0]
    gradient[-1] *= scaling > 0
    given = np.arange(40) % 3 > 0, 0.1, gradient
    by_rows = steps.ConjugateStep(problem, Run(1e-4, None))(*given)
    np.testing.assert_allclose(by_rows, steps.DirectStep(problem)(*given), atol=1e-9)


@pytest.mark.parametrize("kind", ["squared", "hinge"])
@pytest.mark.parametrize("few_rows", [0, 1000])
def test_a_huge_cost_on_text_with_contradictory_copies_converges(monkeypatch, kind, few_rows):
    never_pivot(monkeypatch)
    monkeypatch.setattr(steps, "_FEW_ROWS", few_rows)
    X = sparse.csr_array(wide(200).multiply(5 / np.sqrt(np.arange(1, 3001))))
    y = labels(kind, X, 2)
    X, y = sparse.vstack([X, X[:10]], "csr"), np.concatenate([y, y.max() + y.min() - y[:10]])
    assert verify(make(kind, C=2.0**15).fit(X, y), X, y).converged


@pytest.mark.parametrize("method", ["descent", "Newton"])
def test_crammer_singer_on_unscaled_pixels_needs_only_one_method(monkeypatch, method):
    if method == "descent":
        monkeypatch.setattr(solve, "FACTORISABLE", 0)
    else:
        monkeypatch.setattr(solve, "_JOINT_ROWS", 0)
        monkeypatch.delattr(solve, "descend_jointly")
    X, y = (part[:600] for part in load_digits(return_X_y=True))
    assert verify(make("joint").fit(X, y), X, y).converged


@pytest.mark.parametrize("kind", L2_KINDS)
@pytest.mark.parametrize("rare", [False, True])
def test_a_start_from_a_sample_leads_to_the_same_optimum(monkeypatch, kind, rare):
    X = rows(20_000, 6) * [1, 10, 100, 0.1, 1, 1]
    y = 1 * (np.arange(len(X)) == 77) if rare else labels(kind, X, 2)
    sampled = make(kind, tol=1e-10).fit(X, y)
    monkeypatch.setattr(start, "_LEAST_TERMS", 10**9)
    np.testing.assert_allclose(
        values(sampled, X), values(make(kind, tol=1e-10).fit(X, y), X), atol=2e-3
    )


@pytest.mark.parametrize("kind", KINDS)
def test_a_huge_cost_on_separable_rows_converges(kind):
    X = 100 * rows(100, 100)
    y = labels(kind, X)
    assert verify(make(kind, C=10).fit(X, y), X, y).converged


@pytest.mark.parametrize("shape", [(100, 100), (200, 150), (50, 500)])
@pytest.mark.parametrize("seed", range(3))
def test_l1_does_not_creep_where_coefficients_outnumber_the_rows_on_the_margin(shape, seed):
    random = default_rng(seed)
    X = 100 * random.normal(size=shape)
    y = X @ random.normal(size=shape[1]) > 0
    assert verify(make("l1", C=10, max_iter=50).fit(X, y), X, y).converged


@pytest.mark.parametrize("kind", ["hinge", "absolute"])
@pytest.mark.parametrize("intercept", INTERCEPTS)
@pytest.mark.parametrize("form", FORMS)
def test_a_tiny_cost_is_solved_at_the_bounds_with_the_same_optimum(
    monkeypatch, kind, intercept, form
):
    X = rows(500, 12)
    y, weight = labels(kind, X, 2), default_rng(0).uniform(0.5, 2, len(X))
    model = make(kind, C=1e-6, tol=1e-8, **intercept)
    with monkeypatch.context() as patched:
        patched.setattr(solve, "saturated", lambda *given: None)
        expected = clone(model).fit(form(X), y, weight)
    monkeypatch.delattr(solve, "_is_small")
    model.fit(form(X), y, weight)
    assert verify(model, X, y, weight).converged
    np.testing.assert_allclose(model.coef_, expected.coef_, atol=1e-3 * abs(expected.coef_).max())


@pytest.mark.parametrize("form", FORMS)
def test_offsets_are_removed_exactly_and_only_where_they_are_large(form):
    X = (rows(50, 5) + np.array([0, 1e4, -1e6, 3, 1e4])).astype(np.float32)
    X[20, 4] = 0
    moved, offsets = without_offsets(form(X))
    assert (offsets != 0).tolist() == [False, True, True, False, False]
    assert moved.dtype == np.float32
    assert (dense(moved) + offsets == X).all()


@pytest.mark.parametrize("kind", ["squared", "hinge", "l1"])
@pytest.mark.parametrize("layout", ["float32", "sparse"])
def test_the_rows_are_never_widened(kind, layout):
    if layout == "sparse":
        X = sparse.random_array(
            (2000, 20_000), density=0.01, format="csr", random_state=default_rng(0)
        )
        y, size = np.arange(2000) % 2, X.data.nbytes + X.indices.nbytes
    else:
        X = rows(20_000, 100).astype(np.float32)
        y, size = X[:, 0] + rows(20_000, 1)[:, 0] > 0, X.nbytes
    # Compiling would count too, and a smaller fit compiles other code.
    make(kind, C=0.1).fit(X, y)
    tracemalloc.start()
    make(kind, C=0.1).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # The L1 solver keeps a copy by columns, and one of the columns in use.
    assert peak < size * (2.5 if kind == "l1" else 1)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("options", [{}, {"probability": True, "random_state": 0}, None])
@pytest.mark.parametrize("offset", [0, 1e6])
def test_the_linear_kernel_starts_from_these_solvers(monkeypatch, form, options, offset):
    X = rows(3300, 5, 0.5) + np.array([offset, 0, 3, 0, 0])
    model = SVR(kernel="linear") if options is None else SVC(kernel="linear", **options)
    y, weight = targets(model, X, 3), np.arange(len(X)) % 50 / 25
    started = clone(model).fit(form(X), y, weight)
    monkeypatch.setattr(fit, "_LINEAR_FROM_ROWS", 10**9)
    model.fit(form(X), y, weight)
    assert verify(started, form(X), y, weight).converged
    assert np.sum(started.n_iter_) < np.sum(model.n_iter_) / 5
    np.testing.assert_allclose(started.coef_ @ np.eye(5), model.coef_ @ np.eye(5), atol=5e-3)
    assert started.dual_coef_.shape[1] == len(started.support_) == started.n_support_.sum()
    if options:
        np.testing.assert_allclose(started.predict_proba(X), model.predict_proba(X), atol=1e-2)


@pytest.mark.parametrize("C", [0.001, 0.01, 0.1])
def test_descent_alone_balances_a_wide_hinge_at_a_small_C(monkeypatch, C):
    data = GENERATED["20,000 sparse columns"](2400)
    monkeypatch.setattr("widemargin.solvers.linear.solve.pivot", None)
    monkeypatch.setattr("widemargin.solvers.linear.solve.Newton", None)
    model = LinearSVC(loss="hinge", C=C).fit(data.X, data.y)
    assert verify(model, data.X, data.y).converged
