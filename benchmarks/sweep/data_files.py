"""The sweep's inputs, saved as users have them. Each file is written once for all contenders."""

from pathlib import Path

import numpy as np
import polars as pl
from sklearn.datasets import dump_svmlight_file

from benchmarks.sweep.inputs import BUNDLED, load

TEXT_COLUMNS = "text columns"
ENDINGS = {"CSV": ".csv", "Parquet": ".parquet", "Excel": ".xlsx", "LIBSVM": ".libsvm"}
# Enough rows to hold some out, and too few to take any time.
FEW_ROWS = 20


def data_file(folder: Path, data: Path, name: str, rows: int, form: str, first: int = 0) -> Path:
    """An input of this many rows or, with `first`, that many from all through it."""
    path = folder / f"{name} {rows} {first}{ENDINGS[form]}"
    if path.exists():
        return path
    found = load("20 columns" if name == TEXT_COLUMNS else name, rows, data)
    chosen = slice(None, None, max(1, rows // first) if first else 1)
    X, y = found.X[chosen][: first or None], found.y[chosen][: first or None]
    if form == "LIBSVM":
        dump_svmlight_file(X.astype(float), y, str(path), zero_based=False)
        return path
    # Wide tables come from instruments, which give a few digits.
    table = pl.DataFrame(X.round(4) if X.shape[1] > 1000 else X, orient="row")
    table = _with_text(table) if name == TEXT_COLUMNS else table
    is_quantity = y.dtype.kind == "f" and name in (*BUNDLED, "regression")
    table = table.with_columns(target=y if is_quantity else np.char.add("class ", y.astype(str)))
    {"CSV": table.write_csv, "Parquet": table.write_parquet, "Excel": table.write_excel}[form](path)
    return path


def _with_text(table: pl.DataFrame) -> pl.DataFrame:
    """Six columns become categories, and two get gaps."""
    words = np.array(["very low", "low", "middling", "high", "very high"])
    names, gaps = table.columns, pl.int_range(pl.len()) % 19 == 7
    return table.with_columns(
        *(pl.Series(n, words[np.digitize(table[n], [-1, -0.3, 0.3, 1])]) for n in names[:6]),
        *(pl.when(~gaps).then(pl.col(name)) for name in names[6:8]),
    )
