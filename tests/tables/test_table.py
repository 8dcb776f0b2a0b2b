"""Tables, and the columns that are attached from them."""

import csv
import io

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.files.formats import save_xlsx
from junctura.core.errors import InputError
from junctura.core.sources import SourceFile
from junctura.core.text import decode
from junctura.engine.attaching import read_columns
from junctura.tables.cells import parse_numbers
from junctura.tables.table import parse_table

EXPECTED = {"label": ["a", None, "b c"], "force": [1.5, None, 1e-10]}


@pytest.fixture
def columns(tmp_path):
    def read(content, count=3):
        path = tmp_path / "t.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_columns(SourceFile(path.name, path), "trace", count).to_dict(as_series=False)

    return read


@pytest.mark.parametrize(
    "content",
    [
        "trace,label,force\n2,b c,1e-10\n0,a,1.5\n",
        "My labels, Monday\n\nTrace;label;force;\r\n0;a;1,5;\r\n;;;\r\n2; b c ;1e-10;",
        'sep=,\n"label","trace","force"\n"a","0.0","1,5"\n"",1,n/a\n"b c",2,1e-10\n',
        "label\tforce\na\t1.5\n\tnan\nb c\t1e-10\n".encode("utf-16"),
        "trace,label,force\n-,-,nN\n2,b c,1e-10\n0,a,1.5\n",
    ],
)
def test_tables_as_people_save_them(columns, content):
    assert columns(content) == EXPECTED


def test_a_spreadsheet(tmp_path):
    rows = [["Labels"], ["trace", "label", "force"], [2, "b c", 1e-10], [0, "a", 1.5]]
    save_xlsx(tmp_path / "t.xlsx", {"labels": rows, "empty": []})
    frame = read_columns(SourceFile("t.xlsx", tmp_path / "t.xlsx"), "trace", 3)
    assert frame.to_dict(as_series=False) == EXPECTED


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("0\n1\n-1\n", {"label": [0, 1, -1]}),
        ("0.000e+00\n1.000e+00\n-1.000e+00\n", {"label": [0, 1, -1]}),
        ("0 1 -1\n", {"label": [0, 1, -1]}),
        ("high\nlow\nhigh\n", {"label": ["high", "low", "high"]}),
        ("force\n1,5\n2\n0,25\n", {"force": [1.5, 2, 0.25]}),
        ("code\n007\n7\n1\n", {"code": ["007", "7", "1"]}),
    ],
)
def test_one_value_for_each_trace(columns, content, expected):
    assert columns(content) == expected


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("0\n1\n", "2 rows of values, but the dataset has 3"),
        ("0\n1\n0\n1\n", "4 rows of values"),
        ("trace,x\n3,1\n", "line 2: there is no trace `3`"),
        ("trace,x\n1,1\n\n1,2\n", "line 4: trace 1 is given twice"),
        ("trace,force\n0,1,5\n", "decimal commas"),
        ("0,1\n1,0\n2,1\n", "no header"),
        ("x,x\n1,2\n", "called `x`"),
        ("trace,^a.*$\n1,2\n", "plain name"),
        ("trace,x\n0,grün\n".encode("cp1252"), "not UTF-8"),
        ('trace,x\n0,"a\n1,b\n', "quotation"),
        ("\n", "empty"),
        (b"\x00\x01", "not text"),
    ],
)
def test_refusals_name_the_cause(columns, content, cause):
    with pytest.raises(InputError, match=rf"t\.csv: .*{cause}"):
        columns(content)


def test_a_windows_micro_sign_is_not_dropped():
    assert decode("µA".encode("cp1252")) == "\ufffdA"


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1,5", "−2", "x", None], [1.5, -2, None, None]),
        (["1,234", "0.5"], [1234, 0.5]),
        (["1.234", "0,5", "1\u00a0234,5"], [1234, 0.5, 1234.5]),
    ],
)
def test_numbers(cells, numbers):
    assert parse_numbers(pl.Series(cells)).to_list() == numbers


@given(
    rows=st.lists(st.tuples(*[st.from_regex(r'a[a ,;"\n]{0,4}1', fullmatch=True)] * 3), min_size=1),
    separator=st.sampled_from(",;\t"),
)
def test_quoted_cells_come_back(rows, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=csv.QUOTE_ALL).writerows(rows)
    assert parse_table(text.getvalue()).cells.rows() == rows
