"""A fitted kernel SVM as plain arrays."""

from dataclasses import dataclass

from widemargin.core.arrays import Array, Matrix
from widemargin.core.certificate import Certificate
from widemargin.core.formulation import Formulation
from widemargin.core.kernel import Kernel


@dataclass(frozen=True, eq=False)
class KernelModel:
    """One or more decision functions f(x) = Σ βᵢ K(x, vᵢ) + b over shared support vectors.

    A classifier has one function for each class pair (0, 1), (0, 2), …, (1, 2), …, which is
    positive for the pair's second class. Any other model has one function.
    """

    formulation: Formulation
    kernel: Kernel
    tol: float
    certificate: Certificate
    # (n_support, n_columns) float64, dense or CSR, grouped by class.
    vectors: Matrix
    # (n_support,) the training row that each vector came from.
    support: Array
    # (n_classes,) the number of vectors in each class; (1,) where there are no classes.
    support_counts: Array
    # (n_support, max(1, n_classes − 1)) β, against each of the vector's other classes in order.
    coef: Array
    # (n_functions,) b.
    intercept: Array
    # (n_functions,) what the dual solution was divided by: the margin ρ of ν-SVC, otherwise 1.
    scale: Array
    # (n_functions,) the SMO steps taken.
    steps: Array
    # (n_classes,) the sorted labels, and the factor on each one's C. None without classes.
    classes: Array | None = None
    class_weight: Array | None = None
    # (n_functions, n_columns) w, dense or CSR, for the linear kernel only, which predicts from it.
    weights: Matrix | None = None
    # (n_functions, 2) A and B of P(second class) = 1 / (1 + exp(A f + B)), if calibrated.
    calibration: Array | None = None
