"""Which SVM is being trained, as plain data."""

import math
from dataclasses import dataclass
from typing import Literal

FormulationName = Literal["c_svc", "nu_svc", "epsilon_svr", "nu_svr", "one_class"]


@dataclass(frozen=True)
class Formulation:
    """`C` may be infinite, and is 1 for ν-SVC and one-class. A fitted ν-SVR has the ε it found."""

    name: FormulationName
    C: float = 1.0
    nu: float = 0.5
    epsilon: float = 0.1

    @property
    def classifies(self) -> bool:
        return self.name in ("c_svc", "nu_svc")

    @property
    def regresses(self) -> bool:
        return self.name in ("epsilon_svr", "nu_svr")

    @property
    def hard(self) -> bool:
        """Whether no row may breach its margin, or leave its tube."""
        return math.isinf(self.C)

    @property
    def finds_margin(self) -> bool:
        """Whether the dual fixes Σα and finds the margin ρ, as for ν-SVC and a hard margin."""
        return self.name == "nu_svc" or (self.name == "c_svc" and self.hard)
