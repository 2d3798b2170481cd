import csv
import io
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from spreadsheets import parse_table

from widemargin.core.errors import InputError
from widemargin.files import text
from widemargin.files.data import read_data as read_table
from widemargin.files.numerals import plain_decimal
from widemargin.files.reading import Reading
from widemargin.files.rows.columns import numbers

CLEAN = "x,y,label\n1.5,1234.25,Peña\n-0.1,2,b\n"
VALUES = [[Fraction(3, 2), Fraction(-1, 10)], [Fraction(4937, 4), 2]]


def values(table, count=2):
    return [
        [Fraction(plain_decimal(cell, table.mark(c))) for cell in table.columns[c]]
        for c in range(count)
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_encodings_and_line_endings(tmp_path, encoding, ending):
    path = tmp_path / "a.csv"
    path.write_bytes(CLEAN.replace("\n", ending).encode(encoding))
    table = read_table(path)
    assert table.names == ["x", "y", "label"]
    assert table.columns[2] == ["Peña", "b"]
    assert table.lines == [2, 3]


def test_utf8_with_one_odd_sign_is_not_taken_for_windows_1252(tmp_path):
    path = tmp_path / "a.csv"
    path.write_bytes(("x,y\n" + "1,a\n" * 10 + "2,€\n" + "1,a\n" * 10).encode())
    assert read_table(path).columns[1][10] == "€"


def test_another_encoding_can_be_named(tmp_path):
    path = tmp_path / "a.csv"
    path.write_bytes("x,label\n1,да\n".encode("cp1251"))
    assert read_table(path, Reading(encoding="cp1251")).columns[1] == ["да"]
    with pytest.raises(InputError, match="not text in utf-8"):
        read_table(path, Reading(encoding="utf-8"))
    with pytest.raises(InputError, match="no text encoding called 'klingon'"):
        read_table(path, Reading(encoding="klingon"))


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", "   "),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", "\n\n") + ",,\n  \n",
        CLEAN.replace("-", "−"),
        "sep=,\n" + CLEAN,
        "Report,,\n,,\n" + CLEAN,
        "Report for 2024\n" + CLEAN,
        CLEAN.replace("label\n", "label\n(mm),[g],-\n"),
        "Report\n2024-03-01\n\n" + CLEAN,
        "Exported on,01/03/2024\nRows,2\n" + CLEAN,
        'x,y,label\n150%,"$1,234.25",Peña\n(0.1),2 €,b\n',
        "# Exported: today, by hand, twice\n# Source: here\n" + CLEAN,
        "Values,,Details\n" + CLEAN,
        "# " + CLEAN,
        'x,y,label\n1.5,"1,234.25", "Peña" \n-0.1,2,b',
        "x;y;label\n1,5;1234,25;Peña\n-0,1;2;b\n",
        "x;y;label\n1,5;1.234,25;Peña\n-0,1;2;b\n",
        "x;y;label\n1,5;1\u00a0234,25;Peña\n-0,1;2;b\n",
    ],
)
def test_untidy_files_read_as_the_clean_one(content):
    table = parse_table(content, "a.csv")
    assert table.names == ["x", "y", "label"]
    assert values(table) == VALUES
    assert numbers(table, 1).tolist() == [1234.25, 2]
    assert table.columns[2] == ["Peña", "b"]


@pytest.mark.parametrize("title", ["", "Report\n"])
def test_no_header(title):
    table = parse_table(title + "1,5;1234,25;a\n-0,1;2;b\n", "a.csv")
    assert not table.has_header
    assert table.names == ["column 1", "column 2", "column 3"]
    assert values(table) == VALUES


@pytest.mark.parametrize("content", ["2019,2020,kind\n1,2,0\n3,4,1", "0,1,label\n1,2,a\n3,4,b"])
def test_a_header_may_hold_numbers(content):
    assert values(parse_table(content, "a.csv")) == [[1, 3], [2, 4]]


def test_a_table_of_words_has_a_header_only_if_its_first_row_does_not_recur():
    rows = "red,big,yes\nblue,small,no\nred,small,no\nblue,big,yes\n" * 2
    assert not parse_table(rows, "a.csv").has_header
    assert parse_table("colour,size,sold\n" + rows, "a.csv").names == ["colour", "size", "sold"]


def test_options_settle_the_header_and_the_separator():
    assert parse_table("1,2\n3,4\n", "a.csv", Reading(header=True)).names == ["1", "2"]
    assert parse_table("a,b\nc,d\n", "a.csv", Reading(header=False)).lines == [1, 2]
    assert parse_table("a:b\n1,5:2\n", "a.csv", Reading(separator=":")).names == ["a", "b"]


def test_lines_count_titles_gaps_and_quoted_breaks():
    assert parse_table('Title\n\nx,note\n1,"a\nb"\n\n2,c\n', "a.csv").lines == [4, 7]


def test_other_columns_or_the_option_settle_an_ambiguous_number():
    assert values(parse_table("x;y\n1.234;0,5\n", "a.csv"), 1) == [[1234]]
    assert values(parse_table("x;y\n1,234;0.5\n", "a.csv"), 1) == [[1234]]
    assert values(parse_table("x,y\n1.234,5\n", "a.csv"), 1) == [[Fraction("1.234")]]
    assert values(parse_table("x;y\n1,234;5\n", "a.csv", Reading(decimal="comma")), 1) == [
        [Fraction("1.234")]
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows of data"),
        ("x,y\n", "no rows of data"),
        ("x,y\n1,2\n3,4,5\n", "line 3: the header has 2 cells, but this row has 3"),
        ("x,y,z\n1,2,3\n3,4\n", "line 3: .* this row has 2"),
        ('x,y\n1,"a\n2,b\n', "line 2: a quotation mark is not closed"),
        ('x,y\n1,"' + "a" * 200_000, "line 2: a cell is over"),
        ("x,y\n1,2\n1O,4\n", "line 3, column 'x': '1O' is not a number"),
        ("1O,2\n1,4\n3,4\n", "line 1, column 1: '1O' is not a number"),
        ("x,y\n1,2\ninf,4\n", "'inf' is not a number"),
        ("x,y\n1,2\n1_0,4\n", "'1_0' is not a number"),
        ("x;y\n1.5;2\n2.5;2\n3,5;4\n", "line 4.*decimal point"),
        ("x;y\n1,234;5\n", "could be 1234 or 1.234.*--decimal"),
        ("x,y\na,2\nTotal,2\n", "line 3: this is a row of totals"),
    ],
    ids=lambda value: value[:30],
)
def test_mistakes_are_named_with_their_place(content, message):
    with pytest.raises(InputError, match=message):
        numbers(parse_table(content, "a.csv"), 0)


def test_columns_are_found_by_name_or_number():
    table = parse_table("Bill Length,a,A,b,b\n1,2,3,4,5\n", "a.csv")
    assert [table.column(name) for name in ("bill_length", "a", "A", "4")] == [0, 1, 2, 3]
    with pytest.raises(InputError, match="2 columns called 'b'"):
        table.column("b")
    with pytest.raises(InputError, match=r"no column 'z'\. It has 'Bill Length'"):
        table.column("z")


def test_files_that_cannot_be_read(tmp_path, monkeypatch):
    path = tmp_path / "a.csv"
    with pytest.raises(InputError, match="cannot read"):
        read_table(path)
    path.write_bytes(b"\x89PNG\x00\x00")
    with pytest.raises(InputError, match="is not text"):
        read_table(path)
    monkeypatch.setattr(text, "MAX_FILE_BYTES", 5)
    with pytest.raises(InputError, match="over the limit"):
        read_table(path)


@settings(derandomize=True, deadline=None)
@given(
    st.lists(
        st.tuples(
            st.floats(-1e100, 1e100),
            st.text('ab,;"\t é', min_size=1).map(lambda label: f"<{label}>"),
        ),
        min_size=1,
    ),
    st.sampled_from(",\t|"),
)
def test_reads_what_the_csv_module_writes(rows, separator):
    stream = io.StringIO()
    csv.writer(stream, delimiter=separator, lineterminator="\n").writerows([("x", "y"), *rows])
    table = parse_table(stream.getvalue(), "a.csv")
    assert list(zip(numbers(table, 0), table.columns[1], strict=True)) == rows


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.text('01.,;"\n\t -ex#', max_size=40))
def test_any_text_gives_a_rectangle_or_a_message(content):
    try:
        table = parse_table(content, "a.csv")
        cells = numbers(table, 0)
    except InputError as error:
        message = str(error)
    else:
        assert {len(column) for column in table.columns} == {len(table.lines)}
        assert len([float(cell) for cell in cells]) == len(table.lines)
        return
    assert message.startswith("a.csv")
