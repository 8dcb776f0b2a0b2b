import csv
import io

from hypothesis import given
from hypothesis import strategies as st

from junctura.core.text import decode
from junctura.tables.table import parse_table


def test_a_windows_micro_sign_is_not_dropped():
    assert decode("µA".encode("cp1252")) == "\ufffdA"


@given(
    rows=st.lists(st.tuples(*[st.from_regex(r'a[a ,;"\n]{0,4}1', fullmatch=True)] * 3), min_size=1),
    separator=st.sampled_from(",;\t"),
)
def test_quoted_cells_come_back(rows, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=csv.QUOTE_ALL).writerows(rows)
    assert parse_table(text.getvalue()).cells.rows() == rows
