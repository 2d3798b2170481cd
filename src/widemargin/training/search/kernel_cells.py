"""A kernel model's folds, at one gamma and each of a rising series of C.

The folds and class pairs are problems over the same segments of rows, so they share one kernel
cache, which also outlives each C. A row that a fold does not train on has the box [0, 0].
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import numpy as np

from widemargin.compute.budgets import cache_bytes, thread_count
from widemargin.core.arrays import Array, Matrix
from widemargin.core.builders import decision
from widemargin.core.dual import Batch, bounds_of
from widemargin.model.pairs import by_class, class_pairs, class_scores, positive, votes
from widemargin.model.probability import class_probabilities
from widemargin.solvers.kernel.setup import Setup
from widemargin.solvers.progress import Run
from widemargin.training.data import Classes, tolerance
from widemargin.training.kernel.calibration import FOLDS, Calibrator
from widemargin.training.kernel.fit import batch_spans, kernel_setup, slot_targets
from widemargin.training.kernel.settings import Settings
from widemargin.training.search.folds import Folds, HeldOut
from widemargin.training.search.kernel_path import KernelPath, Precisions
from widemargin.training.search.wide_rows import WideRows, is_wide

# Folds go along C together up to this many slots. Each takes at most about this much memory.
_GROUP_SLOTS, _SLOT_BYTES = 1_000_000, 400
# And up to this many held-out values, one for each class pair and row, of about 24 bytes each.
_GROUP_HELD_VALUES = 16_000_000


def folds_that_fit(folds: Folds) -> int:
    """How many folds' held-out values may be kept at once."""
    pairs = len(class_pairs(max(len(folds.everyone.bounds) - 1, 2)))
    return _GROUP_HELD_VALUES // (pairs * max(len(fold.test) for fold in folds.splits))


def _problems_at_once(device: str) -> int:
    """Room for more than the folds and pairs goes to further values of C."""
    return 1 if device == "cpu" else 128


@dataclass(frozen=True, eq=False)
class KernelCells:
    """X is from `solver_rows`. The settings' own C and gamma are not used."""

    X: Matrix
    folds: Folds
    settings: Settings

    @cached_property
    def tol(self) -> float:
        """The least that a separate fit on any fold would use."""
        y, weight = self.folds.y, self.folds.weight
        return min(tolerance(self.settings, y, fold.weights(weight)) for fold in self.folds.splits)

    @cached_property
    def _wide(self) -> WideRows | None:
        return WideRows(self.X) if is_wide(self.X, self.settings) else None

    def side_by_side(self) -> int:
        """How many gammas may be worked on at once. Each must have room for its whole matrix."""
        if self.settings.device != "cpu":
            return 1
        each = 16 * (len(self.folds.y) ** 2 + self.X.size)
        fitting = cache_bytes(self.settings.cache_size) // each
        return max(1, min(thread_count(self.settings.n_jobs), fitting))

    def paths(
        self, gamma: float | None, Cs: Sequence[float], run: Run, sharers: int = 1
    ) -> Iterator[Iterator[list[HeldOut]]]:
        """For each group of folds, for each C, the folds' results.

        `sharers` calls like this one divide the cache among them.
        """
        X, everyone = self.X, self.folds.everyone
        settings = replace(self.settings, C=1.0, gamma=gamma or 0.0)
        if self._wide:
            matrix = self._wide.kernel_matrix(gamma, thread_count(settings.n_jobs), run)
            if matrix is not None:
                X, settings = matrix, replace(settings, kernel="precomputed")
        n_classes = len(everyone.bounds) - 1
        pairs_each, pairs = max(n_classes - 1, 1), len(class_pairs(max(n_classes, 2)))
        room = min(_GROUP_SLOTS // (pairs_each * len(everyone.rows)), folds_that_fit(self.folds))
        for numbers in self.folds.groups(room):
            width = min(_problems_at_once(settings.device) // pairs, 4 * room) // len(numbers)
            width = min(max(width, 1), len(Cs))
            shared = max(width * max(len(numbers) * pairs_each, pairs), FOLDS * pairs_each)
            setup = kernel_setup(X, self.folds.weight, settings, self.tol, shared, run)
            # The folds' own arrays come out of the budget, unless that leaves little of it.
            share = setup.cache_bytes // sharers
            own = _SLOT_BYTES * width * len(numbers) * pairs_each * len(everyone.rows)
            setup.cache_bytes = max(share - own, share // 4)
            # A held-out value depends on the violation alone.
            setup.gap_limit = np.inf
            yield _Group(setup, self.folds, numbers, width, settings).results(Cs)


class _Group:
    """`width` copies of some folds. A *member* is one copy of one fold, with its class pairs."""

    def __init__(
        self, setup: Setup, folds: Folds, numbers: range, width: int, settings: Settings
    ) -> None:
        setups = Precisions(setup)
        self.setup, self.folds, self.numbers, self.width = setups.rough, folds, numbers, width
        self.settings, everyone = settings, folds.everyone
        self.classes = [folds.classes(number) for number in numbers]
        own_parts = [_parts(own, everyone) for own in self.classes] * width
        parts, counts = np.concatenate(own_parts), np.array([*map(len, own_parts)])
        self.copy, fold = np.divmod(np.arange(len(counts)).repeat(counts), len(numbers))
        tests = [folds.splits[number].test for number in numbers]
        test_rows, test_bounds = np.concatenate(tests), bounds_of(np.array([*map(len, tests)]))
        weights = np.stack([own.weight for own in self.classes])
        sizes = np.diff(everyone.bounds)[parts].sum(axis=1)
        self.spans, self.paths = batch_spans(sizes, 1, settings.device), []
        for span in self.spans:
            batch = Batch.of_segments(everyone.rows, everyone.bounds, parts[span])
            held = Batch.of_segments(test_rows, test_bounds, fold[span, None])
            y = slot_targets(setup.form, batch, folds.y)
            weight = weights[batch.spread(fold[span]), batch.rows]
            self.paths.append(KernelPath(setups, batch, held, y, weight))
        # Where each member's problems and slots start.
        self.firsts = bounds_of(counts)
        self.slot_firsts = bounds_of(sizes)[self.firsts]
        self.calibrators: dict[int, Calibrator] = {}

    def results(self, Cs: Sequence[float]) -> Iterator[list[HeldOut]]:
        count = len(self.numbers)
        for first in range(0, len(Cs), self.width):
            now = Cs[first : first + self.width]
            each = np.pad(np.array(now, np.float64), (0, self.width - len(now)))[self.copy]
            for span, path in zip(self.spans, self.paths, strict=True):
                path.advance(each[span])
            for copy, C in enumerate(now):
                members = range(copy * count, (copy + 1) * count)
                yield [self._held_out(member, C) for member in members]

    def _joined(self, part: Callable[[KernelPath], Array]) -> Array:
        return np.concatenate([part(path) for path in self.paths])

    def _held_out(self, member: int, C: float) -> HeldOut:
        k, (first, end) = member % len(self.numbers), self.firsts[member : member + 2]
        values = np.empty((end - first, len(self.folds.splits[self.numbers[k]].test)))
        for span, path in zip(self.spans, self.paths, strict=True):
            if (low := max(first, span.start)) < (high := min(end, span.stop)):
                path.write_values(low - span.start, values[low - first : high - first])
        solved = bool(self._joined(lambda path: path.converged)[first:end].all())
        sigmoids = partial(self._sigmoids, member, C) if self.settings.probability else None
        return _from_pairs(self.numbers[k], self.classes[k].labels, solved, values.T, sigmoids)

    def _calibrator(self, k: int) -> Calibrator:
        if k not in self.calibrators:
            weight = self.folds.splits[self.numbers[k]].weights(self.folds.weight)
            self.calibrators[k] = Calibrator(
                self.setup, self.classes[k], weight, self.settings.seed
            )
        return self.calibrators[k]

    def _sigmoids(self, member: int, C: float) -> Array:
        """Calibrated as a separate fit would be, on the fold's own training rows alone."""
        k, slots = member % len(self.numbers), slice(*self.slot_firsts[member : member + 2])
        own, trained = self.classes[k], self._joined(lambda path: path.weight)[slots] > 0
        batch = Batch.of_segments(own.rows, own.bounds, class_pairs(len(own.bounds) - 1))
        beta = self._joined(lambda path: path.beta)[slots][trained]
        score = self._joined(lambda path: path.score)[slots][trained]
        offset = self._joined(lambda path: path.offset)[slice(*self.firsts[member : member + 2])]
        found = decision(self.setup.form, offset[:, None])
        return self._calibrator(k).fit(batch, beta, score, found, C)


def _parts(own: Classes, everyone: Classes) -> Array:
    """A fold's problems, as segments of everyone's rows. It may lack some classes."""
    if own.labels is None or everyone.labels is None:
        return np.zeros((1, 1), np.int64)
    return everyone.labels.searchsorted(own.labels)[class_pairs(len(own.labels))]


def _from_pairs(
    fold: int,
    labels: Array | None,
    converged: bool,
    values: Array,
    sigmoids: Callable[[], Array] | None,
) -> HeldOut:
    """`values` is (n_held_out, n_pairs). `sigmoids` calibrates the pairs, where that is wanted."""
    n_classes = 0 if labels is None else len(labels)
    decision_values = partial(by_class, values, n_classes)

    def predictions() -> Array:
        if labels is None:
            return decision_values()
        if probabilities:
            return labels[probabilities().argmax(axis=1)]
        if n_classes == 2:
            return labels[positive(values[:, 0]).astype(np.intp)]
        wins = votes(values, n_classes)
        winners, tied = wins.argmax(axis=1), (wins == wins.max(axis=1)[:, None]).sum(axis=1) > 1
        if tied.any():
            winners[tied] = class_scores(values[tied], n_classes).argmax(axis=1)
        return labels[winners]

    probabilities = sigmoids and cache(lambda: class_probabilities(values, sigmoids(), n_classes))
    return HeldOut(fold, labels, converged, predictions, decision_values, probabilities)
