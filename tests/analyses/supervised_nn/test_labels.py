import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from junctura.analyses.base import Selection
from junctura.analyses.supervised_nn.labels import check_class_sizes, training_labels
from junctura.analyses.supervised_nn.schema import SupervisedParameters
from junctura.core.errors import InputError


def labels_of(values, others=None, **parameters):
    columns = pl.DataFrame({"x": values, **(others or {})})
    selection = Selection(pl.DataFrame({"trace": range(len(columns))}), columns)
    labels = training_labels(selection, SupervisedParameters(**{"column": "x"} | parameters))
    check_class_sizes(labels)
    return labels


def names_of(*arguments, **parameters):
    labels = labels_of(*arguments, **parameters)
    return [labels.names[n] if n >= 0 else None for n in labels.numbers]


@pytest.mark.parametrize(
    ("values", "parameters", "expected"),
    [
        (["b", None, "a", "", " ", "n/a"], {}, ["b", None, "a", None, None, None]),
        (["Mol", "mol ", "none"], {}, ["Mol", "Mol", "none"]),
        ([True, False, None], {}, ["true", "false", None]),
        ([0, 1, -1], {}, ["0", "1", None]),
        ([0.0, 1.0, -1.0, np.nan], {}, ["0", "1", None, None]),
        ([0, 1, -1], {"ignore": "nothing"}, ["0", "1", "-1"]),
        ([0, 1, -1], {"ignore": "0"}, [None, "1", "-1"]),
        ([0, 1, -1], {"ignore": "−1"}, ["0", "1", None]),
        ([1, -1], {}, ["1", "-1"]),
        ([10, 2, 7], {}, ["10", "2", "7"]),
        ([0.1, 0.25], {"column": "X"}, ["0.1", "0.25"]),
        (["a", "b", "unclear", "?"], {"ignore": "Unclear, ?"}, ["a", "b", None, None]),
        (["a", "b", "Unclear", "?"], {}, ["a", "b", None, None]),
        (["a", "b", "unclear"], {"ignore": "nothing"}, ["a", "b", "unclear"]),
        (["clear", "unclear"], {}, ["clear", "unclear"]),
        (list(range(15)), {"treat_as": "labels"}, list(map(str, range(15)))),
        ([0, 1, 2, 3], {"treat_as": "measurement"}, ["low", None, None, "high"]),
    ],
)
def test_columns_as_people_write_them(values, parameters, expected):
    assert names_of(values * 10, **parameters) == expected * 10


def test_another_column_can_leave_rows_out():
    kinds = {"kind": ["clear", "clear", "unclear"] * 5}
    assert names_of(["a", "b", "a"] * 5, kinds, ignore="kind=unclear") == ["a", "b", None] * 5


def test_folders_are_named_by_what_tells_them_apart():
    files = {"file": ["blank/day/1.csv", "blank/day/2.csv", "sample/day/1.csv"] * 5}
    for column in ("folder", "dataset"):
        assert names_of([0] * 15, files, column=column) == ["blank", "blank", "sample"] * 5


def test_tails_are_of_the_range_or_of_the_traces():
    values = np.linspace(0, 1, 2001) ** 2 * 3
    assert labels_of(values).tail_limits == pytest.approx((0.6, 2.4), abs=0.03)
    assert np.bincount(labels_of(values, tails="quantile").numbers + 1).tolist() == [1201, 400, 400]


@given(st.floats(-1e300, 1e300), st.integers(0, 100), st.sampled_from([100, 3000]))
def test_one_outlier_hardly_changes_the_tails(outlier, seed, size):
    values = np.random.default_rng(seed).uniform(0, 3, size)
    before, after = labels_of(values), labels_of(np.append(values, outlier))
    assert np.mean(before.numbers == after.numbers[:-1]) > 0.9
    assert np.bincount(after.numbers + 1).min() >= 10


def test_a_code_for_failed_measurements_is_not_a_tail():
    values = np.append(np.linspace(0, 3, 500), [999] * 15)
    labels = labels_of(values)
    assert labels.tail_limits == pytest.approx((0.6, 2.4), abs=0.05)
    assert set(labels.numbers[500:]) == {-1}
    assert "15 outliers" in labels.notes[0].text


@pytest.mark.parametrize(
    ("values", "parameters", "message"),
    [
        (["a", "b"] * 5, {"column": "y"}, "no column 'y'.*trace, x"),
        (["a", "b"] * 5, {"column": "dataset"}, "come from one"),
        ([None] * 10, {}, "No selected trace has a value"),
        (["a", None] * 5, {}, "two classes or more"),
        (["a", "b"] * 5 + ["bb"], {}, "'bb' has 1 labelled trace.*`ignore=bb`"),
        (["a", "b"] * 5, {"ignore": "c"}, "matches no selected trace.*a, b"),
        ([*map(str, range(50)), "failed"], {}, "no number: failed"),
        (["a", "b"] * 20, {"treat_as": "measurement"}, "no measured number"),
        (list(range(15)), {}, "Only 15 traces"),
        ([0.0] * 200 + list(range(19)), {"tails": "quantile"}, "overlap"),
    ],
)
def test_refusals_give_the_cause(values, parameters, message):
    with pytest.raises(InputError, match=message):
        labels_of(values, **parameters)
