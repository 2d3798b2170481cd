"""Newton directions: the solution of (ridge + Σ c (x, 1)(x, 1)ᵀ / width) d = −gradient.

The sum is over the *curved* terms, whose multipliers are strictly inside their bounds.
"""

import math
from collections.abc import Callable

import numpy as np

from widemargin.core.arrays import Array
from widemargin.solvers.linear.cholesky import solve_positive
from widemargin.solvers.linear.problem import Problem
from widemargin.solvers.progress import Run

# Subtracted rows leave rounding behind, so the sum is rebuilt after this many for each one left.
_MOST_CHURN = 8
# Conjugate gradients stop when the last step gained under this share of the average step's gain.
_CG_GAIN, _MOST_CG_STEPS = 0.05, 1000
# The full diagonal would break up the cluster of eigenvalues at 1 that wide data has.
_DIAGONAL_SHARE = 0.01
# With this few curved terms, an exact step costs no more than a few hundred conjugate gradients.
_FEW_ROWS = 1000


class DirectStep:
    """Keeps the sum as a matrix, and updates it for the terms that enter or leave."""

    exact = True

    def __init__(self, problem: Problem) -> None:
        self.problem, self.churn = problem, 0
        self.curved = np.zeros(len(problem.terms.row), np.bool_)
        self.gram = np.zeros((problem.design.width + 1,) * 2)

    def rescaled(self, problem: Problem) -> "DirectStep":
        """Go on to the same problem at another C."""
        self.gram *= problem.form.C / self.problem.form.C
        self.problem = problem
        return self

    def __call__(self, curved: Array, width: float, gradient: Array) -> Array:
        self.update(curved)
        hessian = self.gram / width
        diagonal = hessian.reshape(-1)[:: len(hessian) + 1]
        diagonal[:-1] += 1
        # With no curved term, a free intercept has no curvature. The line search sets its length.
        diagonal[-1] = diagonal[-1] + self.problem.intercept_ridge or 1.0
        if not self.problem.form.intercept_scaling:
            hessian[-1, :-1] = 0
        return solve_positive(hessian, -gradient)

    def update(self, curved: Array) -> None:
        changed, count = (curved != self.curved).nonzero()[0], np.count_nonzero(curved)
        entered = curved[changed]
        self.churn += len(changed) - int(np.count_nonzero(entered))
        if len(changed) >= count or self.churn > _MOST_CHURN * count:
            self.gram, self.churn = self._sum(curved.nonzero()[0]), 0
        else:
            if entered.any():
                self.gram += self._sum(changed[entered])
            if not entered.all():
                self.gram -= self._sum(changed[~entered])
        self.curved[:] = curved

    def _sum(self, chosen: Array) -> Array:
        terms = self.problem.terms
        return self.problem.design.gram(terms.row[chosen], terms.cost[chosen])


class Hessian:
    """The sum over the curved terms, without the ridge, known by its diagonal and its products."""

    def __init__(self, problem: Problem, curved: Array, width: float) -> None:
        self.design, self.rows = problem.design, problem.terms.row[curved]
        self.weight = problem.terms.cost[curved] / width

    def diagonal(self) -> Array:
        return self.design.diagonal(self.rows, self.weight)

    def times(self, vector: Array) -> Array:
        return self.design.total(self.rows, self.weight * self.design.products(self.rows, vector))


def conjugate_gradients(
    times: Callable[[Array], Array], gradient: Array, scale: Array, run: Run
) -> Array:
    """A rough Newton direction, from products with the Hessian. `scale` is the preconditioner."""
    direction, residual = np.zeros(len(gradient)), -gradient
    search = scale * residual
    size, gained = float(search @ residual), 0.0
    for steps in range(1, _MOST_CG_STEPS):
        image = times(search)
        bend = float(search @ image)
        if not 0 < bend < math.inf:
            return direction if gained else search
        direction += size / bend * search
        residual -= size / bend * image
        gain = size * size / bend
        gained += gain
        if steps * gain <= _CG_GAIN * gained or run.out_of_time:
            break
        scaled = scale * residual
        size, before = float(scaled @ residual), size
        search = scaled + size / before * search
    return direction


class ConjugateStep:
    """Needs only products with the curved rows."""

    def __init__(self, problem: Problem, run: Run) -> None:
        self.problem, self.run, self.exact = problem, run, True

    def hessian(self, curved: Array, width: float) -> Hessian:
        return Hessian(self.problem, curved, width)

    def __call__(self, curved: Array, width: float, gradient: Array) -> Array:
        problem, hessian = self.problem, self.hessian(curved, width)
        if 0 < len(hessian.rows) <= _FEW_ROWS:
            direction = self._by_rows(hessian.rows, hessian.weight, gradient)
            # It is a difference of large vectors, which rounding can turn uphill.
            if gradient @ direction < 0:
                self.exact = True
                return direction
        diagonal = hessian.diagonal()
        scale = 1 / (1 + _DIAGONAL_SHARE * diagonal)
        scale[-1] *= problem.form.intercept_scaling > 0
        # With no curved term, a free intercept has no curvature. The line search sets its length.
        self.exact = not (diagonal[-1] or problem.intercept_ridge)
        if self.exact:
            return -scale * gradient
        return conjugate_gradients(
            lambda vector: hessian.times(vector) + problem.ridged(vector), gradient, scale, self.run
        )

    def _by_rows(self, rows: Array, weight: Array, gradient: Array) -> Array:
        """The exact direction, from a system with one unknown for each row (Woodbury)."""
        problem, design = self.problem, self.problem.design
        sides = np.stack([gradient[-1] - design.products(rows, gradient), np.ones(len(rows))])
        fixed, per_lift = solve_positive(design.inner_products(rows) + np.diag(1 / weight), sides)
        lift = -(gradient[-1] + fixed.sum()) / (problem.intercept_ridge + per_lift.sum())
        lift *= problem.form.intercept_scaling > 0
        direction = -gradient - design.total(rows, fixed + lift * per_lift)
        direction[-1] = lift
        return direction
