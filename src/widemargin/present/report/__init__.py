"""The page that `widemargin fit --report` writes. docs/report.md says how each part is found."""

from typing import Any

import numpy as np

from widemargin.core.certificate import GAP_LIMIT
from widemargin.files.text import counted
from widemargin.model.scores import ClassScores
from widemargin.present.figures.heat_map import draw_scores
from widemargin.present.fits.record import FitRecord, Search
from widemargin.present.fits.summary import facts
from widemargin.present.pages import render
from widemargin.present.report import pictures, verdict, wording
from widemargin.present.report.drawing import draw_confusion
from widemargin.present.report.influence import influences
from widemargin.present.report.probe import Probe
from widemargin.present.report.views import view_of

# A table of more classes is too wide to read, so it becomes an image and a list.
_MOST_IN_TABLE = 12
_MOST_MIX_UPS = 8


def report_page(record: FitRecord) -> str:
    probe = Probe(record)
    ranked = influences(probe)
    view = view_of(probe, ranked)
    scores = record.held_out.scores if record.held_out else None
    return render(
        "report.html",
        say=wording,
        record=record,
        model=probe.model,
        tol_bounds_gap=not probe.in_pairs,
        gap_limit=GAP_LIMIT,
        labels=probe.labels,
        n_columns=len(probe.bounds) - 1,
        headline=verdict.headline(record, probe.labels),
        cautions=list(verdict.cautions(record, probe.labels)),
        method=verdict.method(record),
        scores=verdict.scores_of(record),
        confusion=_confusion(scores, probe.labels) if isinstance(scores, ClassScores) else None,
        residuals=pictures.residuals_picture(probe) if record.task == "regression" else None,
        influences=ranked,
        boundary=view and pictures.view_picture(probe, view),
        margins=pictures.margins_picture(probe),
        treatments=_treatments(record),
        search=record.search and _search_picture(record.search, bool(scores)),
        facts=facts(record),
        counted=counted,
    )


def _confusion(scores: ClassScores, labels: list[str]) -> dict[str, Any]:
    counts = scores.confusion
    totals = counts.sum(axis=1)
    shares = counts / np.maximum(totals, 1)[:, None]
    picture = None
    if len(labels) > _MOST_IN_TABLE:
        picture = pictures.picture(
            lambda ax: draw_confusion(ax, shares),
            "The confusion matrix, as an image",
            "Each line of the image is a true class, and each column a predicted one. Right "
            "answers lie on the diagonal, and any colour away from it is a mix-up.",
        )
    return {
        "counts": counts,
        "totals": totals,
        "shares": shares,
        "recall": scores.recall,
        "weakest_first": np.argsort(scores.recall, kind="stable"),
        "mix_ups": verdict.mix_ups(counts, labels, _MOST_MIX_UPS),
        "picture": picture,
    }


def _treatments(record: FitRecord) -> list[tuple[bool, str, list[str]]]:
    """Whether they were set aside, all that was done, and the columns; each is listed once."""
    done: dict[str, list[int]] = {}
    for number, treatment in enumerate(record.treatments):
        for column in treatment.columns:
            done.setdefault(column, []).append(number)
    groups: dict[tuple[int, ...], list[str]] = {}
    for column, numbers in done.items():
        groups.setdefault(tuple(numbers), []).append(column)
    rows = []
    for key, columns in groups.items():
        steps = [record.treatments[number] for number in key]
        actions = "; ".join(step.action for step in steps)
        rows.append((any(step.sets_aside for step in steps), actions, columns))
    return sorted(rows, key=lambda row: row[0])


def _search_picture(search: Search, has_scores: bool) -> pictures.Picture:
    best, has_gamma = search.best, search.gammas is not None
    chosen = f"C = {search.Cs[best]:.4g}"
    if search.gammas is not None:
        chosen += f" and gamma = {search.gammas[best]:.4g}"

    def draw(ax: Any) -> None:
        draw_scores(ax, search.Cs, search.gammas, search.scores, best, search.score_name)
        # The text says the same, and a long title would shrink the figure.
        ax.set_title("")

    return pictures.picture(
        draw,
        f"The {search.score_name} of each setting that was tried",
        "C says how hard the model tries to get every training row right."
        + " Gamma says how sharply it may bend." * has_gamma
        + " Too little misses the pattern, and too much learns the noise.",
        f"The search measured the {search.score_name} of {counted(len(search.scores), 'setting')} "
        f"on held-out rows, and chose {chosen}. Where many settings score alike, the exact choice "
        "matters little.",
        "The best score here is slightly flattering, because it was picked for being the best."
        + " The scores at the top of the page are free of that." * has_scores,
    )
