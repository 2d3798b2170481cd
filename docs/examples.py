"""Write the files that the manual's samples read, into a new folder.

The wine data (Forina and others) and the breast cancer data (Wolberg, Street and Mangasarian) come
with scikit-learn. The rest is made up.
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.datasets import dump_svmlight_file, load_breast_cancer, load_wine, make_moons


def write_wine(folder: Path) -> None:
    wine = load_wine()
    table = pl.DataFrame(wine.data, schema=list(wine.feature_names), orient="row")
    table.with_columns(cultivar=np.array(["A", "B", "C"])[wine.target]).write_csv(
        folder / "wine.csv"
    )
    table[::30].write_csv(folder / "new-wine.csv")
    dump_svmlight_file(wine.data[::30], np.zeros(6), str(folder / "new-wine.txt"), zero_based=False)


def write_tumours(folder: Path) -> None:
    X, y = load_breast_cancer(return_X_y=True)
    for name, rows in {"train.txt": slice(400), "test.txt": slice(400, None)}.items():
        dump_svmlight_file(X[rows], y[rows], str(folder / name), zero_based=False)


def write_customers(folder: Path) -> None:
    # Unlike a Generator's, this stream is the same in every version of NumPy.
    random, count = np.random.RandomState(0), 503
    age, calls = random.randint(18, 80, count), random.poisson(2, count)
    plan = random.choice(["basic", "family", "premium"], count)
    days = random.randint(0, 2000, count)
    risk = calls - days / 500 + 2 * (plan == "basic") - abs(age - 45) / 10
    table = pl.DataFrame(
        {
            "customer": [f"C{number}" for number in range(1001, 1001 + count)],
            "age": pl.Series(age).scatter(np.arange(7, count, 25), None),
            "plan": plan,
            "joined": np.datetime64("2025-12-31") - days,
            "calls": calls,
            "left": np.where(risk + random.normal(0, 0.5, count) > 0, "yes", "no"),
        }
    )
    table[:400].write_csv(folder / "customers.csv")
    table[400:500].write_csv(folder / "next-month.csv")
    table[500:].drop("left").write_csv(folder / "new-customers.csv")


def write_moons(folder: Path) -> None:
    X, y = make_moons(600, noise=0.2, random_state=0)
    table = pl.DataFrame(X, schema=["x", "y"], orient="row").with_columns(label=y)
    table[:4].with_columns(label=np.arange(4) % 2).write_csv(folder / "data.csv")
    (folder / "rows").mkdir()
    for number, part in enumerate(table.iter_slices(300)):
        part.write_parquet(folder / "rows" / f"part-{number}.parquet")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    if folder.exists():
        parser.error(f"{folder} is already there. Name a new folder.")
    folder.mkdir(parents=True)
    for write in (write_wine, write_tumours, write_customers, write_moons):
        write(folder)
