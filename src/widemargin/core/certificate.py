"""The evidence that a fit reached its optimum."""

from dataclasses import dataclass

# A small KKT violation can hide a large gap when C is huge, so a fit must pass both tests.
GAP_LIMIT = 1e-2


@dataclass(frozen=True)
class Certificate:
    """How close a model is to the optimum. With many classes, this is the worst class pair.

    Attributes
    ----------
    converged : bool
        Whether the violation is within `tol`, and the gap, where there is one, is under 1%. For
        `LinearSVC` and `LinearSVR`, whether the gap is within `tol`.
    kkt_violation : float
        The largest breach of the optimality conditions, in the units of the decision function.
    duality_gap : float
        (primal − dual) / primal, or NaN where that has no meaning.
    """

    converged: bool
    kkt_violation: float
    duality_gap: float
