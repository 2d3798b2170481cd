"""Which SVM is being trained, as plain data."""

from dataclasses import dataclass
from typing import Literal

FormulationName = Literal["c_svc", "nu_svc", "epsilon_svr", "nu_svr", "one_class"]


@dataclass(frozen=True)
class Formulation:
    """A formulation reads only its own parameters. `C` may be infinite."""

    name: FormulationName
    C: float = 1.0
    nu: float = 0.5
    epsilon: float = 0.1

    @property
    def classifies(self) -> bool:
        return self.name in ("c_svc", "nu_svc")
