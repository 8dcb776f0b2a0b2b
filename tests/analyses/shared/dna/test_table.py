import numpy as np

from junctura.analyses.shared.dna.table import conductance_columns
from junctura.dna.model import QUANTUM_RESISTANCE_OHM


def test_an_underflow_is_never_a_zero():
    conductance, log10_g, resistance = conductance_columns(np.array([-400.0, np.nan, 0.0]))
    assert conductance.to_list() == [None, None, 1]
    assert log10_g.to_list() == [-400, None, 0]
    assert resistance.to_list() == [None, None, QUANTUM_RESISTANCE_OHM]
