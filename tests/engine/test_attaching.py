import polars as pl
import pytest

from harness.files.formats import save_xlsx
from junctura import InputError
from junctura.core.sources import SourceFile
from junctura.engine.attaching import columns_from_file, columns_from_values

ROWS = pl.DataFrame({"file": ["1.npy", "1.npy", "2.npy", "2.npy"], "position": [0, 1, 0, 1]})


@pytest.fixture
def attach(tmp_path):
    def attached(text, kind="traces", rows=ROWS):
        (tmp_path / "t.csv").write_text(text)
        table = columns_from_file(SourceFile("t.csv", tmp_path / "t.csv"), kind, rows).columns
        return table.to_dict(as_series=False)

    return attached


def test_a_runs_table_follows_its_traces_when_a_new_file_renumbers_them(attach):
    earlier = "trace,class,quality,file,position\n0,A,ok,2.npy,0\n1,B,ok,2.npy,1\n"
    assert attach(earlier) == {
        "class": [None, None, "A", "B"],
        "quality_attached": [None, None, "ok", "ok"],
    }


def test_a_list_of_file_names_is_matched_on_them(attach):
    rows = pl.DataFrame({"file": ["2.txt", "10.txt"], "position": [0, 0]})
    assert attach("file,label\n10.txt,x\n2.txt,y\n", rows=rows) == {"label": ["y", "x"]}


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("trace,class,file,position\n0,A,9.npy,0\n1,A,9.npy,1\n2,B,9.npy,2\n", "other files"),
        ("trace,class,file,position\n1,A,day/1.npy,1\n2,B,day/2.npy,0\n", "other files"),
        ("Trace #,label\n3,a\n2,a\n1,b\n0,b\n", "Trace #"),
    ],
)
def test_a_table_that_would_land_on_other_traces_is_refused(attach, text, named):
    with pytest.raises(InputError, match=named):
        attach(text)


def test_values_for_other_sequences_are_refused(attach):
    rows = pl.DataFrame({"sequence": ["GGG", "GAG"], "problem": pl.Series([None, None], dtype=str)})
    assert attach("sequence,g\nggg,1\ngag,2\n", "sequences", rows) == {"g": [1, 2]}
    with pytest.raises(InputError, match="row 0"):
        attach("sequence,g\nGAG,2\nGGG,1\n", "sequences", rows)


def test_values_in_memory_are_matched_on_their_numbers():
    table = columns_from_values({"trace": [3, 0], "class": ["A", "B"]}, "traces", ROWS).columns
    assert table["class"].to_list() == ["B", None, None, "A"]
    for wrong in ({"trace": [0, 4], "x": [1, 2]}, {"trace": [1, 1], "x": [1, 2]}, {"x": [1, 2]}):
        with pytest.raises(InputError):
            columns_from_values(wrong, "traces", ROWS)


EXPECTED = {"label": ["a", None, "b c"], "force": [1.5, None, 1e-10]}


def columns_of(path, count=3):
    rows = pl.DataFrame({"position": range(count)})
    attachment = columns_from_file(SourceFile(path.name, path), "traces", rows)
    return attachment.columns.to_dict(as_series=False)


@pytest.fixture
def columns(tmp_path):
    def read(content, count=3):
        path = tmp_path / "t.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return columns_of(path, count)

    return read


@pytest.mark.parametrize(
    "content",
    [
        "trace,label,force\n2,b c,1e-10\n0,a,1.5\n",
        "My labels, Monday\n\nTrace;label;force;\r\n0;a;1,5;\r\n;;;\r\n2; b c ;1e-10;",
        'sep=,\n"label","trace","force"\n"a","0.0","1,5"\n"",1,n/a\n"b c",2,1e-10\n',
        "label\tforce\na\t1.5\n\tnan\nb c\t1e-10\n".encode("utf-16"),
        "trace,label,force\n-,-,nN\n2,b c,1e-10\n0,a,1.5\n",
        "trace,label,force\n,,nN\n2,b c,1e-10\n0,a,1.5\n",
        "label,force\n,(nN)\na,1.5\n,#DIV/0!\nb c,1e-10\n",
    ],
)
def test_tables_as_people_save_them(columns, content):
    assert columns(content) == EXPECTED


def test_a_spreadsheet(tmp_path):
    rows = [["Labels"], ["trace", "label", "force"], [2, "b c", 1e-10], [0, "a", 1.5]]
    save_xlsx(tmp_path / "t.xlsx", {"labels": rows, "empty": []})
    assert columns_of(tmp_path / "t.xlsx") == EXPECTED


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("0\n1\n-1\n", {"label": [0, 1, -1]}),
        ("0.000e+00\n1.000e+00\n-1.000e+00\n", {"label": [0, 1, -1]}),
        ("0 1 -1\n", {"label": [0, 1, -1]}),
        ("high\nlow\nhigh\n", {"label": ["high", "low", "high"]}),
        ("force\n1,5\n2\n0,25\n", {"force": [1.5, 2, 0.25]}),
        ("force\n1,5\n--\n0,25\n", {"force": [1.5, None, 0.25]}),
        ("label\n-\n-\n-\n", {"label": ["-", "-", "-"]}),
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
        ("label,x\n-,-\na,1\nb,2\nc,3\n", "4 rows of values"),
        ("trace,label\n,a\n1,b\n", "line 2: there is no trace ``"),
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
