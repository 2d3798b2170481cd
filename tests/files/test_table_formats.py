"""Blocks, packed files, workbooks and Parquet: the same cells by any road, or a message."""

import contextlib
import datetime
import gzip
import io
import zipfile

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from hypothesis import example, given, settings
from hypothesis import strategies as st
from spreadsheets import ANIMALS, parquet, parse_table, savings, workbook

from widemargin.core.errors import InputError
from widemargin.files import text
from widemargin.files.data import read_data, read_parts
from widemargin.files.reading import Reading
from widemargin.files.rows.columns import numbers, read_column
from widemargin.files.rows.training import Choices, training_set
from widemargin.files.tables import delimited, frames, layout

SAVINGS = savings(ANIMALS)


@pytest.fixture
def file(tmp_path):
    def write(content):
        (tmp_path / "data").write_bytes(content)
        return tmp_path / "data"

    return write


@pytest.fixture
def as_if_large(monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 701)
    monkeypatch.setattr(delimited, "POLARS_FROM_BYTES", 0)
    monkeypatch.setattr(frames, "_PART_CELLS", 100)


@pytest.mark.parametrize("name", SAVINGS)
def test_a_large_file_reads_as_a_small_one(name, file, request):
    small = read_data(file(SAVINGS[name]))
    request.getfixturevalue("as_if_large")
    large, parts = read_data(file(SAVINGS[name])), list(read_parts(file(SAVINGS[name])))
    assert len(parts) > 1 or name == "workbook"
    assert large.names == parts[-1].names == small.names
    assert list(large.lines) == [line for part in parts for line in part.lines] == list(small.lines)
    np.testing.assert_equal(*(training_set(t, Choices()).values for t in (large, small)))
    np.testing.assert_equal(np.concatenate([numbers(part, 2) for part in parts]), ANIMALS["mass"])


def outcome(body, cut, polars_from):
    """The cells and lines of a body that comes in two blocks, or the error."""
    lines = [f"{line}\n".encode() for line in ["a,b,c", "1,2,3", *body.split("\n")]]
    blocks = filter(None, [b"".join(lines[: 2 + cut]), b"".join(lines[2 + cut :])])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "POLARS_FROM_BYTES", polars_from)
        try:
            table = delimited.read_delimited(blocks, "a", Reading(separator=",", header=True))
        except InputError as error:
            return str(error)
    return list(map(list, table.columns)), list(table.lines)


CELLS = st.text('1a" ,\n\t', max_size=3) | st.sampled_from(
    ['"a,b"', '"a""b"', '""', '" "', "1", ""]
)
ROWS = st.lists(CELLS, min_size=3, max_size=3) | st.lists(CELLS, max_size=4)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(ROWS.map(",".join), max_size=4).map("\n".join), st.integers(0, 4))
@example(',1,1"\n,,', 2)
def test_polars_in_blocks_agrees_with_the_csv_module(body, cut):
    assert outcome(body, cut, 0) == outcome(body, 99, 10**9)


DRESSED = st.from_regex(
    r"[-(]?[$€]? ?[0-9]{1,3}([., '][0-9]{3})?([.,][0-9])? ?[%€]?[)]?", fullmatch=True
)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.text("0123456789.,+-eE_ nafi%$()", max_size=6) | DRESSED, st.sampled_from(["point", "comma"])
)
def test_polars_reads_a_number_as_python_does(cell, mark):
    def read(table):
        try:
            return numbers(table, 0)[1]
        except InputError:
            return "refused"

    reading = Reading(decimal=mark, separator=";")
    slow = parse_table(f"x;y\n1;1\n{cell};1", "a", reading)
    np.testing.assert_equal(read(frames.frame_table([["1"], [cell]], "a", reading)), read(slow))


def test_a_decimal_mark_that_one_block_shows_holds_for_the_next(file, as_if_large):
    content = b"x;y\n" + b"0,5;1\n" * 10 + b"7;1\n" * 400 + b"1,234;1\n"
    assert [numbers(part, 0)[-1] for part in read_parts(file(content))][-1] == 1.234


def test_a_workbooks_values_lose_nothing(file):
    rows = [
        ["x", "when", "ok"],
        [1000000.02, datetime.date(1970, 1, 3), True],
        [1 / 3e9, None, False],
    ]
    table = read_data(file(workbook(data=rows)))
    assert numbers(table, 0).tolist() == pytest.approx([1000000.02, 1 / 3e9], rel=1e-15)
    np.testing.assert_equal(read_column(table, 1, "").floats, [2, np.nan])
    assert read_column(table, 2, "").categories == ["FALSE", "TRUE"]


def test_a_workbook_with_several_tables_needs_a_choice(file):
    path = file(workbook(old=[["a", "b"], [1, 2]], new=[[], ["c", "d"], [3, 4], ["x", 5]]))
    with pytest.raises(InputError, match=r"sheets 'old', 'new'\. Choose one with --sheet"):
        read_data(path)
    assert read_data(path, Reading(sheet="1")).names == ["a", "b"]
    with pytest.raises(InputError, match="sheet 'new', row 4, column 'c': 'x' is not"):
        numbers(read_data(path, Reading(sheet="NEW")), 0)


def test_parquet_types(file):
    frame = pl.DataFrame(
        {
            "when": [datetime.datetime(1970, 1, 2, 12, tzinfo=datetime.UTC), None],
            "money": pl.Series(["1.25", None]).cast(pl.Decimal(9, 2)),
            "wait": [datetime.timedelta(minutes=1), datetime.timedelta(0)],
            "kind": pl.Series([" b", None], dtype=pl.Categorical),
            "tags": [[1], [2]],
        }
    )
    table = read_data(file(parquet(frame)))
    found = [read_column(table, c, "").floats for c in range(5)]
    np.testing.assert_equal(found, [[1.5, np.nan], [1.25, np.nan], [60, 0], [1, 0], [0, 1]])


def zipped(**members):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stream.getvalue()


def far_corner():
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", 1)
        sheet.write("XFD1048576", 1)
    return stream.getvalue()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(b"1,2\n" * 30_000), "over the limit of .* when unpacked"),
        (zipped(sheet=b"0" * 120_000), "over the limit of .* when unpacked"),
        (b"x,y\n1," + b"2" * 12_000, "a line over the limit.*after 4 bytes"),
        (b"1," * 60 + b"1\n", "61 columns. The limit is 50"),
        (parquet(ANIMALS), "540 cells. The limit is 500"),
        (far_corner(), "row 1,048,576 and column 16,384"),
        (zipped(**{"data.csv": b"x,y\n1,2\n"}), "not a workbook.*unpack it"),
        (SAVINGS["gzip"][:-30], "damaged gzip"),
        (SAVINGS["Parquet"][:-30], "damaged Parquet"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_limits_and_damage_are_named(content, message, file, monkeypatch):
    monkeypatch.setattr(text, "MAX_FILE_BYTES", 100_000)
    monkeypatch.setattr(text, "MAX_LINE_BYTES", 5000)
    monkeypatch.setattr(text, "BLOCK_BYTES", 4096)
    monkeypatch.setattr(layout, "MAX_COLUMNS", 50)
    monkeypatch.setattr(frames, "MAX_CELLS", 500)
    with pytest.raises(InputError, match=message):
        read_data(file(content))


WORDS = [
    "1",
    "2.5",
    "3,5",
    "a",
    "b",
    "",
    "NA",
    "1/2/24",
    "13/2/24",
    "9:30",
    "id",
    "1e999",
    "5%",
    '"',
]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.lists(st.lists(st.sampled_from(WORDS), min_size=3, max_size=3), max_size=6),
    st.sampled_from(",;\t "),
    st.sampled_from([None, "classification", "regression", "one-class"]),
)
def test_any_table_gives_rows_and_targets_or_a_message(rows, separator, task):
    with contextlib.suppress(InputError):
        table = parse_table("\n".join(map(separator.join, rows)), "a")
        examples = training_set(table, Choices(task=task))
        assert examples.values.shape == (examples.target.present.sum(), len(examples.columns.used))
        assert not np.isinf(examples.values).any()


@pytest.mark.parametrize(
    "cell",
    ["", "NA", "nan", "inf", " 7 ", '"7"', "+7", "7 kg", "1_0", "0x1", "1e999", "$7", '"1,500"'],
)
def test_a_late_odd_cell_among_plain_numbers_reads_as_in_a_small_file(cell, file, request):
    rows = "".join(f"{row % 7}.5,{row % 2:03}\n" for row in range(300))
    path = file(f"x,y\n{rows}{cell},001\n\n{rows}".encode())

    def read():
        try:
            found = training_set(read_data(path), Choices())
        except InputError as error:
            return str(error)
        return found.values, found.target.labels

    small = read()
    request.getfixturevalue("as_if_large")
    assert next(read_parts(path)).columns[0].is_typed
    np.testing.assert_equal(read(), small)


def test_points_group_thousands_beside_quoted_decimal_commas(file, as_if_large):
    table = read_data(file(b"x,y\n" + b'1.234,"0,5"\n' * 200))
    assert set(numbers(table, 0)) == {1234}
