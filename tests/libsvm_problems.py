"""Small problems in LIBSVM text, and a way to run commands on them."""

import io
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import numpy as np
import pytest

from widemargin.cli import main


def run(line, fails=False, **files):
    """Write the files, and give the command's output, or its notes and error if it `fails`."""
    for name, content in files.items():
        Path(name).write_text(content, encoding="utf-8")
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8"), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err), pytest.raises(SystemExit) as ending:
        main(line.split())
    assert fails is None or bool(ending.value.code) == fails, ending.value.code
    run.notes = err.getvalue()
    out.seek(0)
    return str(ending.value.code) if ending.value.code else out.read()


def as_text(X, y, first_index=1):
    rows = (
        " ".join([str(label), *(f"{j}:{x!r}" for j, x in enumerate(row, first_index) if x)])
        for label, row in zip(y.tolist(), X.tolist(), strict=True)
    )
    return "\n".join(rows) + "\n"


def problem(svm_type=0, labels=(7, -2, 30, 1), n=120):
    """Overlapping classes that first appear out of order, or a smooth target, with some zeros."""
    rng = np.random.default_rng(0)
    codes = np.arange(n) % len(labels)
    X = (rng.normal(size=(n, 5)) + 1.5 * np.eye(5)[codes]).round(3) * (rng.random((n, 5)) < 0.8)
    y = (np.sin(X[:, 0]) + X[:, 1] / 2).round(3) if svm_type > 2 else np.array(labels)[codes]
    return X, y


def column(path):
    return np.loadtxt(path, ndmin=1)
