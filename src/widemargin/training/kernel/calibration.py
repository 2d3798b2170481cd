"""Calibrating each class pair's decision values into probabilities.

A sigmoid is fitted to cross-validated decision values (Platt's method). The folds are one more
batch, with held-out rows in the box [0, 0]. They start from the fit's solution, and leave each
held-out row's prediction in its score. Where the fit cached its lines, the folds use its segments
and so its cache. Otherwise they use only the rows near the margin.
"""

from dataclasses import replace

import numpy as np

from widemargin.compute.cuda.resident import on_host
from widemargin.core.arrays import Array, Matrix
from widemargin.core.builders import Decision, build, move_start
from widemargin.core.dual import Batch, bounds_of, ranges
from widemargin.core.formulation import Formulation
from widemargin.solvers.kernel.setup import Setup
from widemargin.solvers.kernel.solve import solve
from widemargin.training.data import Classes
from widemargin.training.kernel.sigmoids import fit_sigmoids

FOLDS = 5
# A sigmoid has two parameters, so folds stop once this many rows of each class are held out.
_ENOUGH_ROWS = 500
# Decision values this accurate move a probability by less than the choice of folds does.
_FOLD_TOL, _FOLD_TOL_FACTOR = 0.1, 100
# Decision values that vary by less than this are not resolved any further.
_LEAST_UNIT = 1e-6
# A fold has about half of the rows at the least, so its values need no more stretching than this.
_MOST_STRETCH = 2
# Data is discrete if under this share of its rows occur once. Oversampling leaves far more.
_UNSEEN_SHARE = 0.05
# Fewer copies of a row than this may be only a table that was joined to itself.
_MANY_COPIES = 10
# Each class brings half as many rows again as it has support vectors, and this many more.
_SPARE_ROWS = 32
# A hard margin's folds get a box this many times its largest coefficient.
_HARD_BOX = 100
_HASH_ENTRIES = 2**16


class Calibrator:
    def __init__(self, setup: Setup, classes: Classes, sample_weight: Array, seed: int) -> None:
        self.setup, self.classes = setup, classes
        # Identical rows share a rank, and so a fold. Ranks follow a hash, and not the rows' order.
        hashes = row_hashes(on_host(setup.X), seed)
        groups, firsts = Batch.of_rows(classes.rows, classes.bounds), classes.bounds[:-1]
        rows = classes.rows[np.lexsort((hashes[classes.rows], groups.spread(firsts)))]
        changes = np.append(0, hashes[rows[1:]] != hashes[rows[:-1]]).cumsum()
        self.rank = np.zeros(len(classes.weight), np.int64)
        self.rank[rows] = changes - groups.spread(changes[firsts])
        self.distinct = self.rank[rows[classes.bounds[1:] - 1]] + 1
        self.counts = np.maximum(groups.total(sample_weight[rows]), self.distinct)
        is_first = np.diff(changes, prepend=-1) != 0
        is_first[firsts] = True
        self.recurs = np.zeros(len(classes.weight), np.bool_)
        self.recurs[rows] = _recurring(hashes[rows], is_first.nonzero()[0])

    def fit(self, batch: Batch, beta: Array, score: Array, found: Decision, C: float) -> Array:
        """(n_pairs, 2) the sigmoids' A and B, for the batch's solution at this C."""
        offset, scale = found.offset, batch.spread(found.scale)
        beta, score = beta / scale, score / scale
        values, weight = score + batch.spread(offset) / scale, self.classes.weight[batch.rows]
        smallest = self.distinct[batch.parts].min(axis=1)
        folds = np.minimum(smallest, FOLDS)
        # A class of one row cannot be held out, so that pair is calibrated on its training values.
        solved = np.minimum(-(-_ENOUGH_ROWS * folds // smallest), folds) * (folds > 1)
        fold = self.rank[batch.rows] % batch.spread(folds)
        if solved.any() and not self.setup.run.out_of_time:
            # Any classifier's solution is also that of C-SVC with this box.
            reach = weight * C / np.abs(scale)
            if np.inf == C:
                largest = np.maximum.reduceat(np.abs(beta), batch.bounds[:-1])
                reach = _HARD_BOX * batch.spread(largest)
            copies, slots, held = self._folds(batch, solved, fold, values, beta)
            held &= ~self.recurs[batch.rows[slots]]
            form = Formulation("c_svc")
            dual = build(form, copies, batch.sides()[slots], reach[slots] * ~held)
            move_start(dual, beta[slots])
            # At a tiny C or gamma the values hardly vary, and the sigmoid magnifies their errors.
            starts = batch.bounds[:-1]
            widths = np.maximum.reduceat(values, starts) - np.minimum.reduceat(values, starts)
            unit = float(np.clip(widths.min() / 2, _LEAST_UNIT, 1))
            tol = min(_FOLD_TOL * unit, _FOLD_TOL_FACTOR * self.setup.tol)
            setup = replace(self.setup, form=form, tol=tol, gap_limit=np.inf)
            refit = solve(setup, dual, (beta[slots], score[slots]))
            aligned = _aligned(copies, refit.score, values[slots], weight[slots] * ~held)
            values[slots[held]] = aligned[held]
            weight = weight * ((fold < batch.spread(solved)) | batch.spread(solved == 0))
        return fit_sigmoids(batch, values, weight, self.counts[batch.parts])

    def _folds(
        self, batch: Batch, solved: Array, fold: Array, values: Array, beta: Array
    ) -> tuple[Batch, Array, Array]:
        """Each pair's first `solved` folds: a batch, its slots in `batch`, and those held out."""
        pair, slots = np.arange(len(solved)).repeat(solved), np.arange(len(batch.rows))
        if self.setup.caches_dear_rows:
            kept = batch
            copies = Batch.of_segments(batch.segment_rows, batch.segment_bounds, batch.parts[pair])
        else:
            slots = _near_margin(batch, values, beta)
            kept = batch.subset(slots)
            shared = Batch.of_segments(kept.rows, kept.bounds, pair[:, None])
            copies = Batch.of_rows(shared.rows, shared.bounds)
        slots = slots[ranges(kept.bounds[pair], kept.bounds[pair + 1])[0]]
        number = np.arange(len(pair)) - bounds_of(solved)[pair]
        return copies, slots, fold[slots] == copies.spread(number)


def _recurring(hashes: Array, firsts: Array) -> Array:
    """The rows that new data will hold again. Each run from `firsts` is one class's copies of one.

    They are never held out. One with two labels would be handed to the other class, which reverses
    its value. And a fold that lacks a whole category says nothing of a model that has it.
    """
    copies = np.diff(firsts, append=len(hashes))
    _, kinds, labels = np.unique(hashes[firsts], return_inverse=True, return_counts=True)
    is_discrete = np.count_nonzero(copies == 1) < _UNSEEN_SHARE * len(hashes)
    return ((labels[kinds] > 1) | (is_discrete & (copies >= _MANY_COPIES))).repeat(copies)


def _aligned(copies: Batch, scores: Array, fitted: Array, seen: Array) -> Array:
    """Each fold's values, given the fit's mean and spread over the rows that both trained on.

    Where every row is at its bound, a fold's w is shorter, and its b may be a whole margin away.
    """
    share = seen / copies.spread(copies.total(seen))
    own, wanted = (each - copies.spread(copies.total(share * each)) for each in (scores, fitted))
    own_variance, variance = copies.total(share * own**2), copies.total(share * wanted**2)
    ratio = np.divide(variance, own_variance, np.ones(len(variance)), where=own_variance > 0)
    return own * copies.spread(np.sqrt(ratio).clip(1, _MOST_STRETCH)) + (fitted - wanted)


def _near_margin(batch: Batch, values: Array, beta: Array) -> Array:
    """The support vectors, and the rows that might replace them in a fold.

    Leaving out any other row changes nothing, so its decision value is already a held-out one.
    """
    margins, near = batch.sides() * values, beta != 0
    parts = Batch.of_rows(batch.rows, batch.part_bounds)
    wanted = 3 * parts.total(near.astype(np.int64)) // 2 + _SPARE_ROWS
    limits = np.full(len(wanted), np.inf)
    for part in (wanted < parts.sizes).nonzero()[0].tolist():
        last = wanted[part] - 1
        limits[part] = np.partition(margins[parts.spans[part]], last)[last]
    return (near | (margins <= parts.spread(limits))).nonzero()[0]


def row_hashes(X: Matrix, seed: int) -> Array:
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
