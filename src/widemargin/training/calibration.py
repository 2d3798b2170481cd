"""Calibrating each class pair's decision values into probabilities.

A sigmoid is fitted to cross-validated decision values (Platt's method). The folds are one more
batch over the fit's own segments, with held-out rows in the box [0, 0]. So they use its cache,
start from its solution, and leave each held-out row's prediction in its score.
"""

from dataclasses import replace

import numpy as np

from widemargin.core.arrays import Array, Matrix
from widemargin.core.builders import build, move_start
from widemargin.core.dual import Batch, bounds_of
from widemargin.core.formulation import Formulation
from widemargin.solvers.kernel_solver import Solution, solve
from widemargin.solvers.setup import Setup
from widemargin.training.data import Classes
from widemargin.training.sigmoids import fit_sigmoids

FOLDS = 5
# A sigmoid has two parameters, so folds stop once this many rows of each class are held out.
_ENOUGH_ROWS = 500
# Decision values this accurate move a probability by less than the choice of folds does.
_FOLD_TOL = 0.1
# A hard margin's folds get a box this many times its largest coefficient.
_HARD_BOX = 100
_HASH_ENTRIES = 2**16


class Calibrator:
    def __init__(self, setup: Setup, classes: Classes, sample_weight: Array, seed: int) -> None:
        self.setup, self.classes = setup, classes
        # Identical rows share a rank, and so a fold. Ranks follow a hash, and not the rows' order.
        hashes, self.rank = _row_hashes(setup.X, seed), np.zeros(len(classes.weight), np.int64)
        members = np.split(classes.rows, classes.bounds[1:-1])
        for rows in members:
            self.rank[rows] = np.unique(hashes[rows], return_inverse=True)[1]
        self.distinct = np.array([self.rank[rows].max() + 1 for rows in members])
        self.counts = np.maximum([sample_weight[rows].sum() for rows in members], self.distinct)

    def fit(self, batch: Batch, solution: Solution) -> Array:
        """(n_pairs, 2) the sigmoids' A and B."""
        offset, scale, _ = solution.decision
        scale = batch.spread(np.where(scale > 0, scale, 1.0))
        beta, score = solution.beta / scale, solution.score / scale
        values, weight = score + batch.spread(offset) / scale, self.classes.weight[batch.rows]
        smallest = self.distinct[batch.parts].min(axis=1)
        folds = np.minimum(smallest, FOLDS)
        # A class of one row cannot be held out, so that pair is calibrated on its training values.
        solved = np.minimum(-(-_ENOUGH_ROWS * folds // smallest), folds) * (folds > 1)
        fold = self.rank[batch.rows] % batch.spread(folds)
        if solved.any() and not self.setup.run.out_of_time:
            # Any classifier's solution is also that of C-SVC with this box.
            reach = weight * self.setup.form.C / scale
            if np.inf == self.setup.form.C:
                reach = _HARD_BOX * batch.spread(
                    np.maximum.reduceat(np.abs(beta), batch.bounds[:-1])
                )
            slots, held_out = self._cross_validate(batch, solved, fold, reach, beta, score)
            values[slots] = held_out
            weight = weight * ((fold < batch.spread(solved)) | batch.spread(solved == 0))
        return fit_sigmoids(batch, values, weight, self.counts[batch.parts])

    def _cross_validate(
        self, batch: Batch, solved: Array, fold: Array, reach: Array, beta: Array, score: Array
    ) -> tuple[Array, Array]:
        """The slots that the first `solved` folds of each pair hold out, and their decision values."""
        pair = np.arange(len(solved)).repeat(solved)
        copies = Batch.of_segments(batch.segment_rows, batch.segment_bounds, batch.parts[pair])
        slots = np.arange(len(copies.rows)) + copies.spread(batch.bounds[pair] - copies.bounds[:-1])
        held = fold[slots] == copies.spread(np.arange(len(pair)) - bounds_of(solved)[pair])
        form = Formulation("c_svc")
        dual = build(form, copies, copies.sides(), reach[slots] * ~held)
        move_start(dual, beta[slots])
        setup = replace(self.setup, form=form, tol=_FOLD_TOL, gap_limit=np.inf)
        found = solve(setup, dual, (beta[slots], score[slots]))
        return slots[held], (found.score + copies.spread(found.decision.offset))[held]


def _row_hashes(X: Matrix, seed: int) -> Array:
    """Equal for equal rows, whether they are dense or sparse."""
    salt = np.random.default_rng(seed).integers(2**64, dtype=np.uint64) | np.uint64(1)

    def terms(values: Array, columns: Array) -> Array:
        factors = _mixed((columns.astype(np.uint64) + np.uint64(1)) * salt) | np.uint64(1)
        return _mixed(np.add(values, 0.0, dtype=np.float64).view(np.uint64)) * factors

    if not isinstance(X, np.ndarray):
        running = np.append(np.uint64(0), terms(X.data, X.indices).cumsum())
        return np.diff(running[X.indptr])
    step, columns = 1 + _HASH_ENTRIES // X.shape[1], np.arange(X.shape[1])
    return np.concatenate(
        [terms(X[i : i + step], columns).sum(axis=1) for i in range(0, len(X), step)]
    )


def _mixed(bits: Array) -> Array:
    return bits ^ (bits >> np.uint64(32))
