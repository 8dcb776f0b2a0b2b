import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from junctura import InputError, TraceSet, run
from junctura.core.reading import ReadReport
from junctura.core.sources import natural_key
from junctura.engine.conditions import parse_where
from junctura.engine.dataset import LoadedDataset, with_fingerprints
from junctura.engine.selection import select


def numbered(count, start=0):
    """Each trace's samples are its own number."""
    return TraceSet.from_arrays([np.full(1 + n % 3, n) for n in range(start, start + count)])


def dataset(name="d", start=0, **columns):
    rows = pl.DataFrame(columns)
    traces = numbered(rows.height, start)
    return LoadedDataset(name, "traces", with_fingerprints(rows, traces), ReadReport(), traces)


def numbers(traces):
    return [int(trace.conductance_g0[0]) for trace in traces]


@given(st.lists(st.integers(0, 5), min_size=1), st.data())
def test_joining_and_taking_keep_each_trace_its_samples(sizes, data):
    starts = np.cumsum([0, *sizes])
    joined = TraceSet.join(
        [numbered(size, start) for size, start in zip(sizes, starts, strict=False)]
    )
    mask = data.draw(st.lists(st.booleans(), min_size=len(joined), max_size=len(joined)))
    rows = data.draw(st.permutations(np.flatnonzero(mask).tolist()))
    assert numbers(joined.take(rows)) == rows
    assert numbers(joined.take(mask)) == sorted(rows)


@given(st.lists(st.none() | st.floats(-9, 9), min_size=1), st.floats(-9, 9), st.floats(-9, 9))
def test_a_range_selects_the_same_rows_and_traces(forces, low, high):
    expected = [n for n, force in enumerate(forces) if force is not None and low <= force <= high]
    datasets = [dataset(force=pl.Series(forces, dtype=pl.Float64))]
    conditions = parse_where({"force": f"{low}..{high}"})
    if not expected:
        with pytest.raises(InputError, match="No row has force"):
            select(datasets, conditions)
        return
    selection, _ = select(datasets, conditions)
    assert selection.ids["trace"].to_list() == numbers(selection.traces) == expected


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ({"label": "1"}, [1, 2]),
        ({"label": [0, "1.0"], "kind": "b"}, [1]),
        ({"kind": ["a", "c..d"]}, [0, 2, 3]),
        ({"label": "0,5..1,5"}, [1, 2]),
        ([{"column": "label", "minimum": "", "maximum": "0,5"}], [0]),
        ({"Kind": "A"}, [0, 2]),
        ({"good": True}, [0, 3]),
        ({"good": "False"}, [1]),
        ({"trace": "2.."}, [2, 3]),
        ({"trace": np.array([3, 0])}, [0, 3]),
    ],
)
def test_values_match_as_they_are_typed(where, expected):
    given = dataset(
        label=[0, 1, 1, None], kind=["a", "b", "a", "c..d"], good=[True, False, None, True]
    )
    assert numbers(select([given], parse_where(where))[0].traces) == expected


def test_making_traces_are_left_out_with_a_note_unless_asked_for():
    datasets = [dataset("cut", direction=["breaking", "making"] * 2), dataset("plain", 4, x=[0])]
    selection, notes = select(datasets, [])
    assert selection.ids.rows() == [("cut", 0), ("cut", 2), ("plain", 0)]
    assert numbers(selection.traces) == [0, 2, 4]
    assert "2 making traces" in notes[0].text
    assert numbers(select(datasets, parse_where({"direction": "making"}))[0].traces) == [1, 3]


@given(st.lists(st.integers(0, 10**6), unique=True), st.sampled_from(["{}", "{:5}", "{:07}"]))
def test_files_sort_by_their_counter_however_it_is_padded(counters, padding):
    names = {f"Scan{padding.format(counter)}.txt": counter for counter in counters}
    assert [names[name] for name in sorted(names, key=natural_key)] == sorted(counters)


def test_a_column_that_one_dataset_lacks_cannot_drop_it():
    with pytest.raises(InputError, match="blank has no column 'label'"):
        select([dataset("sample", label=[1]), dataset("blank", x=[0])], parse_where({"label": 1}))


def test_a_range_on_an_empty_column_is_refused_as_empty():
    [condition] = parse_where({"force": "1..2"})
    with pytest.raises(InputError, match="holds: nothing"):
        condition.matches(pl.DataFrame({"force": [None]}, {"force": pl.String}))


def test_no_conditions_may_be_given_as_none_and_text_is_refused():
    assert len(run("export", numbered(3, 1), where=None).table) == 3
    with pytest.raises(InputError, match="`where` takes columns"):
        run("export", numbered(3, 1), where="class=a")
