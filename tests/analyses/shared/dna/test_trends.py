import numpy as np
import pytest

from junctura.analyses.shared.dna.trends import fit_length
from junctura.dna.model import QUANTUM_RESISTANCE_OHM


def test_length_fits_recover_known_laws():
    lengths = np.arange(4, 12)
    tunnelling = fit_length(lengths, np.log10(0.1 * np.exp(-6 * 0.34 * lengths))).laws
    assert (tunnelling["trend"], tunnelling["decay_constant_per_nm"]) == (
        "exponential",
        pytest.approx(6),
    )
    hopping = fit_length(lengths, np.log10(QUANTUM_RESISTANCE_OHM / (1e5 + 4e5 * lengths))).laws
    assert (hopping["trend"], hopping["ohmic_slope_ohm_per_bp"]) == ("ohmic", pytest.approx(4e5))
    assert fit_length(lengths, np.maximum(-2.0 * lengths, -11)).laws["trend"] == "mixed"
    assert fit_length(lengths, np.full(8, -3.0)).laws["trend"] == "flat"
