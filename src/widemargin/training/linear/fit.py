"""Fitting a linear model: from checked data to one problem for each class, and back to a model."""

import copy
import math
import sys
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from widemargin.compute.budgets import one_blas_thread, thread_count
from widemargin.compute.cuda.resident import on_host
from widemargin.compute.threads import each
from widemargin.core.arrays import Array, Matrix
from widemargin.core.errors import InputError
from widemargin.model.linear_model import LinearModel
from widemargin.model.plain import dense
from widemargin.model.verify_linear import verify_linear
from widemargin.solvers.linear.budget import Budget
from widemargin.solvers.linear.crammer_singer import JointProblem, JointTerms
from widemargin.solvers.linear.design import Design
from widemargin.solvers.linear.problem import Evidence, Point, Problem, Terms
from widemargin.solvers.linear.solve import solve, solve_jointly
from widemargin.solvers.linear.steps import DirectStep
from widemargin.solvers.progress import Run
from widemargin.training.data import group_by_class
from widemargin.training.linear.data import LinearData
from widemargin.training.linear.outcome import Function, checked, model_of, rounding_may_show
from widemargin.training.linear.settings import LinearSettings

# The solvers aim a little under `tol`, so that `verify`'s own rounding cannot take a fit over it.
_AIM = 0.98
# With this few entries, a few more steps cost microseconds, and give w to several more digits.
_TOY_ENTRIES, _TOY_GAP = 200, 1e-8
# With fewer entries, starting threads or limiting BLAS's would cost more than it saves.
_THREADED_ENTRIES = 30_000
# Newton's matrices are kept from one C to the next, if they have no more entries than this.
_KEPT_ENTRIES = 2**18
# The squares of larger values, times C and summed, would leave the range of a float64.
_LARGEST_SQUARE = 1e140


def fit_linear_model(
    X: Matrix,
    y: Array,
    weight: Array,
    settings: LinearSettings,
    previous: LinearModel | None = None,
) -> tuple[LinearModel, str | None]:
    """X is finite, and is a float array or canonical CSR. `previous` is a model to start from.

    Also returns why the model did not converge and what to try, or None.
    """
    run = Run(settings.tol, settings.max_time, "gap")
    # Any copy of X is gone before the model is checked, which lowers the peak of memory.
    fitted = Fit(LinearData(X, settings), y, weight, settings, run).model(previous)
    return checked(
        *fitted, lambda model: verify_linear(model, on_host(X), y, weight), settings, run
    )


class Fit:
    """The problems that one model needs: one, one for each class, or Crammer and Singer's."""

    def __init__(
        self, data: LinearData, y: Array, weight: Array, settings: LinearSettings, run: Run
    ) -> None:
        self.data, self.settings, self.run, self.form = data, settings, run, settings.form
        self.previous: LinearModel | None = None
        # The solver knows nothing of the rounding in a b that has absorbed offsets.
        self.doubtful = data.offsets is not None
        # Each function's last Newton matrix, which the next C updates. Copies share them.
        self.steps: dict[int, DirectStep] = {}
        self.labels: Array | None = None
        self.class_weight: Array | None = None
        if self.form.regresses:
            self.rows, self.n_functions = weight.nonzero()[0], 1
            self.targets = y[self.rows]
        else:
            self.labels, self.class_weight, self.rows, self.targets = _classes(
                y, weight, settings.class_weight
            )
            self.n_functions = 1 if len(self.labels) == 2 else len(self.labels)
        self.joint = self.form.loss == "crammer_singer" and self.n_functions > 1
        self.side_by_side = self.n_functions > 1 and not self.joint
        self.cost = self.form.C * (weight if len(self.rows) == len(weight) else weight[self.rows])
        # Against the rest, a class's weight counts only in that class's own problem.
        if self.class_weight is not None and settings.class_weight and not self.side_by_side:
            self.cost *= self.class_weight[self.targets]
        if self.form.loss == "crammer_singer" and not self.joint:
            self.form, self.cost = replace(self.form, loss="hinge"), 2 * self.cost
        self.large = data.X.size >= _THREADED_ENTRIES
        self.threads = thread_count(settings.n_jobs) if self.large else 1
        shares = self.n_functions if self.side_by_side else 1
        self.design = data.design(max(1, self.threads // shares))
        self.aim = aim_for(settings, data.X.size)
        refuse_overflow(self.design, self.cost)

    def times(self, factor: float) -> "Fit":
        """The same problems with C multiplied."""
        fit, C = copy.copy(self), factor * self.form.C
        fit.form, fit.cost = replace(self.form, C=C), factor * self.cost
        fit.settings = replace(self.settings, form=replace(self.settings.form, C=C))
        refuse_overflow(fit.design, fit.cost)
        return fit

    def model(self, previous: LinearModel | None) -> tuple[LinearModel, bool]:
        """The model, and whether rounding could have flattered its gap."""
        # Any model with the same functions will do, as a poor start only costs time.
        if (
            previous is not None
            and previous.weights.shape == (self.n_functions, self.data.X.shape[1])
            and np.array_equal(np.asarray(previous.classes), np.asarray(self.labels))
        ):
            self.previous = previous
        with one_blas_thread() if self.large else nullcontext():
            return self._assemble(self._solve()), self.doubtful

    def _solve(self) -> Iterable[Function]:
        if self.joint:
            return self._solve_jointly()
        return each(self._solve_one, range(self.n_functions), self.threads, self.run.stop)

    def _terms(self, m: int) -> Terms:
        rows, cost = self.rows, self.cost
        if self.form.regresses:
            return Terms.of(self.form, rows, self.targets, cost)
        own = self.targets == (m if self.side_by_side else 1)
        if self.side_by_side and self.class_weight is not None:
            cost = cost * np.where(own, self.class_weight[m], 1.0)
        return Terms.of(self.form, rows, np.subtract(own, ~own, dtype=np.float64), cost)

    def _previous(self, previous: LinearModel, m: int) -> tuple[Array, Array]:
        """Function m's w, and its β for each of our rows, by row number, in proportion to C."""
        w = self.data.inward(dense(previous.weights[[m]])[0], previous.intercept[m])
        w[-1] *= self.form.intercept_scaling > 0
        beta = previous.multipliers(m, self.design.n_rows)
        return w, beta[self.rows] * (self.form.C / previous.formulation.C)

    def _start(self, m: int, terms: Terms) -> Point | None:
        if self.previous is None:
            return None
        w, beta = self._previous(self.previous, m)
        alpha = np.resize(beta, len(terms.row)) * terms.sign
        return Point(w, np.clip(alpha, 0.0, math.inf if self.form.squared else terms.cost))

    def _joint_start(self, problem: JointProblem) -> Point | None:
        if self.previous is None:
            return None
        functions = [self._previous(self.previous, m) for m in range(self.n_functions)]
        w, beta = zip(*functions, strict=True)
        alpha = np.maximum(-np.column_stack(beta), 0.0) * problem.others()
        alpha *= (self.cost / np.maximum(alpha.sum(axis=1), self.cost))[:, None]
        return Point(np.stack(w), alpha)

    def _solve_one(self, m: int) -> Function:
        terms, budget = self._terms(m), budget_for(self.settings, self.run)
        with np.errstate(all="ignore"):
            problem = Problem(self.design, self.form, terms)
            found = solve(problem, self._start(m, terms), self.aim, budget, self._step(m, problem))
        self._check_rounding(found, terms.cost)
        beta = terms.net(found.point.alpha, self.form)
        return Function.of(found.point.w, self.rows, beta, found, budget.steps)

    def _step(self, m: int, problem: Problem) -> DirectStep | None:
        if self.previous is None or self.n_functions * self.design.width**2 > _KEPT_ENTRIES:
            return None
        if m not in self.steps:
            self.steps[m] = DirectStep(problem)
        return self.steps[m].rescaled(problem)

    def _solve_jointly(self) -> list[Function]:
        budget = budget_for(self.settings, self.run)
        terms = JointTerms(self.rows, self.targets, self.cost)
        problem = JointProblem(self.design, self.form, terms, self.n_functions)
        with np.errstate(all="ignore"):
            found = solve_jointly(problem, self._joint_start(problem), self.aim, budget)
        self._check_rounding(found, self.cost)
        functions = zip(found.point.w, problem.signed(found.point.alpha).T, strict=True)
        return [Function.of(w, self.rows, beta, found, budget.steps) for w, beta in functions]

    def _check_rounding(self, found: Evidence, cost: Array) -> None:
        if rounding_may_show(found, self.design, cost, self.settings.tol):
            self.doubtful = True

    def _assemble(self, solved: Iterable[Function]) -> LinearModel:
        weights = np.zeros((self.n_functions, self.data.X.shape[1]), order="F")
        intercept, functions = np.empty(self.n_functions), []
        for m, function in enumerate(solved):
            intercept[m] = self.data.outward(function.w, weights[m])
            functions.append(function._replace(w=np.empty(0)))
        labelled = self.labels, self.class_weight
        return model_of(functions, weights, intercept, self.design.n_rows, self.settings, *labelled)


def aim_for(settings: LinearSettings, entries: int) -> float:
    return min(_AIM * settings.tol, _TOY_GAP if entries <= _TOY_ENTRIES else 1.0)


def budget_for(settings: LinearSettings, run: Run) -> Budget:
    return Budget(run, sys.maxsize if settings.max_iter < 0 else int(settings.max_iter))


def refuse_overflow(design: Design, cost: Array) -> None:
    if not design.typical_length * max(cost.max(), 1.0) < _LARGEST_SQUARE:
        raise InputError("C times the squares of X overflows. Scale the columns, or lower C.")


def _classes(y: Array, weight: Array, class_weight: Any) -> tuple[Array, Array, Array, Array]:
    """The labels, their weights, the rows that have weight, and those rows' class numbers."""
    if class_weight is None and y.dtype.kind in "fiub" and weight.min() > 0:
        # Two classes need no sorting, which would be a tenth of a quick fit.
        labels = np.array([y.min(), y.max()], y.dtype)
        second = y == labels[1]
        if (second != (y == labels[0])).all():
            return labels, np.ones(2), np.arange(len(y)), second.view(np.int8)
    classes = group_by_class(y, weight, class_weight)
    assert classes.labels is not None
    assert classes.class_weight is not None
    label = np.full(len(y), -1)
    label[classes.rows] = np.arange(len(classes.labels)).repeat(np.diff(classes.bounds))
    rows = (label >= 0).nonzero()[0]
    return classes.labels, classes.class_weight, rows, label[rows]
