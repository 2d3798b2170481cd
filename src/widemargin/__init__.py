"""Support vector machines: exact on paper, fast on real data, certified every time."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from widemargin.core.certificate import Certificate as Certificate
    from widemargin.core.errors import ClusterError as ClusterError
    from widemargin.core.errors import DeviceError as DeviceError
    from widemargin.core.errors import InputError as InputError
    from widemargin.core.errors import NotSeparableError as NotSeparableError
    from widemargin.estimators.classifiers import SVC as SVC
    from widemargin.estimators.classifiers import NuSVC as NuSVC
    from widemargin.estimators.conversion import from_sklearn as from_sklearn
    from widemargin.estimators.fitting import verify as verify
    from widemargin.estimators.linear import LinearSVC as LinearSVC
    from widemargin.estimators.linear import LinearSVR as LinearSVR
    from widemargin.estimators.linear import l1_min_c as l1_min_c
    from widemargin.estimators.one_class import OneClassSVM as OneClassSVM
    from widemargin.estimators.regressors import SVR as SVR
    from widemargin.estimators.regressors import NuSVR as NuSVR
    from widemargin.estimators.search.kernel import SVCCV as SVCCV
    from widemargin.estimators.search.kernel import SVRCV as SVRCV
    from widemargin.estimators.search.linear import LinearSVCCV as LinearSVCCV
    from widemargin.estimators.storage import load as load
    from widemargin.estimators.storage import save as save
    from widemargin.exact.audit import Audit as Audit
    from widemargin.exact.audit import audit as audit
    from widemargin.exact.solution import ExactSolution as ExactSolution
    from widemargin.exact.solve import solve_exact as solve_exact
    from widemargin.present.explanation import Explanation as Explanation
    from widemargin.present.explanation import explain as explain
    from widemargin.present.plotting import plot as plot

__version__ = "0.1.0"

# Names load on first use, because scikit-learn and Numba take over a second to import.
_HOMES = {
    "SVC": "estimators.classifiers",
    "NuSVC": "estimators.classifiers",
    "SVR": "estimators.regressors",
    "NuSVR": "estimators.regressors",
    "OneClassSVM": "estimators.one_class",
    "LinearSVC": "estimators.linear",
    "LinearSVR": "estimators.linear",
    "l1_min_c": "estimators.linear",
    "SVCCV": "estimators.search.kernel",
    "SVRCV": "estimators.search.kernel",
    "LinearSVCCV": "estimators.search.linear",
    "verify": "estimators.fitting",
    "NotSeparableError": "core.errors",
    "audit": "exact.audit",
    "explain": "present.explanation",
    "from_sklearn": "estimators.conversion",
    "load": "estimators.storage",
    "plot": "present.plotting",
    "save": "estimators.storage",
    "solve_exact": "exact.solve",
    "Certificate": "core.certificate",
    "InputError": "core.errors",
    "DeviceError": "core.errors",
    "ClusterError": "core.errors",
    "ExactSolution": "exact.solution",
    "Audit": "exact.audit",
    "Explanation": "present.explanation",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'widemargin' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"widemargin.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
