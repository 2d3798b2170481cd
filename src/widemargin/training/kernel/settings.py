"""What a user asks of a kernel fit."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from widemargin.core.errors import InputError
from widemargin.core.formulation import Formulation, FormulationName
from widemargin.core.kernel import KernelName


@dataclass(frozen=True)
class Settings:
    """The names and meanings are the estimators'. `seed` shuffles the calibration folds."""

    formulation: FormulationName = "c_svc"
    C: float = 1.0
    nu: float = 0.5
    epsilon: float = 0.1
    kernel: KernelName = "rbf"
    degree: int = 3
    gamma: float | str = "scale"
    coef0: float = 0.0
    tol: float = 1e-3
    class_weight: Mapping[Any, float] | str | None = None
    probability: bool = False
    seed: int = 0
    shrinking: bool = True
    cache_size: float | None = None
    max_iter: int = -1
    max_time: float | None = None
    n_jobs: int | None = None
    device: str = "cpu"

    def __post_init__(self) -> None:
        if self.formulation == "nu_svr" and math.isinf(self.C):
            raise InputError(
                "The 'C' parameter of NuSVR must be finite, because its dual fixes Σα = Cνn."
            )

    @property
    def form(self) -> Formulation:
        return Formulation(self.formulation, float(self.C), float(self.nu), float(self.epsilon))
