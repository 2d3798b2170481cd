"""The bytes of a model file: a version line, a line of JSON, raw arrays and a checksum.

Reading builds only numbers, text, arrays and the plain records that the caller lists.
"""

import hashlib
import json
import math
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from widemargin.core.arrays import Array
from widemargin.core.errors import InputError
from widemargin.files.output import writing_whole
from widemargin.files.text import MODEL_LINE

VERSION = 3
# SHA-256 takes four times as long as reading the file. A field that a version lacks has a default.
_CHECKSUMS: dict[int, Any] = {1: hashlib.sha256, 2: xxhash.xxh3_128, 3: xxhash.xxh3_128}

_FIRST_LINE = re.compile(MODEL_LINE)
_NUMBER_TYPE = re.compile(r"[<|][biuf][1248]")
_PLAIN, _NESTING = {str, int, bool, type(None)}, {list, dict}


def write_container(path: str | Path, content: Any) -> None:
    blocks: list[Any] = []
    header = json.dumps(_encode(content, blocks), allow_nan=False)
    checksum = _CHECKSUMS[VERSION]()
    with writing_whole(path) as stream:
        for block in (f"widemargin model {VERSION}\n{header}\n".encode(), *blocks):
            checksum.update(block)
            stream.write(block)
        stream.write(checksum.digest())


def is_container(path: Path) -> bool:
    """Whether a regular file starts as a model of any version does."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as stream:
                return _FIRST_LINE.fullmatch(stream.readline(40)) is not None
    return False


def read_container(path: str | Path, records: Mapping[str, type]) -> Any:
    header, arrays = _read_checked(path)
    try:
        return _Decoder(arrays, records).decode(json.loads(header))
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError) as error:
        raise InputError(f"{path} is not a valid model: {error!r:.200}.") from error


def _read_checked(path: str | Path) -> tuple[bytes, Array]:
    """The line of JSON, and the arrays' bytes."""
    try:
        with Path(path).open("rb") as stream:
            first = _FIRST_LINE.fullmatch(stream.readline(40))
            if first is None:
                raise InputError(f"{path} is not a widemargin model file.")
            if int(first[1]) not in _CHECKSUMS:
                raise InputError(
                    f"{path} is in model format {int(first[1])}, but this widemargin reads "
                    f"up to format {VERSION}. Upgrade widemargin."
                )
            header = stream.readline()
            # The arrays stay in this memory. `fromfile` fills it with no copy, but not from a pipe.
            if stream.seekable():
                rest = np.fromfile(stream, np.uint8)
            else:
                rest = np.frombuffer(bytearray(stream.read()), np.uint8)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}.") from error
    checksum = _CHECKSUMS[int(first[1])](first[0] + header)
    arrays, stored = rest[: -checksum.digest_size], rest[-checksum.digest_size :]
    checksum.update(arrays)
    if checksum.digest() != stored.tobytes():
        raise InputError(
            f"{path} has been cut short or altered: its checksum is wrong. "
            "Copy it again as a binary file, or fit the model again."
        )
    return header, arrays


@cache
def _names(kind: Any) -> list[str]:
    """A record's fields. Other types have none."""
    return [field.name for field in fields(kind)] if is_dataclass(kind) else []


def _encode(value: Any, blocks: list[Any]) -> Any:
    """Plain JSON. An object has one key, which names a type. Numeric arrays go to `blocks`."""
    if type(value) in _PLAIN:
        return value
    # A wide table has a record for each column, so these come first.
    record: Any = type(value)
    if names := _names(record):
        parts = {name: getattr(value, name) for name in names}
        parts |= {k: _encode(v, blocks) for k, v in parts.items() if type(v) not in _PLAIN}
        return {record.__name__: parts}
    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        value = value.item()
    if isinstance(value, float):
        return value if math.isfinite(value) else {"float": str(value)}
    if isinstance(value, int | str):
        return value
    if isinstance(value, list | tuple):
        return [_encode(item, blocks) for item in value]
    if isinstance(value, dict):
        return {"dict": _encode(list(value.items()), blocks)}
    if hasattr(value, "tocsr"):
        value = value.tocsr()
        return {"csr": _encode([value.shape, value.data, value.indices, value.indptr], blocks)}
    if isinstance(value, np.ndarray):
        dtype = value.dtype.newbyteorder("<")
        if _NUMBER_TYPE.fullmatch(dtype.str):
            blocks.append(value.astype(dtype, copy=False).ravel())
            return {"array": [dtype.str, value.shape]}
        if dtype.kind in "UO" and value.ndim == 1:
            return {"texts" if dtype.kind == "U" else "objects": _encode(value.tolist(), blocks)}
    kind = getattr(value, "dtype", type(value).__name__)
    raise InputError(f"a model file holds only numbers and text, so it cannot hold this {kind}.")


class _Decoder:
    def __init__(self, arrays: Array, records: Mapping[str, type]) -> None:
        self.arrays, self.records, self.position = arrays, records, 0

    def decode(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self.decode(item) for item in value]
        if not isinstance(value, dict):
            return value
        ((kind, content),) = value.items()
        if kind in self.records:
            nested = {k: self.decode(v) for k, v in dict(content).items() if type(v) in _NESTING}
            return self.records[kind](**dict(content) | nested)
        content = self.decode(content)
        match kind:
            case "float":
                return float(content)
            case "dict":
                return dict(content)
            case "texts" | "objects":
                return np.array(content, dtype=str if kind == "texts" else object)
            case "array":
                return self._array(*content)
            case "csr":
                # SciPy is slow to import, and a dense model has no need of it.
                from scipy import sparse

                matrix = sparse.csr_matrix(tuple(content[1:]), shape=tuple(content[0]))
                matrix.check_format(full_check=True)
                return matrix
        raise ValueError(f"unknown type {kind}")

    def _array(self, dtype: str, shape: list[int]) -> Any:
        if not _NUMBER_TYPE.fullmatch(dtype) or not all(type(n) is int and n >= 0 for n in shape):
            raise ValueError(f"bad array of {dtype}")
        flat = np.frombuffer(self.arrays, dtype, math.prod(shape), self.position)
        self.position += flat.nbytes
        native = flat.dtype.newbyteorder("=")
        return flat.reshape(shape).astype(native, copy=not flat.flags.aligned)
