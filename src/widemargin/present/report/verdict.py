"""How good the model is, in words and beside the baseline."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from widemargin.core.arrays import Array
from widemargin.files.text import counted
from widemargin.model.scores import ClassScores, RegressionScores
from widemargin.present.fits.record import FitRecord
from widemargin.present.report.wording import amount, named, percent

# A class that is found less often than this is named at the top of the page.
_POOR_RECALL = 0.5
# With fewer held-out rows, a score can be off by over ten points.
_FEW_ROWS = 100
# Standard errors on each side of a 95% interval.
_Z = 1.96


@dataclass(frozen=True)
class Score:
    name: str
    meaning: str
    # The model's and then the baseline's: as written, and as a share of a full bar.
    texts: tuple[str, str]
    bars: tuple[float, float]


@dataclass(frozen=True)
class MixUp:
    true: str
    predicted: str
    rows: int
    # Of the true class's rows.
    share: float


def headline(record: FitRecord, labels: list[str]) -> str:
    held_out = record.held_out
    if held_out is None:
        return "No rows were held out to try it on, so this model is untested."
    scores, baseline = held_out.scores, held_out.baseline
    if isinstance(scores, ClassScores) and isinstance(baseline, ClassScores):
        guesses = np.flatnonzero(baseline.confusion.sum(axis=0))
        guess = named(labels[guesses[0]]) if len(guesses) == 1 else "the commonest class"
        return (
            f"On rows that it had not seen, the model was right {percent(scores.accuracy)} of the "
            f"time. Always guessing {guess} was right {percent(baseline.accuracy)} of the time."
        )
    if isinstance(scores, RegressionScores) and isinstance(baseline, RegressionScores):
        return (
            f"On rows that it had not seen, the model was off by {amount(scores.mae)} on average. "
            f"Always guessing the mean was off by {amount(baseline.mae)}."
        )
    share = percent(float(np.mean(held_out.predictions < 0)))
    return f"Of rows that it had not seen, the model called {share} outliers."


def cautions(record: FitRecord, labels: list[str]) -> Iterator[str]:
    if not record.saved.model.certificate.converged:
        yield "Training stopped before it reached the best model. See the certificate below."
    if (held_out := record.held_out) is None:
        return
    scores, baseline = held_out.scores, held_out.baseline
    if isinstance(scores, ClassScores) and isinstance(baseline, ClassScores):
        if scores.balanced_accuracy <= baseline.balanced_accuracy + 1e-9:
            yield "The model does no better than guessing."
        elif scores.recall[worst := int(np.nanargmin(scores.recall))] < _POOR_RECALL:
            rows = scores.confusion.sum(axis=1)
            is_rare = 2 * rows[worst] < rows.max()
            yield (
                f"It finds only {percent(scores.recall[worst], 0)} of the rows that are really "
                f"{named(labels[worst])}."
            ) + " If rare classes matter as much as common ones, fit again with --balanced." * bool(
                is_rare and not record.saved.parameters.get("class_weight")
            )
    elif isinstance(scores, RegressionScores) and isinstance(baseline, RegressionScores):
        yield from ["The model does no better than guessing."] * (scores.rmse >= baseline.rmse)
    if len(held_out.rows) < _FEW_ROWS:
        yield f"These figures rest on only {counted(len(held_out.rows), 'row')}, so they are rough."


def method(record: FitRecord) -> str:
    """How the held-out rows were chosen."""
    if (held_out := record.held_out) is None:
        return ""
    if held_out.folds > 1:
        how = (
            f"The rows were dealt into {held_out.folds} groups, and each group was predicted by a "
            "model that had learnt only from the others."
        )
    else:
        how = (
            f"{len(held_out.rows):,} of the {record.X.shape[0]:,} rows were held out, and "
            "predicted by a model that had learnt only from the rest."
        )
    return f"{how} The saved model then learnt from all the rows."


def scores_of(record: FitRecord) -> list[Score]:
    held_out = record.held_out
    own, base = (held_out.scores, held_out.baseline) if held_out else (None, None)
    if isinstance(own, ClassScores) and isinstance(base, ClassScores):
        low, high = (percent(end) for end in wilson(own.accuracy, int(own.confusion.sum())))
        meanings = {
            "Accuracy": f"The share of rows that it gets right. With this many rows, the true "
            f"figure is probably between {low} and {high}.",
            "Balanced accuracy": "The same, but with every class counting equally, however rare.",
            "AUC": "How often a row of a class is ranked above a row that is not of it. A coin "
            "toss gets 0.5, and 1 is perfect.",
        }
        pairs = [(own.accuracy, base.accuracy), (own.balanced_accuracy, base.balanced_accuracy)]
        texts = [(percent(a), percent(b)) for a, b in pairs] + [_ratios(own.auc, base.auc)]
        bars = [*pairs, (own.auc, base.auc)]
    elif isinstance(own, RegressionScores) and isinstance(base, RegressionScores):
        meanings = {
            "Average error": "How far off a prediction is, in the target's units. Lower is better.",
            "RMSE": "The root of the mean squared error, in which large errors count for more. "
            "Lower is better.",
            "R²": "The share of the target's variation that the model explains. 1 is perfect.",
        }
        pairs, full = [(own.mae, base.mae), (own.rmse, base.rmse)], max(own.rmse, base.rmse) or 1
        texts = [(amount(a), amount(b)) for a, b in pairs] + [_ratios(own.r2, base.r2)]
        bars = [*((a / full, b / full) for a, b in pairs), (own.r2, base.r2)]
    else:
        return []
    return [
        Score(name, meaning, text, bar)
        for (name, meaning), text, bar in zip(meanings.items(), texts, bars, strict=True)
        if not math.isnan(bar[0])
    ]


def _ratios(own: float, base: float) -> tuple[str, str]:
    """Three decimals, but 1 only for perfection."""
    first, second = (x if x == 1 else min(round(x, 3), 0.999) + 0.0 for x in (own, base))
    return f"{first:.3f}".replace("-", "−"), f"{second:.3f}".replace("-", "−")


def wilson(share: float, n: int) -> tuple[float, float]:
    """A 95% interval for a share, which holds near 0 and 1 too."""
    centre = share + _Z**2 / (2 * n)
    reach = _Z * math.sqrt(share * (1 - share) / n + _Z**2 / (4 * n * n))
    low, high = (round((centre + side * reach) / (1 + _Z**2 / n), 12) for side in (-1, 1))
    return low + 0.0, high


def mix_ups(confusion: Array, labels: list[str], most: int) -> list[MixUp]:
    """The commonest mistakes."""
    wrong = confusion - np.diag(confusion.diagonal())
    places = np.unravel_index(np.argsort(-wrong, axis=None, kind="stable")[:most], wrong.shape)
    return [
        MixUp(labels[i], labels[j], int(wrong[i, j]), float(wrong[i, j] / confusion[i].sum()))
        for i, j in zip(*places, strict=True)
        if wrong[i, j]
    ]
