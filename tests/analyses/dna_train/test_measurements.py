import polars as pl
import pytest

import junctura
from junctura.analyses.dna_train.measurements import read_measurements
from junctura.dna.model import Condition
from junctura.traces.traceset import G0_SIEMENS


def measurements(columns, column=None, unit="auto"):
    return read_measurements(pl.DataFrame(columns), column, unit, Condition())


@pytest.mark.parametrize(
    ("heading", "value"),
    [
        ("conductance_g0", 1e-3),
        ("G/G0", 1e-3),
        ("conductance", 1e-3),
        ("log10_g", -3),
        ("log(G/G₀)", -3),
        ("logG", -3),
        ("Conductance (S)", 1e-3 * G0_SIEMENS),
        ("G [µS]", 1e3 * G0_SIEMENS),
        ("R (MΩ)", 1e-3 / G0_SIEMENS),
        ("resistance_ohm", 1e3 / G0_SIEMENS),
    ],
)
def test_the_unit_is_read_from_the_heading(heading, value):
    assert measurements({heading: [value]}).log10_g == pytest.approx([-3])


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"G (pS)": [0.5]}, "`unit`"),
        ({"G (mG0)": [0.5]}, "`unit`"),
        ({"G (10^-3 G0)": [0.5]}, "`unit`"),
        ({"ln G": [-3.0]}, "`unit`"),
        ({"log R": [-3.0]}, "`unit`"),
        ({"value": [-3.0]}, "`unit`"),
        ({"conductance": [77.0]}, "`unit`"),
        ({"first": [0.1], "second": [0.2]}, "`column`.*first, second"),
        ({"note": ["new"]}, "no column of conductances"),
        ({"log10_g": [-3.0, -4.0], "gamma_d_mev": [1, 10]}, "`gamma_d_mev` = 1, 10"),
    ],
)
def test_an_unclear_table_is_refused_with_the_remedy(columns, message):
    with pytest.raises(junctura.InputError, match=message):
        measurements(columns)
