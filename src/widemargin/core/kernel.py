"""A kernel as plain data."""

from dataclasses import dataclass
from typing import Literal

KernelName = Literal["linear", "poly", "rbf", "sigmoid", "precomputed"]
# The fields of a `Kernel` that each one uses, in LIBSVM's order.
KERNEL_PARAMETERS: dict[str, tuple[str, ...]] = {
    "linear": (),
    "poly": ("degree", "gamma", "coef0"),
    "rbf": ("gamma",),
    "sigmoid": ("gamma", "coef0"),
    "precomputed": (),
}
MAX_DEGREE = 1000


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
    def radial(self) -> bool:
        """Whether K falls with the distance between x and z, and depends on nothing else."""
        return self.name == "rbf"

    @property
    def convex(self) -> bool:
        """Whether K is positive semidefinite, which a precomputed kernel is taken to be."""
        return self.name != "sigmoid" and (self.name != "poly" or self.coef0 >= 0)
