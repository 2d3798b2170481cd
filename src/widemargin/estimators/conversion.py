"""`from_sklearn`: a fitted `sklearn.svm` model as widemargin's, without refitting."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

import widemargin
from widemargin.core.arrays import Matrix
from widemargin.core.errors import InputError
from widemargin.core.kernel import Kernel
from widemargin.model.foreign import NO_CERTIFICATE, adopted
from widemargin.model.kernel_model import KernelModel
from widemargin.model.linear_model import LinearModel
from widemargin.model.plain import dense

_NAMES = ("SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM", "LinearSVC", "LinearSVR")


def sklearn_name(model: Any) -> str | None:
    """Which `sklearn.svm` estimator this is, or derives from."""
    bases = (kind for kind in type(model).__mro__ if kind.__module__.startswith("sklearn.svm."))
    return next((kind.__name__ for kind in bases if kind.__name__ in _NAMES), None)


def from_sklearn(model: Any) -> Any:
    """Turn a fitted `sklearn.svm` model into widemargin's, without fitting it again.

    Parameters
    ----------
    model : estimator
        A fitted `SVC`, `NuSVC`, `SVR`, `NuSVR`, `OneClassSVM`, `LinearSVC` or `LinearSVR` from
        scikit-learn, or a pipeline that ends in one. Its kernel may not be a callable.

    Returns
    -------
    estimator
        widemargin's estimator of the same name, or a pipeline that ends in it, with the same
        parameters and predictions. It keeps LIBSVM's rules for ties. Nothing was solved, so its
        `certificate_` is not `converged`.

    Examples
    --------
    >>> from sklearn import svm
    >>> from widemargin import from_sklearn
    >>> theirs = svm.SVC().fit([[0], [1], [2], [3]], [0, 0, 1, 1])
    >>> from_sklearn(theirs).predict([[0.5], [2.5]]).tolist()
    [0, 1]
    """
    if isinstance(model, Pipeline):
        *steps, (name, last) = model.steps
        return copy.copy(model).set_params(steps=[*steps, (name, from_sklearn(last))])
    name = sklearn_name(model)
    if name is None:
        raise InputError(
            f"from_sklearn takes sklearn.svm's {', '.join(_NAMES)}, "
            f"but this is {type(model).__module__}.{type(model).__name__}."
        )
    check_is_fitted(model)
    ours = getattr(widemargin, name)()
    # max_iter counts other steps here.
    shared = set(ours.get_params()) & set(model.get_params()) - {"max_iter"}
    ours.set_params(**{key: getattr(model, key) for key in shared})
    if name.startswith("Linear"):
        ours.model_, n_rows = _linear_model(model, ours), 0
    else:
        ours.model_, n_rows = _kernel_model(model, ours), model.shape_fit_[0]
        if "probability" in shared:
            ours.probability = ours.model_.calibration is not None
    ours.n_features_in_, ours.shape_fit_ = model.n_features_in_, (n_rows, model.n_features_in_)
    if hasattr(model, "feature_names_in_"):
        ours.feature_names_in_ = model.feature_names_in_.copy()
    return ours


def _kernel_model(model: Any, ours: Any) -> KernelModel:
    if callable(model.kernel):
        raise InputError('A callable kernel cannot be converted. Fit with kernel="precomputed".')
    coef, rho = dense(model.dual_coef_).T, -model.intercept_
    classes, sigmoids = getattr(model, "classes_", None), None
    counts = np.array([len(model.support_)]) if classes is None else model.n_support_
    if classes is not None:
        if len(counts) != len(classes) or len(rho) != len(classes) * (len(classes) - 1) // 2:
            raise InputError(
                "A class of this model had no weight, and scikit-learn's labels are then out of "
                "step with its functions. Fit it again without that class's rows."
            )
        if len(classes) == 2:
            # scikit-learn turns LIBSVM's one function round.
            coef, rho = -coef, -rho
        if len(model._probA):
            sigmoids = np.column_stack([model._probA, model._probB])
    given = model.kernel == "precomputed"
    vectors = np.empty((0, model.shape_fit_[1])) if given else _floats(model.support_vectors_)
    kernel = Kernel(model.kernel, float(model._gamma), int(model.degree), float(model.coef0))
    arrays = vectors, model.support_, counts, coef, rho, copy.copy(classes), sigmoids
    found = adopted(ours._settings().form, kernel, *arrays)
    class_weight = None if classes is None else np.array(model.class_weight_, np.float64)
    return replace(found, tol=float(model.tol), class_weight=class_weight)


def _linear_model(model: Any, ours: Any) -> LinearModel:
    weights = _floats(model.coef_.reshape(-1, model.n_features_in_))
    classes = copy.copy(getattr(model, "classes_", None))
    return LinearModel(
        formulation=ours._form(),
        tol=float(model.tol),
        certificate=NO_CERTIFICATE,
        weights=weights,
        intercept=np.zeros(weights.shape[0]) + model.intercept_,
        dual=sparse.csr_matrix((weights.shape[0], 0)),
        steps=int(model.n_iter_),
        classes=classes,
        class_weight=None if classes is None else np.ones(len(classes)),
    )


def _floats(matrix: Matrix) -> Matrix:
    if sparse.issparse(matrix):
        return matrix.tocsr().astype(np.float64).sorted_indices()
    return np.array(matrix, np.float64, order="C")
