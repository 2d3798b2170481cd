"""Model files that were written earlier, and ones that were tampered with."""

import contextlib
import hashlib
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xxhash
from hypothesis import given, settings
from hypothesis import strategies as st

from widemargin import load
from widemargin.core.errors import InputError
from widemargin.files.model_file import read_model
from widemargin.files.predictions import Predictor
from widemargin.files.rows.new_rows import RowReader
from widemargin.files.tables.frames import frame_table

# From `widemargin fit format-1.csv --probability`, as are the later formats. They are never made
# again: every later widemargin must read these bytes.
SAMPLE = Path(__file__).with_name("format-1.wm")
ROWS = pd.read_csv(SAMPLE.with_suffix(".csv"))


@pytest.mark.parametrize(
    ("version", "checksum"), [(1, hashlib.sha256), (2, xxhash.xxh3_128), (3, xxhash.xxh3_128)]
)
def test_each_format_can_be_read_from_its_description_alone(version, checksum):
    """The decision values, by docs/model-file.md and with none of the project's code."""
    sample, size = SAMPLE.with_stem(f"format-{version}"), checksum().digest_size
    first, header, rest = sample.read_bytes().split(b"\n", 2)
    assert first == b"widemargin model %d" % version
    assert checksum(sample.read_bytes()[:-size]).digest() == rest[-size:]
    position = 0

    def with_arrays(content):
        nonlocal position
        if "array" not in content:
            return next(iter(content.values())) if len(content) == 1 else content
        kind, shape = content["array"]
        array = np.frombuffer(rest, kind, np.prod(shape), position).reshape(shape)
        position += array.nbytes
        return array

    saved = json.loads(header, object_hook=with_arrays)
    model, preparation, parts = saved["model"], saved["preparation"], []
    for column in preparation["columns"]["used"]:
        cells = ROWS[column["name"]]
        if column["kind"] == "date":
            cells = (pd.to_datetime(cells) - pd.Timestamp("1970-01-01")).dt.days
        parts += [cells.fillna("") == category for category in column["categories"]] or [
            cells.fillna(column["fill"])
        ]
    scaling = preparation["scaling"]
    X = (np.array(parts, float).T - scaling["offset"]) * scaling["factor"]
    kernel = np.exp(-model["kernel"]["gamma"] * np.square(X[:, None] - model["vectors"]).sum(2))
    values = kernel @ model["coef"][:, 0] + model["intercept"]

    loaded = load(sample)
    np.testing.assert_allclose(loaded.decision_function(ROWS), values, atol=1e-12)
    A, B = model["calibration"][0]
    np.testing.assert_allclose(loaded.predict_proba(ROWS)[:, 1], 1 / (1 + np.exp(A * values + B)))
    assert loaded.predict(ROWS).tolist() == ROWS["ripe"].tolist()


def places(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from places(value[key], (*path, key))


FIRST, HEADER, ARRAYS = SAMPLE.read_bytes()[:-32].split(b"\n", 2)
VALUES = [None, True, -1, 0, 7, 10**400, 0.5, "", "date", "linear", [], ["a"], {"float": "nan"}]
VALUES += [{"texts": ["a", "b"]}, {"dict": []}, {"array": ["<i8", []]}]


@settings(derandomize=True, deadline=None, max_examples=400)
@given(st.sampled_from(list(places(json.loads(HEADER)))[1:]), st.sampled_from(VALUES))
def test_any_field_changed_gives_predictions_or_a_message(tmp_path_factory, place, value):
    header = part = json.loads(HEADER)
    for key in place[:-1]:
        part = part[key]
    part[place[-1]] = value
    body = b"\n".join([FIRST, json.dumps(header).encode(), ARRAYS])
    path = tmp_path_factory.getbasetemp() / "changed.wm"
    path.write_bytes(body + hashlib.sha256(body).digest())
    with contextlib.suppress(InputError):
        saved = read_model(path)
        rows = RowReader.of(saved).read(frame_table(ROWS, "X"))
        assert Predictor(saved).outputs.predictions(rows.X).shape == (len(ROWS),)
        load(path)
