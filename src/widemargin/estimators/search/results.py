"""A search's cells as `GridSearchCV` lays them out in `cv_results_`."""

from typing import Any

import numpy as np

from widemargin.training.search.walks import Cell


def results_of(cells: list[Cell]) -> dict[str, Any]:
    results: dict[str, Any] = {}
    for name, seconds in (
        ("fit_time", [cell.fit_seconds for cell in cells]),
        ("score_time", [cell.score_seconds for cell in cells]),
    ):
        results |= {f"mean_{name}": np.mean(seconds, 1), f"std_{name}": np.std(seconds, 1)}
    parameters = [cell.parameters for cell in cells]
    for name in parameters[0]:
        results[f"param_{name}"] = np.ma.masked_array([each[name] for each in parameters], False)
    results["params"] = parameters
    for name in cells[0].scores[0]:
        scores = np.array([[fold[name] for fold in cell.scores] for cell in cells])
        results |= {f"split{k}_test_{name}": column for k, column in enumerate(scores.T)}
        means = scores.mean(axis=1)
        with np.errstate(invalid="ignore"):
            results |= {f"mean_test_{name}": means, f"std_test_{name}": scores.std(axis=1)}
        costs = np.where(np.isnan(means), np.inf, -means)
        results[f"rank_test_{name}"] = np.sort(costs).searchsorted(costs).astype(np.int32) + 1
    return results | {"converged": np.array([cell.converged for cell in cells])}
