import numpy as np

from junctura.traces.noise.measuring import fit_scaling
from junctura.traces.noise.spectra import Background


def test_the_interval_covers_when_a_third_is_hidden_and_junctions_repeat():
    covered = 0
    for seed in range(200):
        rng = np.random.default_rng(seed)
        junctions = np.arange(400) // 4
        log_g = rng.normal(-4, 0.5, 100)[junctions]
        flicker = 10 ** (1.5 * log_g + rng.normal(0, 0.3, 100)[junctions])
        instrument = 10**-6.35
        total = (flicker + instrument) * rng.normal(1, 0.05, 400)
        fit = fit_scaling(10**log_g, total, Background(instrument, 0, "given"), junctions)
        covered += fit.interval[0] < 1.5 < fit.interval[1]
    assert 180 <= covered < 200
