import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from widemargin.core.errors import InputError
from widemargin.files.libsvm import MAX_INDEX, looks_like_libsvm, parse_libsvm, read_libsvm


def test_matches_scikit_learn_on_a_file_of_several_batches():
    rng = np.random.default_rng(0)
    X = sparse.random(4000, 300, 0.1, format="csr", rng=rng)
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
def test_untidy_lines(tmp_path, content):
    path = tmp_path / "a"
    path.write_bytes(content.encode())
    rows = read_libsvm(path)
    assert (rows.labels, rows.X.toarray().tolist()) == (["1"], [[0, 4]])
    assert looks_like_libsvm(content.removeprefix("\ufeff"))


def test_labels_keep_their_spelling_and_may_stand_alone_or_be_absent():
    rows = parse_libsvm("+1 1:1\n\n1.25\n2:3\n", "a")
    assert rows.labels == ["+1", "1.25", ""]
    assert rows.lines.tolist() == [1, 3, 4]
    assert rows.X.toarray().tolist() == [[0, 1, 0], [0, 0, 0], [0, 0, 3]]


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
