"""A kernel as plain data."""

from dataclasses import dataclass
from typing import Literal

KernelName = Literal["linear", "poly", "rbf", "sigmoid", "precomputed"]


@dataclass(frozen=True)
class Kernel:
    """K(x, z), which is one of these.

    linear       x·z
    poly         (gamma x·z + coef0) ^ degree
    rbf          exp(−gamma |x − z|²)
    sigmoid      tanh(gamma x·z + coef0)
    precomputed  the entry of x at the training row number of z
    """

    name: KernelName
    gamma: float = 1.0
    degree: int = 3
    coef0: float = 0.0

    @property
    def convex(self) -> bool:
        """Whether K is positive semidefinite, which a precomputed kernel is taken to be."""
        return self.name != "sigmoid" and (self.name != "poly" or self.coef0 >= 0)
