import pytest
from hypothesis import given
from hypothesis import strategies as st

from junctura.analyses.compare.schema import CompareParameters
from junctura.core.errors import InputError, validated


@given(
    st.dictionaries(
        st.from_regex(r"[A-Z0-9][a-z0-9,\- ]{0,8}[a-z]", fullmatch=True), st.integers(0, 9999)
    ),
    st.sampled_from(["; ", ";", ", ", "\n"]),
    st.sampled_from(["=", " = ", ": "]),
    st.sampled_from(".,"),
    st.sampled_from(["", " nm"]),
)
def test_lengths_are_read_as_people_type_them(hundredths, separator, sign, point, unit):
    typed = [f"{name}{sign}{n // 100}{point}{n % 100:02}{unit}" for name, n in hundredths.items()]
    lengths = CompareParameters(lengths=separator.join(typed)).lengths
    assert lengths == {name: n / 100 for name, n in hundredths.items()}


@pytest.mark.parametrize("typed", ["0.9, 1.1", "a=0.9 b=1.1", "a=1; a=2", "a=9 Å; b=11", "a=-1"])
def test_lengths_that_could_be_misread_are_refused(typed):
    with pytest.raises(InputError, match="`lengths"):
        validated(CompareParameters, {"lengths": typed}, "parameter")
