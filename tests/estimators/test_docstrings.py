"""Each public docstring describes every parameter, and every attribute that a fit sets."""

import inspect
import re

import numpy as np
import pytest

import widemargin

ESTIMATORS = ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM", "SVCCV", "SVRCV", "LinearSVCCV"]
FUNCTIONS = ["verify", "from_sklearn", "solve_exact", "audit", "explain", "plot"]


def entries(subject, section):
    text = inspect.getdoc(subject).partition(f"{section}\n{'-' * len(section)}\n")[2]
    return re.findall(r"^\**(\w+)(?: : .*)?$", text.partition("\n\n")[0], re.MULTILINE)


@pytest.mark.parametrize("name", ESTIMATORS + FUNCTIONS)
def test_parameters_are_described_in_order(name):
    subject = getattr(widemargin, name)
    assert entries(subject, "Parameters") == list(inspect.signature(subject).parameters)
    assert "As for `" not in subject.__doc__


@pytest.mark.parametrize("name", ESTIMATORS)
def test_fitted_attributes_are_described(name):
    kind = getattr(widemargin, name)
    model = kind().fit(np.arange(12.0)[:, None], np.arange(12) // 6)
    fitted = {n for n in dir(model) if re.fullmatch(r"[a-z]\w*_", n) and hasattr(model, n)}
    described = set(entries(kind, "Attributes"))
    assert fitted - {"model_"} <= described
    assert described - fitted <= {"coef_", "feature_names_in_"}
