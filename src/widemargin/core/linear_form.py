"""Which linear SVM is being trained, as plain data."""

import math
from dataclasses import dataclass
from typing import Literal

Loss = Literal[
    "hinge", "squared_hinge", "epsilon_insensitive", "squared_epsilon_insensitive", "crammer_singer"
]


@dataclass(frozen=True)
class LinearForm:
    """minimise penalty(w, b / intercept_scaling) + C Σ weight · loss

    The penalty is ½|·|² ("l2") or Σ|·| ("l1"). So an `intercept_scaling` of infinity leaves b
    free, and one of zero holds it at zero.
    """

    loss: Loss = "squared_hinge"
    penalty: Literal["l1", "l2"] = "l2"
    C: float = 1.0
    epsilon: float = 0.0
    intercept_scaling: float = math.inf

    @property
    def name(self) -> str:
        return "linear_svr" if self.regresses else "linear_svc"

    @property
    def regresses(self) -> bool:
        return self.loss.endswith("insensitive")

    @property
    def squared(self) -> bool:
        return self.loss.startswith("squared")

    @property
    def free_intercept(self) -> bool:
        return self.intercept_scaling == math.inf
