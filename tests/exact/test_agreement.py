"""The floating-point solver against the exact one."""

import numpy as np
import pytest
from exact.small_problems import small_problem

from widemargin import SVC, NotSeparableError
from widemargin.exact.problem import make_problem
from widemargin.exact.solution import Overlap
from widemargin.exact.solve import solve


def agrees(seed, options):
    X, y, C = small_problem(seed)
    exact = solve(make_problem(X, y, C, **options))
    try:
        model = SVC(C=np.inf if C is None else float(C), tol=1e-6, **options).fit(X, y)
    except NotSeparableError:
        return isinstance(exact, Overlap)
    if isinstance(exact, Overlap) or not model.certificate_.converged:
        return False
    expected = np.array(exact.signed_margins, dtype=float)
    return np.allclose(model.decision_function(X) * y, expected, rtol=1e-3, atol=1e-3)


# A fit that does not converge is listed with the others that disagree.
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("seeds", "options"),
    [
        (range(2000), {"kernel": "linear"}),
        (range(2000, 2300), {"kernel": "poly", "degree": 2, "gamma": 0.5, "coef0": 1}),
    ],
    ids=["linear", "poly"],
)
def test_svc_converges_to_the_exact_decision_values(seeds, options):
    assert {seed: small_problem(seed) for seed in seeds if not agrees(seed, options)} == {}
