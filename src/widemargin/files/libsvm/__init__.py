"""LIBSVM's formats: data, models and `svm-scale`'s ranges."""

from widemargin.files.libsvm.rows import (
    LibsvmRows,
    joined,
    looks_like_libsvm,
    parse_blocks,
    parse_libsvm,
    read_libsvm,
    stream_libsvm,
)

__all__ = [
    "LibsvmRows",
    "joined",
    "looks_like_libsvm",
    "parse_blocks",
    "parse_libsvm",
    "read_libsvm",
    "stream_libsvm",
]
