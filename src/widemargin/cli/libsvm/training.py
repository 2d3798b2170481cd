"""What `widemargin svm-train` does once its flags are read. It never imports scikit-learn."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from widemargin.cli.libsvm.flags import laplace_lines, regression_figures
from widemargin.cli.options import tell
from widemargin.core.arrays import Array, Matrix
from widemargin.core.errors import InputError, quoted
from widemargin.files.libsvm.conversion import to_libsvm
from widemargin.files.libsvm.models import MAX_LABEL, LibsvmModel, model_text
from widemargin.files.libsvm.rows import LibsvmRows, read_libsvm
from widemargin.files.output import writing_whole
from widemargin.model.foreign import reordered
from widemargin.model.kernel_model import KernelModel
from widemargin.model.pairs import MAX_CLASSES, class_pairs
from widemargin.model.predict import decision_values
from widemargin.model.sparse_columns import compact, select_columns, used_columns
from widemargin.present.fits.option_words import LIBSVM
from widemargin.present.fits.progress import showing_progress
from widemargin.training.data import resolve_kernel
from widemargin.training.kernel import like_libsvm
from widemargin.training.kernel.fit import fit_kernel_model
from widemargin.training.kernel.settings import Settings

_LAPLACE_FOLDS = 5


class Training:
    def __init__(
        self, data: str, parameters: dict[str, Any], weights: dict[int, float], quiet: bool
    ) -> None:
        rows = read_libsvm(data)
        rows.check_magnitudes()
        self.y, self.quiet = rows.targets(), quiet
        largest_index = rows.X.shape[1] - 1
        gamma = parameters["gamma"] or 1 / max(largest_index, 1)
        self.settings = replace(Settings(**parameters), gamma=gamma)
        self.form = self.settings.form
        if self.form.classifies:
            self.y = _class_labels(rows, self.y)
            self.labels = like_libsvm.label_order(self.y)
            for label in set(weights) - set(self.labels.tolist()):
                tell([f"WARNING: -w names the class {label}, which {rows.source} does not have."])
        if weights:
            factors = {label: weights.get(label, 1.0) for label in self.labels.tolist()}
            self.settings = replace(self.settings, class_weight=factors)
        self.features, self.X = _columns(rows, self.settings.kernel == "precomputed")

    def cross_validate(self, n_folds: int) -> None:
        if len(self.y) < 2:
            raise InputError("-v needs at least two rows.")
        if n_folds > len(self.y):
            tell([f"WARNING: there are only {len(self.y)} rows, so each is a fold of its own."])
        predictions = self._held_out_predictions(n_folds)
        if self.form.regresses:
            error, correlation = regression_figures(predictions, self.y)
            print(f"Cross Validation Mean squared error = {error:g}")
            print(f"Cross Validation Squared correlation coefficient = {correlation:g}")
        else:
            print(f"Cross Validation Accuracy = {100 * np.mean(predictions == self.y):g}%")

    def fit_and_save(self, output: Path) -> None:
        if self.form.classifies and len(self.labels) == 1:
            tell([f"WARNING: every row is of class {self.labels[0]}, so the model predicts that."])
            stored, lines = self._one_class_only(), []
        else:
            model = self._fit(np.ones(len(self.y)))
            if self.form.classifies:
                model = reordered(model, like_libsvm.class_order(model, self.labels))
            stored = to_libsvm(model, model.classes, self.features)
            lines = [] if self.quiet else list(_account(model, self.y))
            if self.settings.probability and not self.form.classifies:
                stored = self._with_probabilities(stored, model)
        with writing_whole(output) as stream:
            stream.writelines(model_text(stored))
        if self.form.classifies:
            lines.append(f"Total nSV = {len(stored.coef)}")
        elif stored.prob_a is not None:
            lines.append(laplace_lines(f" {stored.prob_a[0]:g}"))
        if not self.quiet:
            print("\n".join(lines))

    def _fit(self, weight: Array) -> KernelModel:
        settings = replace(
            self.settings, probability=self.settings.probability and self.form.classifies
        )
        progress = nullcontext() if self.quiet else showing_progress("Training")
        with LIBSVM.rewording(), progress, np.errstate(over="ignore"):
            model, trouble = fit_kernel_model(self.X, self.y, weight, settings)
        tell([f"WARNING: {LIBSVM.reword(trouble)}"] if trouble else [])
        return like_libsvm.with_libsvm_intercept(model, self.X)

    def _held_out_predictions(self, n_folds: int) -> Array:
        classifies = self.form.classifies
        folds = like_libsvm.deal_folds(self.y, min(n_folds, len(self.y)), classifies)
        return like_libsvm.held_out_predictions(self.X, self.y, folds, classifies, self._fit)

    def _with_probabilities(self, stored: LibsvmModel, model: KernelModel) -> LibsvmModel:
        if self.form.name == "one_class":
            stored = replace(
                stored, marks=like_libsvm.density_marks(decision_values(model, self.X)[:, 0])
            )
        elif len(self.y) > 1:
            residuals = self.y - self._held_out_predictions(_LAPLACE_FOLDS)
            stored = replace(stored, prob_a=np.array([like_libsvm.laplace_scale(residuals)]))
        if stored.marks is None and stored.prob_a is None:
            tell(["WARNING: there are too few rows to estimate probabilities from."])
        return stored

    def _one_class_only(self) -> LibsvmModel:
        kernel = resolve_kernel(self.settings, self.X, np.ones(len(self.y)))
        nothing = sparse.csr_matrix((0, 1)), np.empty((0, 0)), np.empty(0)
        sigmoids = [np.empty(0)] * (2 * self.settings.probability)
        return LibsvmModel(self.form.name, kernel, *nothing, self.labels, np.array([0]), *sigmoids)


def _class_labels(rows: LibsvmRows, y: Array) -> Array:
    regression = "For a regression, add -s 3."
    for row in np.flatnonzero((y % 1 != 0) | (np.abs(y) > MAX_LABEL))[:1]:
        raise InputError(
            f"{rows.place(row)}: the label is {quoted(rows.labels[row])}, but a LIBSVM model's "
            f"classes are whole numbers up to {MAX_LABEL:,}. {regression} "
            "widemargin fit takes any labels."
        )
    if (count := len(np.unique(y))) > MAX_CLASSES:
        raise InputError(
            f"{rows.source} has {count:,} classes, and the limit is {MAX_CLASSES:,}. {regression}"
        )
    return y.astype(np.int64)


def _columns(rows: LibsvmRows, precomputed: bool) -> tuple[Array, Matrix]:
    """The feature index of each column that the solver gets, and those columns."""
    if precomputed:
        serials = rows.serial_numbers(rows.X.shape[1] - 1)
        distinct, places = np.unique(serials, return_inverse=True)
        kernel = select_columns(rows.X, distinct).toarray()
        return serials, kernel if np.array_equal(distinct, serials) else kernel[:, places]
    features = used_columns(rows.X) if rows.X.nnz else np.ones(1, np.int64)
    return features, compact(select_columns(rows.X, features))


def _account(model: KernelModel, y: Array) -> Iterator[str]:
    """LIBSVM's lines for each function, and then the certificate."""
    form, size = model.formulation, np.abs(model.coef)
    assert model.squared_norms is not None

    def total(values: Array) -> Array:
        return np.bincount(model.functions.ravel(), values.ravel(), len(model.intercept))

    bound, mass = form.C / np.abs(model.scale[model.functions]), total(size)
    objective, n_rows = model.squared_norms / 2, np.array([len(y)])
    unweighted = np.ones(len(mass), np.bool_)
    if model.classes is not None and model.class_weight is not None:
        bound = bound * model.class_weight.repeat(model.support_counts)[:, None]
        pairs = class_pairs(len(model.classes))
        n_rows = np.array([np.count_nonzero(y == label) for label in model.classes])[pairs].sum(1)
        unweighted = np.ptp(model.class_weight[pairs], axis=1) == 0
        n_rows = n_rows * model.class_weight[pairs[:, 0]]
        objective = objective - mass * (form.name == "c_svc")
    elif form.regresses:
        tube = form.epsilon * (form.name == "epsilon_svr")
        objective = objective + tube * mass - y[model.support] @ model.coef
    vectors, bounded = total(size > 0), total(size >= like_libsvm.ON_BOUND * bound)
    for p, rho in enumerate(model.intercept if form.classifies else -model.intercept):
        yield f"optimization finished, #iter = {model.steps[p]}"
        if form.name == "nu_svc":
            yield f"C = {1 / model.scale[p]:f}"
        elif form.name == "nu_svr":
            yield f"epsilon = {form.epsilon:f}"
        elif form.name != "one_class" and unweighted[p]:
            yield f"nu = {mass[p] / (form.C * n_rows[p]):f}"
        yield f"obj = {objective[p]:f}, rho = {rho + 0.0:f}"
        yield f"nSV = {vectors[p]:.0f}, nBSV = {bounded[p]:.0f}"
    proof = model.certificate
    gap = "" if np.isnan(proof.duality_gap) else f", duality gap {proof.duality_gap:.2g}"
    yield (
        f"certificate: {'converged' if proof.converged else 'NOT converged'}, "
        f"KKT violation {proof.kkt_violation:.3g}{gap}"
    )
