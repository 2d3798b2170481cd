"""`fit` and `verify`, for Dask input."""

from typing import Any

from sklearn.utils.validation import check_is_fitted

from widemargin.compute.cluster.chunks import Chunks
from widemargin.compute.cluster.crew import Crew
from widemargin.core.certificate import Certificate
from widemargin.core.errors import InputError
from widemargin.estimators.base import KernelEstimator
from widemargin.estimators.cluster.intake import check_columns, take_in
from widemargin.model.verify import certificate_of
from widemargin.training.cluster.verify import kernel_sums, linear_certificate

# Their solvers visit the rows one at a time.
_REFUSED = {"penalty": "l1", "multi_class": "crammer_singer"}
_REFUSED_IN_FITS = {"warm_start": True, "device": "cuda"}


def _refuse(estimator: Any, refused: dict[str, Any]) -> None:
    for name, value in refused.items():
        if getattr(estimator, name, None) == value:
            raise InputError(
                f"{name}={value!r} cannot be used with Dask input. "
                "Leave it at its default, or pass X.compute() to work on this machine."
            )


def train(estimator: Any, X: Any, y: Any, sample_weight: Any) -> tuple[Any, str | None]:
    """The model, and why it did not converge if it did not. X's shape is set on the estimator."""
    _refuse(estimator, _REFUSED | _REFUSED_IN_FITS)
    with Crew() as crew:
        data = take_in(crew, estimator, X, y, sample_weight, reset=True)
        if isinstance(data, Chunks):
            estimator.shape_fit_, fit = data.shape, _train_on_workers(estimator, data)
            data.refuse_changes()
            return fit
    estimator.shape_fit_ = data.X.shape
    return estimator._train(*data, None)


def _train_on_workers(estimator: Any, chunks: Chunks) -> tuple[Any, str | None]:
    if isinstance(estimator, KernelEstimator):
        from widemargin.training.cluster.kernel import fit_kernel_model

        return fit_kernel_model(chunks, estimator._settings())
    from widemargin.training.cluster.linear import fit_linear_model

    return fit_linear_model(chunks, estimator._settings())


def spread_search(template: Any, X: Any) -> Any:
    """A context that gives a search its `Spread`. A refusal comes before the rows are gathered."""
    from widemargin.training.cluster.search import spreading

    if not isinstance(template, KernelEstimator):
        raise InputError(
            "LinearSVCCV cannot be used with Dask input, as it has no values of gamma to share "
            "out. Search on a sample of the rows, and fit LinearSVC on them all."
        )
    _refuse(template, _REFUSED_IN_FITS)
    check_columns(template, X, reset=True)
    return spreading(Crew())


def verify_on_cluster(estimator: Any, X: Any, y: Any, sample_weight: Any) -> Certificate:
    check_is_fitted(estimator)
    _refuse(estimator, _REFUSED)
    with Crew() as crew:
        data, model = take_in(crew, estimator, X, y, sample_weight, reset=False), estimator.model_
        if not isinstance(data, Chunks):
            return estimator._verify(*data)
        if not isinstance(estimator, KernelEstimator):
            return linear_certificate(data, model)
        class_weight = getattr(estimator, "class_weight", None)
        return certificate_of(model, kernel_sums(data, class_weight, model))
