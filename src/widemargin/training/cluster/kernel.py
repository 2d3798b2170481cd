"""Fitting a kernel model to rows on a cluster."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
from distributed import Future
from scipy import sparse

from widemargin.compute.budgets import CACHE_SHARE, cache_bytes
from widemargin.compute.cluster.chunks import Chunks, Shard, stacked
from widemargin.compute.cluster.lines import Prepared
from widemargin.compute.rows import Frame, prepare
from widemargin.core.arrays import Array, Matrix
from widemargin.core.builders import build
from widemargin.core.dual import Batch, bounds_of
from widemargin.core.formulation import Formulation
from widemargin.model.kernel_model import KernelModel
from widemargin.model.pairs import class_pairs
from widemargin.solvers.cluster.core import CoreSetup
from widemargin.solvers.cluster.kernel_solver import Answer, ClusterSolver
from widemargin.solvers.cluster.state import Team
from widemargin.solvers.kernel.setup import Setup
from widemargin.solvers.progress import Run
from widemargin.training.cluster.start import start
from widemargin.training.cluster.summary import class_numbers, class_summary, sample_rows, spread_of
from widemargin.training.cluster.verify import kernel_sums
from widemargin.training.data import Classes, resolve_gamma, single_group, tolerance
from widemargin.training.kernel.assembly import Part, assemble
from widemargin.training.kernel.calibration import FOLDS, Calibrator
from widemargin.training.kernel.fit import (
    Fit,
    batch_spans,
    bounded,
    concluded,
    kernel_setup,
    tubeless,
)
from widemargin.training.kernel.outcome import check_nu, refuse_collapse
from widemargin.training.kernel.settings import Settings

# A sparse copy must be this much smaller to make up for being slower to index.
_COMPRESS_BELOW = 0.5
# SciPy's conversion takes several times its input's memory, so it gets this much at a time.
_BLOCK_ENTRIES = 2**20


def fit_kernel_model(chunks: Chunks, settings: Settings) -> Fit:
    fit = _ClusterFit(chunks, settings)
    parts = class_pairs(len(fit.counts)) if settings.form.classifies else np.zeros((1, 1), np.int64)
    # The limit on a batch is for one machine's memory, and so it applies to each shard.
    spans = batch_spans(fit.counts[parts].sum(axis=1) // len(fit.shards), fit.copies)
    model = fit.assemble([fit.solve(parts[span]) for span in spans])
    check = partial(kernel_sums, chunks, settings.class_weight)
    return concluded(model, fit.team.setup, settings, check)


class _ClusterFit:
    """`classes` has one row for each class, with that class's whole weight."""

    def __init__(self, chunks: Chunks, settings: Settings) -> None:
        self.settings, form, crew = settings, settings.form, chunks.crew
        run, shards = Run(settings.tol, settings.max_time), chunks.shards()
        if form.classifies:
            self.classes, self.counts = class_summary(chunks, settings.class_weight)
            check_nu(form, self.classes)
            shards = crew.map(_with_class_numbers, shards, classes=self.classes)
        else:
            self.classes = single_group(np.array([chunks.total_weight]))
            self.counts = chunks.bounds[-1:]
        # Two rows can stand for any target's weight and variance.
        spread = math.sqrt(spread_of(chunks, target=True)) if form.regresses else 0.0
        run.tol = tolerance(
            settings, spread * np.array([-1, 1]), np.full(2, chunks.total_weight / 2)
        )
        gamma = resolve_gamma(settings, chunks.n_columns, partial(spread_of, chunks, target=False))
        self.copies = FOLDS if settings.probability else 1
        shared, sample = self.copies * max(1, len(self.counts) - 1), sample_rows(chunks)
        resolved = replace(settings, gamma=gamma)
        setup = kernel_setup(sample, np.ones(sample.shape[0]), resolved, run.tol, shared, run)
        self.team = _team(chunks, shards, setup, settings.cache_size)
        self.compressed = _is_worth_compressing(sample) and not self.team.frame.dense
        shards = crew.map(_compressed, shards) if self.compressed else shards
        self.shards = crew.map(
            Prepared.of,
            shards,
            frame=self.team.frame,
            dtype=self.team.dtype,
            n_rows=chunks.shape[0],
        )

    def solve(self, parts: Array) -> tuple[Shard, Part]:
        """The support vectors of these problems, and their share of the model."""
        setup, form = self.team.setup, bounded(self.team.setup)
        solver, (core, solution) = self._solve(self.team, form, parts)
        if simpler := tubeless(form, core.dual, solution):
            team = replace(self.team, setup=replace(setup, form=simpler))
            solver, (core, solution) = self._solve(team, simpler, parts)
        batch = replace(core.dual.batch, parts=parts)
        at_bound = np.abs(solution.beta) >= form.C * core.shard.weight[batch.rows]
        refuse_collapse(setup.form, self.classes, batch, solution, at_bound)
        sigmoids = None
        if self.settings.probability:
            sigmoids = self._calibrate(solver.around_margin(Answer(core, solution)))
        part = Part.of(batch, solution, sigmoids)
        used = np.unique(part.rows)
        return core.shard.take(used), part._replace(rows=core.shard.numbers[part.rows])

    def _solve(self, team: Team, form: Formulation, parts: Array) -> tuple[ClusterSolver, Answer]:
        state = start(team, self.shards, form, parts, self.classes.weight, self.counts)
        solver = ClusterSolver(state, parts)
        return solver, solver.solve()

    def _calibrate(self, answer: Answer) -> Array:
        (core, solution), factors = answer, self.classes.class_weight
        assert factors is not None
        batch, shard = core.dual.batch, core.shard
        classes = Classes(None, None, batch.segment_rows, batch.segment_bounds, shard.weight)
        calibrator = Calibrator(
            core.setup, classes, shard.weight / factors[shard.y], self.settings.seed
        )
        solved = solution.beta, solution.score, solution.decision
        return calibrator.fit(batch, *solved, self.settings.form.C)

    def assemble(self, found: list[tuple[Shard, Part]]) -> KernelModel:
        shard = Shard.joined([vectors for vectors, _ in found])
        shard = shard.take(np.unique(shard.numbers, return_index=True)[1])
        parts = [part._replace(rows=shard.numbers.searchsorted(part.rows)) for _, part in found]
        y = shard.y if self.settings.form.classifies else np.zeros(len(shard.y), np.int64)
        bounds = bounds_of(np.bincount(y, minlength=len(self.counts)))
        classes = self.classes._replace(rows=y.argsort(kind="stable"), bounds=bounds)
        X = shard.X.toarray() if self.compressed else shard.X
        model = assemble(X, self.team.setup, classes, parts)
        return replace(model, support=shard.numbers[model.support])


def _is_worth_compressing(sample: Matrix) -> bool:
    """Rows go to the driver many times, so dense ones that are mostly zeros are kept sparse."""
    if sparse.issparse(sample):
        return False
    return bool(np.count_nonzero(sample) * (sample.itemsize + 4) < _COMPRESS_BELOW * sample.nbytes)


def _compressed(shard: Shard) -> Shard:
    blocks = np.array_split(shard.X, 1 + shard.X.size // _BLOCK_ENTRIES)
    return shard._replace(X=stacked([sparse.csr_matrix(block) for block in blocks]))


def _with_class_numbers(shard: Shard, classes: Classes) -> Shard:
    assert classes.class_weight is not None
    numbers, known = class_numbers(shard.y, classes)
    return shard._replace(y=numbers, weight=shard.weight * known * classes.class_weight[numbers])


def _team(chunks: Chunks, shards: list[Future], sample: Setup, cache_size: float | None) -> Team:
    """The precision is chosen as in a local fit, from the sample and each shard's longest row."""
    longest, weights = zip(*chunks.crew.ask(_extremes, shards, frame=sample.frame), strict=True)
    setup = CoreSetup.of(sample, stacked([sample.X, *longest]))
    everyone = Batch.of_rows(np.zeros(1, np.int64), np.arange(2))
    dual = build(bounded(setup), everyone, np.ones(1), np.array([max(weights)]))
    work = setup.first_workspace(replace(dual, batch=replace(everyone, sizes=chunks.bounds[-1:])))
    workers = chunks.crew.workers().values()
    budget = sum(CACHE_SHARE * (worker.memory or sample.cache_bytes) for worker in workers)
    if cache_size is not None:
        budget = len(workers) * cache_bytes(cache_size)
    return Team(
        chunks.crew,
        setup,
        work.frame,
        work.dtype,
        n_shards=len(shards),
        threads=sum(worker.threads for worker in workers),
        seconds_per_value=work.seconds_per_value * setup.threads,
        cache_values=int(work.dear * budget / (work.dtype.itemsize * len(shards))),
    )


def _extremes(shard: Shard, frame: Frame) -> tuple[Matrix, float]:
    """The longest row, and the largest weight."""
    lengths = prepare(shard.X, frame, np.float32, 1)[1]
    return shard.X[[np.nan_to_num(lengths, nan=np.inf).argmax()]], shard.weight.max()
