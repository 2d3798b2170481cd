"""Telling LIBSVM's model files from ours, without loading the libraries that read them."""

import re
from pathlib import Path

from widemargin.files.text import read_chunks


def is_libsvm_model(path: str | Path) -> bool:
    """LIBLINEAR's count too, to be refused by name. A pipe is not looked into: it reads once."""
    if not Path(path).is_file():
        return False
    start = next(read_chunks(path, whole=False), b"")[:100].replace(b"\0", b"")
    return re.match(rb"\W*(svm|solver)_type", start) is not None
