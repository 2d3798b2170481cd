"""The little that the exact methods need from FLINT's matrices."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any, TypeAlias

from flint import fmpq, fmpq_mat, fmpz_mat

# Rows of integers, Python's or FLINT's.
Rows: TypeAlias = Sequence[Sequence[Any]]


def to_flint(value: Fraction) -> fmpq:
    return fmpq(value.numerator, value.denominator)


def from_flint(value: fmpq) -> Fraction:
    return Fraction(int(value.p), int(value.q))


def matrix(rows: Rows, width: int) -> Any:
    """An integer matrix, which may have no rows."""
    return fmpz_mat(len(rows), width, [value for row in rows for value in row])


def column(values: Sequence[Any]) -> Any:
    return fmpq_mat(len(values), 1, list(values))


def products(rows: Any, vector: Any) -> tuple[list[Any], Any]:
    """rows × vector as integers over one denominator, which spares a gcd for each row."""
    numerators, denominator = vector.numer_denom()
    return (rows * numerators).entries(), denominator


def narrowed(rows: Any) -> Any:
    """A matrix that is no wider than it is tall, with the same dependencies among its rows."""
    return rows * rows.transpose() if rows.ncols() > rows.nrows() else rows


def spanning_part(rows: Rows) -> Rows:
    """Rows with the same dependencies as these, in independent columns."""
    narrow = narrowed(matrix(rows, len(rows[0])))
    kept = independent_columns(narrow)
    return [[row[j] for j in kept] for row in narrow.tolist()]


def independent_columns(rows: Any) -> list[int]:
    """The first columns that span the rest."""
    reduced, _, rank = rows.rref()
    found, j = [], 0
    for i in range(rank):
        while not reduced[i, j]:
            j += 1
        found.append(j)
    return found


def null_space(rows: Any) -> list[list[Any]]:
    """A basis of the vectors v with rows × v = 0."""
    basis, nullity = rows.nullspace()
    return [[basis[i, j] for i in range(basis.nrows())] for j in range(nullity)]
