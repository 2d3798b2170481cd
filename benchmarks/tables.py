"""Reading tables, and `predict` from start to exit: python -m benchmarks.tables DATA_FOLDER"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from widemargin.files.data import read_data
from widemargin.files.rows.training import Choices, training_set

ROWS, COLUMNS, REPEATS = 100_000, 20, 3
# A small process starts the command, since a child's peak memory counts its parent's.
MEASURED = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def seconds(work):
    times = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def command(*arguments):
    """Its seconds, and its peak memory in MB."""
    line = [sys.executable, "-c", "from widemargin.cli import main; main()", *map(str, arguments)]
    return tuple(
        map(float, subprocess.check_output([sys.executable, "-c", MEASURED, *line]).split())
    )


def reading():
    X = np.random.default_rng(0).normal(size=(ROWS, COLUMNS))
    frame = pl.DataFrame(X).with_columns(y=np.where(X[:, 0] > 0, "yes", "no"))
    for name, separator, mark in (("points", ",", "."), ("commas", ";", ",")):
        frame.write_csv(name, separator=separator, decimal_comma=mark == ",")
        ours = seconds(lambda name=name: training_set(read_data(name), Choices()))
        options = {"sep": separator, "decimal": mark}
        theirs = seconds(lambda name=name, options=options: pd.read_csv(name, **options))
        print(f"CSV with decimal {name}: {ours:.2f} s; pandas.read_csv {theirs:.2f} s")
    frame.write_parquet("packed")
    print(f"Parquet: {seconds(lambda: training_set(read_data('packed'), Choices())):.2f} s")


def predicting(penguins):
    command("fit", penguins, "--target", "species", "--no-score", "-o", "model")
    header, rows = penguins.read_bytes().split(b"\n", 1)
    for copies in (1, 1000, 6000):
        Path("rows").write_bytes(header + b"\n" + rows * copies)
        taken, memory = command("predict", "model", "rows", "-o", "predictions")
        print(f"predict, {len(rows.splitlines()) * copies:,} rows: {taken:.2f} s, {memory:.0f} MB")


if __name__ == "__main__":
    penguins = Path(sys.argv[1]).resolve() / "files" / "penguins.csv"
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        reading()
        predicting(penguins)
