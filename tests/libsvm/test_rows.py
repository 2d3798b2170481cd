import io
from decimal import Decimal, localcontext

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from widemargin.core.errors import InputError
from widemargin.files.libsvm.fields import MAX_INDEX, cut_entries
from widemargin.files.libsvm.rows import (
    joined,
    looks_like_libsvm,
    parse_blocks,
    parse_libsvm,
    read_libsvm,
)
from widemargin.files.libsvm.scanner import scan_entries


@pytest.fixture(params=["numpy", "compiled"])
def reader(request, monkeypatch):
    least = np.inf if request.param == "numpy" else 0
    monkeypatch.setattr("widemargin.files.libsvm.rows._SCAN_FROM_BYTES", least)


@pytest.mark.usefixtures("reader")
def test_matches_scikit_learn_on_a_file_of_several_batches():
    rng = np.random.default_rng(0)
    X = sparse.random(4000, 300, 0.1, format="csr", random_state=rng)
    X.data = np.where(
        X.data < 0.3, np.ceil(X.data * 1e4), (X.data - 0.6) * 10.0 ** (X.indices - 220)
    )
    stream = io.BytesIO()
    dump_svmlight_file(X, rng.integers(-1, 2, 4000), stream)
    expected, labels = load_svmlight_file(io.BytesIO(stream.getvalue()), zero_based=True)
    rows = parse_libsvm(stream.getvalue().decode(), "a")
    assert (expected != rows.X).nnz == 0
    assert list(map(float, rows.labels)) == labels.tolist()


def test_an_index_is_the_same_column_whether_or_not_zero_is_used():
    assert parse_libsvm("1 1:5\n0 0:7", "a").X.toarray().tolist() == [[0, 5], [7, 0]]
    assert parse_libsvm("1 1:5", "a").X.toarray().tolist() == [[0, 5]]


@pytest.mark.usefixtures("reader")
def test_indices_may_come_in_any_order():
    assert parse_libsvm("1 3:6 1:2", "a").X.toarray().tolist() == [[0, 2, 0, 6]]


@pytest.mark.parametrize(
    "content",
    [
        "1 1:4 # a comment, 2:5",
        "# heading\n1 1:4",
        "1 qid:7 1:4",
        "\ufeff1 1:4",
        "\n  \n1 1:4\n\n",
        "1 1: 4",
        " 1\t01:+4.0e0 \r\n",
    ],
)
@pytest.mark.usefixtures("reader")
def test_untidy_lines(tmp_path, content):
    path = tmp_path / "a"
    path.write_bytes(content.encode())
    rows = read_libsvm(path)
    assert (rows.labels, rows.X.toarray().tolist()) == (["1"], [[0, 4]])
    assert looks_like_libsvm(content.removeprefix("\ufeff"))


@pytest.mark.usefixtures("reader")
def test_labels_keep_their_spelling_and_may_stand_alone_or_be_absent():
    rows = parse_libsvm("+1 1:1\n\n1.25\n2:3\n", "a")
    assert rows.labels == ["+1", "1.25", ""]
    assert rows.lines.tolist() == [1, 3, 4]
    assert rows.X.toarray().tolist() == [[0, 1, 0], [0, 0, 0], [0, 0, 3]]


@pytest.mark.usefixtures("reader")
def test_the_largest_index_costs_no_memory():
    X = parse_libsvm(f"1 {MAX_INDEX}:12345678901234567", "a").X
    assert (X.indices.tolist(), X.data.tolist()) == ([MAX_INDEX], [12345678901234567.0])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1 1:2 1:6", "index 1 comes twice"),
        ("1 1:0 2:1 1:6", "index 1 comes twice"),
        ("1 1:2 3", "found '3'"),
        ("1 1:", "found '1:'"),
        ("1 :2", "found ':2'"),
        ("1 1:2:3", "found '1:2:3'"),
        ("1 1: 2:3", "found '1:2:3'"),
        ("1 1:2,5", "found '1:2,5'"),
        ("1 1:1_0", "found '1:1_0'"),
        ("1 1:nan", "finite number"),
        ("1 1:1e999", "finite number"),
        ("1 1:" + "1" * 200, "usual length"),
        ("1 -1:2", "an index from 0"),
        ("1 1.5:2", "an index from 0"),
        (f"1 {MAX_INDEX + 1}:2", "an index from 0"),
    ],
)
@pytest.mark.usefixtures("reader")
def test_mistakes_name_their_line(line, message):
    with pytest.raises(InputError, match=f"a, line 3: .*{message}"):
        parse_libsvm(f"1 1:0.5\n\n{line}\n1 1:0.5", "a")


@pytest.mark.parametrize(
    "table",
    ["x,y\n1,2", "x y\n1 2", "12:30,5\n", "2024-01-01 12:30,5\n", "Title\nx\ty\n", '"a";"b"', ",x"],
)
def test_tables_are_told_apart(table):
    assert not looks_like_libsvm(table)


def naive(text):
    rows = []
    for line in text.split("\n"):
        if fields := line.split():
            pairs = [field.split(":") for field in fields[":" not in fields[0] :]]
            row = {int(index): float(value) for index, value in pairs if index.isdigit()}
            if len(row) < len(pairs) or not np.isfinite(list(row.values())).all():
                raise ValueError(line)
            rows.append({index: value for index, value in row.items() if value})
    if not rows:
        raise ValueError(text)
    return rows


@settings(derandomize=True, deadline=None, max_examples=400)
@given(st.lists(st.sampled_from([" 1:", " 20:", " 3:", "\n", *"\n0127.-e: "]), max_size=12))
def test_agrees_with_a_naive_reader_on_any_text(pieces):
    text = "".join(pieces)
    tight = ":".join(part.lstrip(" ") for part in text.split(":"))
    try:
        expected = naive(tight)
    except ValueError:
        with pytest.raises(InputError):
            parse_libsvm(text, "a")
    else:
        rows = parse_libsvm(text, "a").X
        assert [dict(zip(row.indices, row.data, strict=True)) for row in rows] == expected


def assert_twins_agree(text):
    if scanned := scan_entries(text.encode(), 7):
        assert scanned[1] == text.count("\n")
        for fast, plain in zip(scanned[0], cut_entries(text, "a", 7), strict=True):
            assert list(fast) == list(plain)
    return scanned is not None


PIECES = [" 1:", " 20:", " 3:5", " qid:", "qid:3", "9" * 10, *"\n\n0127.-+eE: \t\r#a−\0"]


@settings(derandomize=True, deadline=None, max_examples=600)
@given(st.lists(st.sampled_from(PIECES), max_size=10))
def test_the_scanner_gives_the_same_or_nothing(pieces):
    assert_twins_agree("".join(pieces))


def test_the_scanner_takes_the_usual_forms():
    assert assert_twins_agree("# é\n+1 qid:3 1:.5\t2:-5.E+2 # 3:4\n\n 2:1e-320 1:0e99\ncat\n1:1")


def test_the_scanner_rounds_as_python_does():
    rng = np.random.default_rng(0)
    anywhere = rng.integers(0x7FE << 52, size=4000).view(float)
    usual = rng.normal(size=4000) * 10.0 ** rng.integers(-9, 22, 4000)
    texts = ["9007199254740993", "9007199254740993.0000000001", "1e23", "9" * 19, "9" * 20]
    with localcontext(prec=80):
        for x in [*anywhere.tolist(), *usual.tolist()]:
            halfway = (Decimal(x) + Decimal(np.nextafter(x, np.inf))) / 2
            texts += [repr(x), f"{x:.8g}", *(f"{halfway:.{n}e}" for n in (16, 17, 18, 19, 60))]
    texts += [f"{x:.40f}" for x in usual]
    entries, _ = scan_entries("".join(f"1:{text}\n" for text in texts).encode(), 1)
    assert entries.values.tolist() == list(map(float, texts))


@pytest.mark.usefixtures("reader")
def test_blocks_give_the_rows_and_lines_of_the_whole():
    blocks = [b"1 1:2\n\n", b"# nothing\n", b"2 3:4\n3\n", b"4 2:1"]
    rows = joined(parse_blocks(blocks, "a"))
    assert (rows.labels, rows.lines.tolist()) == (["1", "2", "3", "4"], [1, 4, 5, 6])
    assert (rows.X != parse_libsvm(b"".join(blocks), "a").X).nnz == 0
    with pytest.raises(InputError, match="a, line 6: "):
        list(parse_blocks([*blocks[:3], b"4 2:x"], "a"))
