"""Which figures show an exact answer in each view."""

from functools import partial
from typing import get_args

from widemargin.core.errors import InputError
from widemargin.exact.audit import Audit
from widemargin.exact.solution import ExactSolution
from widemargin.present.explanation.figures.chart import chart_of
from widemargin.present.explanation.figures.curved import draw_curved
from widemargin.present.explanation.figures.flat import draw_flat
from widemargin.present.explanation.figures.hulls import draw_hulls
from widemargin.present.explanation.figures.working import draw_working
from widemargin.present.explanation.formats.document import Subject, View
from widemargin.present.figures.sheet import Panel


def panels_of(subject: Subject, view: View) -> list[Panel]:
    if view not in get_args(View):
        raise InputError(f"view is {view!r}, but must be one of {', '.join(get_args(View))}")
    audit, result = (subject, subject.best) if isinstance(subject, Audit) else (None, subject)
    chart = chart_of(result, 2 if view == "working" else 3, audit.w if audit else None)
    three_d = len(chart.names) == 3
    if not isinstance(result, ExactSolution):
        if view == "working":
            raise InputError("the classes are not separable, so there is no width to show")
        return [Panel(partial(draw_hulls, overlap=result, chart=chart, audit=audit), three_d)]
    if view == "working":
        return [Panel(partial(draw_working, solution=result, chart=chart))]
    flat = Panel(partial(draw_flat, solution=result, chart=chart, audit=audit), three_d)
    if result.problem.space.kind == "linear" or len(result.problem.variables) > 2:
        return [flat]
    curved = Panel(partial(draw_curved, solution=result))
    return {"auto": [curved, flat], "data": [curved], "features": [flat]}[view]
