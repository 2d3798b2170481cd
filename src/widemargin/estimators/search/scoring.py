"""Scoring a fold's held-out results with scikit-learn's scorers."""

import inspect
import threading
import warnings
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.metrics import check_scoring
from sklearn.utils import _safe_indexing, get_tags, indexable

from widemargin.compute.cuda.resident import on_host
from widemargin.core.arrays import Array
from widemargin.core.errors import InputError
from widemargin.training.search.folds import Folds, HeldOut
from widemargin.training.search.scores import CLASS_SCORES, REGRESSION_SCORES, PlainScore
from widemargin.training.search.walks import Score

# A user's scorer need not be safe to call from two threads.
_one_at_a_time = threading.RLock()


def score_of(
    template: Any, X: Any, folds: Folds, scoring: Any, refit: Any, weighted: bool
) -> Score:
    """`template` is an unfitted estimator, and X is as the user gave it."""
    named = scoring is None or isinstance(scoring, str)
    if named and isinstance(refit, str) and refit != scoring:
        raise InputError(f"refit={refit!r} must be among the scores, but scoring is {scoring!r}.")
    plain = list(CLASS_SCORES if folds.classifies else REGRESSION_SCORES)
    if scoring is None or (named and scoring in plain):
        return PlainScore(folds, scoring or plain[0])
    return Scorer(template, indexable(on_host(X))[0], folds, scoring, refit, weighted)


class Scorer:
    """A search's `Score`, from any of scikit-learn's scorers."""

    def __init__(
        self, template: Any, X: Any, folds: Folds, scoring: Any, refit: Any, weighted: bool
    ) -> None:
        self.template, self.X, self.folds, self.weighted = template, X, folds, weighted
        self.leader = refit if isinstance(refit, str) else None
        self.needs_leader = bool(refit) and not self.leader
        self.scorer = check_scoring(template, scoring)
        if weighted and not _takes_weights(self.scorer):
            self.weighted = False
            message = f"The scoring {scoring!r} takes no sample_weight, so scores are unweighted."
            warnings.warn(message, UserWarning, stacklevel=4)

    def __call__(self, held: HeldOut, parameters: dict[str, float]) -> dict[str, float]:
        test = self.folds.splits[held.fold].test
        y, weight = self.folds.y[test], self.folds.weight[test]
        stand_in = StandIn(self, held, parameters)
        with _one_at_a_time:
            options = {"sample_weight": weight} if self.weighted else {}
            try:
                found = self.scorer(stand_in, stand_in.held_rows, y, **options)
            except AttributeError as error:
                if "predict_proba" not in str(error):
                    raise
                cure = "Use SVCCV(probability=True), or a score of decision values such as roc_auc."
                raise InputError(f"This scoring needs probabilities. {cure}") from None
        if not isinstance(found, dict):
            return {"score": float(found)}
        if self.needs_leader or (self.leader and self.leader not in found):
            raise InputError(
                f"With several scores, refit must be False or name one of them: {sorted(found)}."
            )
        return {name: float(found[name]) for name in [self.leader or next(iter(found)), *found]}

    def rows(self, numbers: Array, fold: int) -> Any:
        """Some of X's rows. Of a kernel matrix, only the columns that the fold trains on."""
        rows = _safe_indexing(self.X, numbers)
        if not get_tags(self.template).input_tags.pairwise:
            return rows
        return np.asarray(rows)[:, self.folds.splits[fold].train]


def _takes_weights(scorer: Any) -> bool:
    if hasattr(scorer, "_accept_sample_weight"):
        return bool(scorer._accept_sample_weight())
    return "sample_weight" in inspect.signature(scorer).parameters


class StandIn:
    """What a scorer sees of one fold's model.

    It answers from the search for the held-out rows. Asked anything else, it fits that model.
    """

    def __init__(self, scorer: Scorer, held: HeldOut, parameters: dict[str, float]) -> None:
        self._scorer, self._held, self._parameters = scorer, held, parameters
        self.held_rows = scorer.rows(scorer.folds.splits[held.fold].test, held.fold)
        if held.classes is not None:
            self.classes_ = held.classes

    def __sklearn_tags__(self) -> Any:
        return get_tags(self._scorer.template)

    @cached_property
    def _fitted(self) -> Any:
        scorer, fold = self._scorer, self._held.fold
        train, folds = scorer.folds.splits[fold].train, scorer.folds
        model = clone(scorer.template).set_params(**self._parameters)
        return model.fit(scorer.rows(train, fold), folds.y[train], folds.weight[train])

    def __getattr__(self, name: str) -> Any:
        template = self._scorer.template
        if name.startswith("_") or not (name.endswith("_") or hasattr(template, name)):
            raise AttributeError(f"{type(template).__name__} has no attribute {name!r}")
        stored = {
            "predict": self._held.predictions,
            "decision_function": self._held.decision_values if is_classifier(template) else None,
            "predict_proba": self._held.probabilities,
        }.get(name)
        if stored is None:
            return getattr(self._fitted, name)

        def answer(X: Any) -> Array:
            return stored() if X is self.held_rows else getattr(self._fitted, name)(X)

        answer.__name__ = name
        return answer

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        return float(type(self._scorer.template).score(self, X, y, sample_weight))
