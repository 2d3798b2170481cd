"""What `widemargin fit` does once its file is read."""

import math
import unicodedata
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from widemargin import SVC
from widemargin.cli.options import share, tell
from widemargin.core.arrays import Array, Matrix
from widemargin.core.certificate import Certificate
from widemargin.core.errors import InputError, quoted
from widemargin.estimators.held_out import HeldOut, score_held_out
from widemargin.estimators.scaling import LearntScaling, learn_scaling, no_scaling
from widemargin.estimators.storage import to_saved
from widemargin.files.examples import TrainingSet
from widemargin.files.labels import Classes
from widemargin.files.model_file import write_model
from widemargin.files.text import listed
from widemargin.model.preparation import Preparation
from widemargin.present.document import printable
from widemargin.present.progress import showing_progress


def train_and_save(
    examples: TrainingSet, parameters: dict[str, Any], scale: bool, output: Path
) -> None:
    X, classes = examples.X, examples.classes
    if abs(X.max(axis=0) - X.min(axis=0)).max() == 0:
        raise InputError("Every row has the same values, so there is nothing to learn from.")
    tell(_doubts(classes))

    def train(X: Matrix, codes: Array, title: str) -> tuple[LearntScaling, Any]:
        learnt = learn_scaling(X) if scale else no_scaling(X)
        with showing_progress(title), warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            estimator = SVC(**parameters).fit(learnt.scaling.apply(X), codes)
        tell(f"{title}: {warning.message}" for warning in caught)
        return learnt, estimator

    def predict(X: Matrix, codes: Array, new_rows: Matrix) -> Array:
        learnt, estimator = train(X, codes, "Scoring")
        return estimator.predict(learnt.scaling.apply(new_rows))

    held_out = score_held_out(X, classes.codes, predict)
    learnt, estimator = train(X, classes.codes, "Fitting")
    model = estimator.model_ = replace(estimator.model_, classes=classes.values)
    preparation = Preparation(examples.columns, learnt.scaling, classes.labels)
    write_model(output, to_saved(estimator, preparation))

    gamma = "" if model.kernel.name == "linear" else f", gamma {model.kernel.gamma:.4g}"
    facts = {
        "Rows": f"{X.shape[0]:,}, in {len(classes.labels)} classes: {listed(classes.labels)}",
        "Columns": "; ".join(f"{count:,} {how}" for how, count in learnt.treatments.items()),
        "Model": f"{model.kernel.name} kernel, C {model.formulation.C:g}{gamma}; "
        f"{len(model.support):,} support vectors",
        "Held-out accuracy": _accuracy(held_out),
        **({"Baseline": _baseline(held_out)} if held_out else {}),
        "Certificate": _certificate(model.certificate, model.tol),
        "Saved": f"{printable(str(output))}, fitted on all rows",
    }
    for name, fact in facts.items():
        print(f"{name + ':':19}{fact}")


def _doubts(classes: Classes) -> Iterator[str]:
    """Labels that may be typing mistakes."""
    for other, label in list(classes.other_spellings.items())[:5]:
        yield f"The labels {quoted(other)} and {quoted(label)} are read as one class."
    alike: dict[str, list[str]] = {}
    for label in classes.labels:
        alike.setdefault(unicodedata.normalize("NFKC", label).casefold().rstrip("."), []).append(
            label
        )
    for group in [group for group in alike.values() if len(group) > 1][:5]:
        yield f"These labels look alike, but are read as different classes: {listed(group)}."
    counts = np.bincount(classes.codes)
    if lone := [label for label, count in zip(classes.labels, counts, strict=True) if count == 1]:
        yield f"These classes have only one row: {listed(lone)}."


def _accuracy(score: HeldOut | None) -> str:
    if score is None:
        return "not measured, because a class has too few distinct rows to spare any"
    how = f"each held out in one of {score.folds} folds" if score.folds > 1 else "a fifth of all"
    return f"{share(score.right, score.rows)} ({score.right:,} of {score.rows:,} rows, {how})"


def _baseline(score: HeldOut) -> str:
    return f"{share(score.baseline, score.rows)} (always guessing the commonest class)"


def _certificate(certificate: Certificate, tol: float) -> str:
    gap = certificate.duality_gap
    return (
        f"{'converged' if certificate.converged else 'NOT converged'}; "
        f"KKT violation {certificate.kkt_violation:.3g} (tol {tol:g})"
        + ("" if math.isnan(gap) else f", duality gap {gap:.2g}")
    )
