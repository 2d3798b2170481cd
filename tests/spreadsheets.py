"""A made-up table with every kind of column, and the ways that people save one."""

import gzip
import io

import numpy as np
import pandas as pd
import polars as pl
import xlsxwriter

from widemargin.files.reading import AS_FOUND
from widemargin.files.tables.delimited import read_delimited


def animals(n=90, seed=0):
    rng = np.random.default_rng(seed)
    kind = np.arange(n) % 3
    length = (40 + 4 * kind + 2.5 * rng.normal(size=n)).round(1)
    sex = rng.choice(["female", "male"], n)
    frame = pd.DataFrame(
        {
            "island": np.array(["Peña", "Tórshavn", "Île Verte"])[
                (kind + (rng.random(n) < 0.5)) % 3
            ],
            "length": length,
            "mass": (100 * length + 400 * (sex == "male") + 150 * rng.normal(size=n)).round(2),
            "sex": sex,
            "year": rng.integers(2007, 2010, n),
            "species": np.array(["auk", "gull", "tern"])[kind],
        }
    )
    frame.loc[[3, 40], "length"] = frame.loc[7, "mass"] = frame.loc[[9, 10], "sex"] = np.nan
    return frame


ANIMALS = animals()


def workbook(**sheets):
    """Each sheet is a list of rows."""
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream, {"default_date_format": "dd/mm/yy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, [None if pd.isna(cell) else cell for cell in row])
    return stream.getvalue()


def grid(frame):
    return [list(frame.columns), *frame.to_numpy().tolist()]


def in_polars(frame):
    return pl.read_csv(frame.to_csv(index=False).encode())


def parquet(frame):
    stream = io.BytesIO()
    (frame if isinstance(frame, pl.DataFrame) else in_polars(frame)).write_parquet(stream)
    return stream.getvalue()


def savings(frame):
    """The same table as different files, by name."""

    def csv(frame=frame, **options):
        return frame.to_csv(index=False, **options)

    def grouped(number):
        return f"{number:,.2f}"

    def german(number):
        return grouped(number).translate(str.maketrans(",.", ".,"))

    files = {
        "tabs": csv(sep="\t"),
        "decimal commas": csv(sep=";", decimal=","),
        "thousands": csv(float_format=grouped),
        "thousands with points": csv(sep=";", float_format=german),
        "all quoted": csv(quoting=1),
        "byte-order mark": csv().encode("utf-8-sig"),
        "UTF-16": csv(sep="\t", lineterminator="\r\n").encode("utf-16"),
        "Windows-1252": csv(lineterminator="\r\n").encode("cp1252"),
        "title rows": "Field notes, 2024\n\nAll sites\n" + csv(),
        "empty rows": csv().replace("\n", "\n\n,,\n"),
        "stray spaces": csv().replace(",", " , ").replace("\n", " \n"),
        "capital headers": csv(frame.rename(columns=str.upper)),
        "no header": csv(header=False),
        "gaps spelt out": csv(na_rep="N/A"),
        "gzip": gzip.compress(csv().encode()),
        "workbook": workbook(notes=[["Read me"]], data=[["Field notes"], [], *grid(frame)]),
        "Parquet": parquet(frame),
        "gzipped Parquet": gzip.compress(parquet(frame)),
    }
    return {name: file.encode() if isinstance(file, str) else file for name, file in files.items()}


def parse_table(text, source, reading=AS_FOUND):
    return read_delimited(iter([f"{text}\n".encode()]), source, reading)
