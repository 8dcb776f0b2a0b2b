import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from junctura.analyses.dna_conductance.schema import ConductanceParameters
from junctura.core.errors import InputError, validated


def gamma_d(value):
    return validated(ConductanceParameters, {"gamma_d_mev": value}, "parameter").gamma_d_mev


@pytest.mark.parametrize(
    ("value", "numbers"),
    [
        (5, [5]),
        ([1, 1, 2], [1, 2]),
        (np.array([0.5, 2]), [0.5, 2]),
        ("0,1,10", [0, 1, 10]),
        ("1,10", [1, 10]),
        ("[0, 5]", [0, 5]),
        ("0.5,1 2", [0.5, 1, 2]),
        ("0,5; 1,5", [0.5, 1.5]),
        ("0,001", [0.001]),
        ("1e-6,1e-3", [1e-6, 1e-3]),
    ],
)
def test_conditions_as_people_type_them(value, numbers):
    assert gamma_d(value) == numbers


@given(st.lists(st.floats(0, 1e6), min_size=1, unique=True), st.sampled_from([", ", " ", ";", ","]))
def test_any_printed_list_is_read_back(numbers, separator):
    assert gamma_d(separator.join(f"{number:.17e}" for number in numbers)) == numbers


@pytest.mark.parametrize(
    "text", ["0,5", "4,2", "1,000", "0,5 1,5", "1 000", "10 meV", "nan", "", -1]
)
def test_an_ambiguous_or_bad_condition_is_refused(text):
    with pytest.raises(InputError, match="gamma_d_mev"):
        gamma_d(text)
