"""The checks on every estimator's parameters."""

import math
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any, get_args

import numpy as np

from widemargin.core.errors import InputError
from widemargin.core.kernel import MAX_DEGREE, KernelName

_KERNELS = get_args(KernelName)


def _is_number(value: Any) -> bool:
    return type(value) in (float, int) or isinstance(value, Real)


def _is_whole(value: Any) -> bool:
    return type(value) is int or isinstance(value, Integral)


def _is_one_of(value: Any, *names: str) -> bool:
    return isinstance(value, str) and value in names


def _positive(value: Any) -> bool:
    return _is_number(value) and 0 < value < math.inf


def _not_negative(value: Any) -> bool:
    return _is_number(value) and 0 <= value < math.inf


_FLAG = (
    (lambda x: isinstance(x, bool | np.bool_) or (_is_whole(x) and x in (0, 1))),
    "True or False",
)
_RULES = {
    "C": (lambda x: _is_number(x) and x > 0, "a positive number, or inf for a hard margin"),
    "nu": (lambda x: _is_number(x) and 0 < x <= 1, "a number above 0 and at most 1"),
    "epsilon": (_not_negative, "a number that is not negative"),
    "kernel": (
        lambda x: _is_one_of(x, *_KERNELS) or callable(x),
        f"one of {_KERNELS}, or a function",
    ),
    "degree": (
        lambda x: _is_whole(x) and 0 <= x <= MAX_DEGREE,
        f"a whole number from 0 to {MAX_DEGREE}",
    ),
    "gamma": (
        lambda x: _is_one_of(x, "scale", "auto") or _not_negative(x),
        "'scale', 'auto' or a number that is not negative",
    ),
    "coef0": (lambda x: _is_number(x) and math.isfinite(x), "a finite number"),
    "tol": (_positive, "a positive number"),
    "cache_size": (
        lambda x: x is None or (_is_number(x) and x > 0),
        "None or a positive number of MB",
    ),
    "class_weight": (
        lambda x: x is None or _is_one_of(x, "balanced") or isinstance(x, Mapping),
        "None, 'balanced' or a dict",
    ),
    "max_iter": (lambda x: _is_whole(x) and x >= -1, "a whole number of steps, or -1 for no limit"),
    "max_time": (
        lambda x: x is None or (_is_number(x) and x > 0),
        "None or a positive number of seconds",
    ),
    "n_jobs": (
        lambda x: x is None or (_is_whole(x) and x != 0),
        "None, or a whole number other than 0",
    ),
    "verbose": (
        lambda x: isinstance(x, np.bool_) or (_is_whole(x) and x >= 0),
        "True, False or a whole number",
    ),
    "decision_function_shape": (lambda x: _is_one_of(x, "ovr", "ovo"), "'ovr' or 'ovo'"),
    "random_state": (
        lambda x: (
            x is None or isinstance(x, np.random.RandomState) or (_is_whole(x) and 0 <= x < 2**32)
        ),
        "None, a RandomState or a whole number from 0 to 2**32 - 1",
    ),
    "device": (lambda x: _is_one_of(x, "cpu", "cuda"), "'cpu' or 'cuda'"),
    "refit": (lambda x: isinstance(x, str) or _FLAG[0](x), "True, False or the name of a score"),
    "penalty": (lambda x: _is_one_of(x, "l1", "l2"), "'l1' or 'l2'"),
    "multi_class": (lambda x: _is_one_of(x, "ovr", "crammer_singer"), "'ovr' or 'crammer_singer'"),
    "dual": (lambda x: _is_one_of(x, "auto") or _FLAG[0](x), "'auto', True or False"),
    "intercept_scaling": (
        lambda x: x is None or (_is_number(x) and 1e-50 <= x <= 1e50),
        "None, or a positive number from 1e-50 to 1e50",
    ),
    **dict.fromkeys(
        ("shrinking", "probability", "break_ties", "warm_start", "fit_intercept"), _FLAG
    ),
}


def check_parameters(parameters: Mapping[str, Any]) -> None:
    """Raise an error that names the first parameter with a bad value. Other names are ignored."""
    for name, (allowed, description) in _RULES.items():
        if name in parameters and not allowed(parameters[name]):
            raise InputError(
                f"The {name!r} parameter must be {description}. Got {parameters[name]!r}."
            )
