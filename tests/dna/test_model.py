import pytest

from junctura.core.errors import InputError
from junctura.dna.model import LadderModel


@pytest.mark.parametrize(
    ("tables", "cause"),
    [
        ({"sites": {}}, "no table 'sites'"),
        ({"site": {"U": 9}}, "no entry 'U'"),
        ({"site": [1, 2, 3, 4]}, "must give an energy"),
        ({"intra": {"GG": 53}}, "in eV"),
        ({"intra": {"GG": float("nan")}}, "must be a number"),
        ({"unit": "meV"}, "must be in eV"),
        ({"pair": {"AT": 0.1, "TA": 0.2}}, "one coupling"),
    ],
)
def test_bad_tables_are_refused(tables, cause):
    with pytest.raises(InputError, match=cause):
        LadderModel.from_tables(tables)
