"""A wide table's own reader must agree with the csv module's, mistakes included."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from spreadsheets import parse_table

from widemargin.core.errors import InputError
from widemargin.files.reading import Reading
from widemargin.files.rows.columns import read_column
from widemargin.files.tables import delimited

NUMBERS = ["1", "-2.5", "1.234", "3e2", "+7", " 4 ", '"5"', "0.5", "", "NA"]
OTHERS = ["02139", "1,234", '"1,5"', "inf", "nan", "1e200", "oak", '"a""b"', '"x\ny"', "5%", 'a"b']


def reading_of(content, reading, is_wide):
    with pytest.MonkeyPatch.context() as patch:
        if is_wide:
            patch.setattr(delimited, "POLARS_FROM_BYTES", 0)
            patch.setattr(delimited, "WIDE_COLUMNS", 0)
        try:
            table = parse_table(content, "data", reading)
            found = [read_column(table, c, "") for c in range(len(table.names))]
        except InputError as error:
            return str(error)
    # A column of only gaps is set aside, whichever kind it is given.
    found = [v for v in found if v.categories != [""] and not np.isnan(v.floats).all()]
    values = [(v.kind, repr(v.floats.tolist()), v.categories) for v in found]
    return list(map(list, table.columns)), list(table.lines), values


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    st.lists(
        st.lists(st.sampled_from(NUMBERS * 4 + OTHERS), min_size=3, max_size=3),
        min_size=1,
        max_size=4,
    ),
    st.sampled_from(",;\t"),
    st.sampled_from([{}, {}, {"decimal": "comma"}, {"missing": ("1",)}]),
)
def test_both_readers_agree(rows, separator, options):
    content = "\n".join(map(separator.join, [["a", "b", "c"], *rows]))
    reading = Reading(header=True, separator=separator, **options)
    assert reading_of(content, reading, True) == reading_of(content, reading, False)


def test_only_plain_numbers_are_read_together(monkeypatch):
    monkeypatch.setattr(delimited, "POLARS_FROM_BYTES", 0)
    monkeypatch.setattr(delimited, "WIDE_COLUMNS", 0)
    table = parse_table('a,b,zip,d\n+1.50,,02139,"oak"\n2,3,10001,4', "data")
    assert [cells.is_typed for cells in table.columns] == [True, True, False, False]
    assert list(table.columns[0]) == ["+1.50", "2"]
