"""Support vector machines: exact on paper, fast on real data, certified every time."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from widemargin.core.errors import NotSeparableError as NotSeparableError
    from widemargin.exact.audit import audit as audit
    from widemargin.exact.solve import solve_exact as solve_exact
    from widemargin.present.explanation import explain as explain
    from widemargin.present.figures.plotting import plot as plot

__version__ = "0.1.0"

# Names load on first use, because scikit-learn and Numba take over a second to import.
_HOMES = {
    "NotSeparableError": "core.errors",
    "audit": "exact.audit",
    "explain": "present.explanation",
    "plot": "present.figures.plotting",
    "solve_exact": "exact.solve",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'widemargin' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"widemargin.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
