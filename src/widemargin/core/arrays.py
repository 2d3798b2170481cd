"""Names for the array types in signatures."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
# Rows by columns: a NumPy array or a SciPy CSR matrix. SciPy is not imported just for its name.
Matrix: TypeAlias = Any
