"""A linear problem's terms on a cluster: a `Sweep` for each chunk, and the sums of their passes.

X stays apart from the sweeps, as Dask's own chunks. So Dask may spill it, and a pass then reads
each chunk back in its turn.
"""

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from distributed import Future

from widemargin.compute.cluster.crew import Crew
from widemargin.core.arrays import Array, Matrix
from widemargin.core.linear_form import LinearForm
from widemargin.solvers.linear.design import Design
from widemargin.solvers.linear.line_search import search_line, slope_at
from widemargin.solvers.linear.problem import Point, Problem, Terms
from widemargin.solvers.linear.start import neutral_multipliers
from widemargin.solvers.linear.steps import DirectStep
from widemargin.solvers.linear.sweep import Response, Sweep


class Share(Sweep):
    """One chunk's sweep. Between tasks its problem has no rows. `result` is its last pass's."""

    result: Any = None
    direct: DirectStep | None = None

    @classmethod
    def start(cls, X: Matrix, terms: Terms, form: LinearForm, w: Array, width: float) -> "Share":
        problem = Problem(Design(X, 1), form, terms)
        return cls(problem, Point(w, neutral_multipliers(problem)), width).on(None)

    def on(self, X: Matrix | None) -> Self:
        """The same sweep, with or without its rows."""
        share, design = copy.copy(self), None if X is None else Design(X, 1)
        share.problem = replace(self.problem, design=design)  # type: ignore[arg-type]
        if self.direct:
            share.direct = copy.copy(self.direct)
            share.direct.problem = share.problem
        return share

    def __sizeof__(self) -> int:
        """Dask decides from this what to spill."""
        arrays = *vars(self).values(), *self.problem.terms, self.direct and self.direct.gram
        return sum(array.nbytes for array in arrays if isinstance(array, np.ndarray))

    def aim(self, direction: Array) -> None:
        self.rate = self.rates(direction)

    def slope(self, top: float, t: float) -> tuple[float, float]:
        return slope_at(self.excess, self.rate, self.problem.terms.cost, top, t)

    def step(self, length: float) -> tuple[float, int]:
        count, rate = len(self.rate), vars(self).pop("rate")
        return (count and self.move(rate, length) * count), count

    def gram(self, mask: str) -> Array:
        direct = self.direct = self.direct or DirectStep(self.problem)
        direct.curved, direct.gram = direct.curved.copy(), direct.gram.copy()
        direct.update(getattr(self, mask))
        return direct.gram


# The arrays that each pass writes into. A task works on copies of those.
_RESPONDING = "alpha", "curved", "_spare", "_rows", "_coef"
_WRITES = {
    "respond": _RESPONDING,
    "refresh": _RESPONDING,
    "restart": (*_RESPONDING, "excess", "slack"),
    "narrow": (*_RESPONDING, "excess"),
    "step": ("excess", "slack"),
    "aim": (),
    "gram": (),
}


@np.errstate(all="ignore")
def _changed(share: Share, X: Matrix | None, name: str, arguments: tuple[Any, ...]) -> Share:
    share = share.on(X)
    vars(share).update({field: getattr(share, field).copy() for field in _WRITES[name]})
    share.result = getattr(share, name)(*arguments)
    return share.on(None)


def _result(share: Share) -> Any:
    return share.result


@np.errstate(all="ignore")
def _read(share: Share, X: Matrix | None, reader: Any, arguments: tuple[Any, ...]) -> Any:
    return reader(share.on(X), *arguments)


class Shares:
    """The sweeps of all the chunks at one moment. This also stands for their multipliers."""

    def __init__(self, crew: Crew, rows: list[Future], parts: list[Future]) -> None:
        self.crew, self.rows, self.parts = crew, rows, parts

    def copy(self) -> Self:
        return self

    def _rows(self, wanted: bool) -> list[Any]:
        return self.rows if wanted else [None] * len(self.rows)

    def after(self, name: str, *arguments: Any, rows: bool = True) -> tuple["Shares", list[Future]]:
        """The sweeps after a pass, and each one's result."""
        job: dict[str, Any] = {"name": name, "arguments": arguments}
        parts, results = self.crew.step(_changed, _result, self.parts, self._rows(rows), **job)
        return Shares(self.crew, self.rows, parts), results

    def read(self, reader: Callable[..., Any], *arguments: Any, rows: bool = True) -> list[Future]:
        """reader(share, *arguments) for each chunk, which must change nothing."""
        return self.crew.map(
            _read, self.parts, self._rows(rows), reader=reader, arguments=arguments
        )

    def total(self, reader: Callable[..., Any], *arguments: Any, rows: bool = True) -> Any:
        return self.crew.total(self.read(reader, *arguments, rows=rows))


class ClusterSweep:
    """What `Newton` needs of a `Sweep`. In place of a mask, it gives the mask's name."""

    curved, bent, slack = "curved", "bent", None

    def __init__(self, shares: Shares, cap: float) -> None:
        self.alpha, self.cap = shares, cap

    def do(self, name: str, *arguments: Any, rows: bool = True) -> Any:
        self.alpha, results = self.alpha.after(name, *arguments, rows=rows)
        return self.alpha.crew.total(results)

    def respond(self, softness: float) -> Response:
        return Response(*self.do("respond", softness))

    def refresh(self, softness: float) -> Response:
        return Response(*self.do("refresh", softness))

    def restart(self, softness: float) -> Response:
        return Response(*self.do("restart", softness))

    def narrow(self, width: float, softness: float) -> tuple[Response, int]:
        response, count = self.do("narrow", width, softness)
        return Response(*response), count

    def clipped_pull(self, softness: float) -> Array:
        return self.alpha.total(Share.clipped_pull, softness)

    def search(
        self, direction: Array, softness: float, slope: float, bend: float
    ) -> tuple[float, float]:
        aimed = self.alpha = self.alpha.after("aim", direction)[0]
        top = softness * self.cap
        length = search_line(
            lambda t: aimed.total(Share.slope, top, t, rows=False), softness, slope, bend
        )
        distance, count = self.do("step", length, rows=False)
        return length, distance / count
