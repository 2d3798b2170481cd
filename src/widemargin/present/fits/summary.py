"""A finished fit, or an evaluation, in words and as JSON."""

import json
import math
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from widemargin.core.kernel import KERNEL_PARAMETERS
from widemargin.files.text import counted, listed
from widemargin.model.kernel_model import KernelModel
from widemargin.model.linear_model import LinearModel
from widemargin.model.preparation import Treatment
from widemargin.model.scores import ClassScores, Scores
from widemargin.present.fits.record import FitRecord, HeldOut

# The columns, and the classes, that one line names.
MOST_NAMED, MOST_CLASSES = 8, 20


def facts(record: FitRecord) -> dict[str, str]:
    """Each fact by its heading. A fact may have several lines."""
    model = record.saved.model
    found = {"Rows": _rows(record), "Columns": "\n".join(map(_treatment, record.treatments))}
    found["Model"] = _model(record)
    if search := record.search:
        chosen = "C" if search.gammas is None else "C and gamma"
        found["Search"] = (
            f"chose {chosen} from {counted(len(search.Cs), 'setting')}, by {search.score_name}"
        )
    if record.held_out:
        found |= _held_out(record, record.held_out)
    else:
        found["Held out"] = "nothing, so the model's quality is not measured"
    return found | {"Certificate": _certificate(model)}


def _rows(record: FitRecord) -> str:
    n, labels = f"{record.saved.n_rows:,}", record.preparation.labels
    name = f" of {listed([record.target])}" if record.target else ""
    if labels:
        return f"{n}, in {len(labels):,} classes{name}: {listed(labels)}"
    if record.y is None:
        return f"{n}, of one class"
    scaled = ", standardised for the fit" * (record.target_unit != 1)
    return f"{n}, with values{name} from {record.y.min():g} to {record.y.max():g}{scaled}"


def _treatment(done: Treatment) -> str:
    named = len(done.columns) <= MOST_NAMED or done.sets_aside
    columns = listed(done.columns, MOST_NAMED) if named else f"{len(done.columns):,} columns"
    return f"{done.action}: {columns}"


def model_settings(record: FitRecord) -> dict[str, Any]:
    """What defines the model, as `fit`'s options would give it."""
    model, given = record.saved.model, record.parameters
    settings: dict[str, Any] = {
        name: given[name] for name in ("C", "nu", "epsilon") if name in given
    }
    if isinstance(model, LinearModel):
        return {"loss": model.formulation.loss, "penalty": model.formulation.penalty, **settings}
    kernel = model.kernel
    settings |= {name: getattr(kernel, name) for name in KERNEL_PARAMETERS[kernel.name]}
    return {"kernel": kernel.name, **settings}


def _model(record: FitRecord) -> str:
    model, parts = record.saved.model, [record.saved.estimator]
    for name, value in model_settings(record).items():
        is_word = isinstance(value, str)
        parts.append(f"{value.replace('_', ' ')} {name}" if is_word else f"{name} {value:.4g}")
    parts += ["balanced classes"] * (record.parameters.get("class_weight") is not None)
    parts += ["with probabilities"] * bool(record.parameters.get("probability"))
    if isinstance(model, LinearModel):
        size = counted(int((model.weights != 0).sum()), "non-zero weight")
    else:
        size = counted(len(model.support), "support vector")
    return f"{', '.join(parts)}; {size}"


def _held_out(record: FitRecord, held: HeldOut) -> dict[str, str]:
    n = len(held.rows)
    share = ", a fifth of all" * (8 * n > record.saved.n_rows)
    how = f"every row, in {held.folds} folds" if held.folds > 1 else f"{n:,} rows{share}"
    found = {"Held out": how + ", each with a search of its own" * bool(record.search)}
    if record.search and held.folds == 1:
        found["Held out"] = f"{how}, from a search of its own too"
    if held.scores is None or held.baseline is None:
        return found | {"Outliers": counted_share(int((held.predictions < 0).sum()), n)}
    return found | score_facts(held.scores, held.baseline, record.preparation.labels)


def score_facts(scores: Scores, baseline: Scores, labels: list[str] | None) -> dict[str, str]:
    if not isinstance(scores, ClassScores):
        assert not isinstance(baseline, ClassScores)
        guess = f"always guessing the mean gives {_figure(baseline.rmse)}"
        return {
            "RMSE": f"{_figure(scores.rmse)}; {guess}",
            "Mean error": f"{_figure(scores.mae)}; baseline {_figure(baseline.mae)}",
            "R²": "not defined" if math.isnan(scores.r2) else f"{_down(scores.r2, 4):.4f}",
        }
    assert isinstance(baseline, ClassScores)
    assert labels is not None
    right, total = int(scores.confusion.trace()), int(scores.confusion.sum())
    guess = f"always guessing the commonest class gives {percent(baseline.accuracy)}"
    found = {
        "Accuracy": f"{counted_share(right, total)}; {guess}",
        "Balanced accuracy": f"{percent(scores.balanced_accuracy)}; "
        f"baseline {percent(baseline.balanced_accuracy)}",
    }
    if not math.isnan(scores.auc):
        found["AUC"] = f"{_down(scores.auc, 4):.4f}; baseline 0.5"
    return found | {"Recall": _recalls(scores, labels)}


def _recalls(scores: ClassScores, labels: list[str]) -> str:
    counts = scores.confusion.sum(axis=1)[: len(labels)]
    present = np.flatnonzero(counts)
    worst = np.sort(present[np.argsort(scores.recall[present], kind="stable")[:MOST_CLASSES]])
    names = [listed([labels[c]]) for c in worst]
    width = max(map(len, names), default=0)
    lines = [
        f"{name:{width}} {counted_share(int(scores.confusion[c, c]), int(counts[c]))}"
        for name, c in zip(names, worst, strict=True)
    ]
    if more := len(present) - len(worst):
        lines.append(f"and no less for the other {more:,}")
    return "\n".join(lines)


def _certificate(model: KernelModel | LinearModel) -> str:
    certificate, is_linear = model.certificate, isinstance(model, LinearModel)
    parts = [f"KKT violation {certificate.kkt_violation:.3g}"]
    if is_linear or not math.isnan(certificate.duality_gap):
        parts.append(f"duality gap {certificate.duality_gap:.2g}")
    # A linear model's tolerance is on its gap.
    units = " in the target's units" * (model.formulation.regresses and not is_linear)
    parts[is_linear] += f" (tol {model.tol:.3g}{units})"
    return f"{'converged' if certificate.converged else 'NOT converged'}; {', '.join(parts)}"


def _down(value: float, digits: int) -> float:
    """So that a perfect score is never shown with a row wrong."""
    return math.floor(round(value * 10**digits, 6)) / 10**digits


def percent(share: float) -> str:
    return f"{_down(share, 4):.2%}"


def counted_share(count: int, total: int) -> str:
    return f"{percent(count / total)} ({count:,} of {total:,})"


def _figure(value: float) -> str:
    return f"{value:,.0f}" if 1e4 <= value < 1e15 else f"{value:.4g}"


def aligned(facts: Mapping[str, str]) -> str:
    width = max(map(len, facts)) + 2
    indent = "\n" + " " * width
    return "".join(
        f"{name + ':':{width}}{indent.join(fact.split(chr(10)))}\n" for name, fact in facts.items()
    )


def score_fields(scores: Scores, baseline: Scores, labels: list[str] | None) -> dict[str, Any]:
    if not isinstance(scores, ClassScores):
        return asdict(scores) | {"baseline": asdict(baseline)}
    assert labels is not None
    figures = ("accuracy", "balanced_accuracy", "auc")
    return {name: getattr(scores, name) for name in figures} | {
        "recall": dict(zip(labels, scores.recall.tolist(), strict=False)),
        "classes": labels,
        "confusion": scores.confusion[:, : len(labels)].tolist(),
        "baseline": {name: getattr(baseline, name) for name in figures},
    }


def fields(record: FitRecord) -> dict[str, Any]:
    saved, held, search = record.saved, record.held_out, record.search
    found: dict[str, Any] = {"task": record.task, "target": record.target, "rows": saved.n_rows}
    if held and held.scores and held.baseline:
        found |= score_fields(held.scores, held.baseline, record.preparation.labels)
    elif held:
        found["outlier_share"] = float(np.mean(held.predictions < 0))
    found |= {
        "held_out": held and {"rows": len(held.rows), "folds": held.folds},
        "columns": {done.action: done.columns for done in record.treatments},
        "set_aside": [n for done in record.treatments if done.sets_aside for n in done.columns],
        "estimator": saved.estimator,
        "parameters": model_settings(record),
        "search": search and {"settings": len(search.Cs), "score": search.score_name},
        "certificate": asdict(saved.model.certificate),
        "notes": record.notes,
    }
    if not isinstance(saved.model, LinearModel):
        found["support_vectors"] = len(saved.model.support)
    return found


def json_text(content: Mapping[str, Any]) -> str:
    """Strict JSON, in which a figure that is not finite is null."""
    loose = json.dumps(content, default=lambda value: value.item())
    return json.dumps(json.loads(loose, parse_constant=lambda _: None), indent=2) + "\n"
