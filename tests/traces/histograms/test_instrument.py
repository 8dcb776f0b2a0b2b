import numpy as np
import pytest

from junctura.traces.histograms.instrument import Instrument, estimate_instrument
from junctura.traces.simulator import Amplifier, Junction, Molecule, simulate_traces
from junctura.traces.traceset import TraceSet

STEEP = Junction(curvature_per_nm=0)


def estimated(amplifier, junction=STEEP, **settings):
    simulated = simulate_traces(150, junction=junction, amplifier=amplifier, **settings)
    return estimate_instrument(simulated.traces)


@pytest.mark.parametrize(("noise_g0", "offset_g0"), [(1e-8, 0), (1e-6, 4e-6), (2e-5, -1e-4)])
def test_noise_and_offset(noise_g0, offset_g0):
    found = estimated(Amplifier(noise_g0, offset_g0))
    assert found.noise_g0 == pytest.approx(noise_g0, rel=0.1)
    assert found.offset_g0 == pytest.approx(offset_g0, abs=0.1 * noise_g0)
    assert (found.ripple_g0, found.digitiser_step_g0, found.saturation_g0) == (None, None, None)


def test_ripple():
    found = estimated(Amplifier(1e-6, ripple_g0=3e-6, ripple_period_samples=23))
    assert found.ripple_g0 == pytest.approx(3e-6, rel=0.15)
    assert found.ripple_period_samples == pytest.approx(23, rel=0.05)


@pytest.mark.parametrize("step_g0", [1e-7, 1e-6, 1e-5])
def test_digitiser_step(step_g0):
    found = estimated(Amplifier(1e-6, digitiser_g0=step_g0))
    assert found.digitiser_step_g0 == pytest.approx(step_g0, rel=0.01)


@pytest.mark.parametrize(("saturation_g0", "contact_g0"), [(3.3, 0.5), (0.008, 0.004)])
def test_saturation(saturation_g0, contact_g0):
    found = estimated(Amplifier(saturation_g0=saturation_g0))
    assert found.saturation_g0 == pytest.approx(saturation_g0, rel=0.01)
    assert found.contact_g0 == pytest.approx(contact_g0, rel=0.01)


def test_floor_is_found_when_every_trace_closes_again():
    found = estimated(Amplifier(1e-6), Junction(curvature_per_nm=0, closing_share=1))
    assert found.noise_floor_g0 == pytest.approx(1e-6, rel=0.15)


def test_floor_is_found_when_most_traces_end_on_a_plateau():
    found = estimated(Amplifier(1e-7), molecules=[Molecule(share=0.7, length_nm=9)])
    assert found.noise_floor_g0 == pytest.approx(1e-7, rel=0.15)


def test_nothing_is_estimated_from_nothing():
    assert estimate_instrument(TraceSet.from_arrays([[], [np.nan], [0, -1]])) == Instrument()


def test_offset_under_a_slow_ripple():
    found = estimated(Amplifier(1e-5, -1e-4, 1e-4, ripple_period_samples=80))
    assert found.offset_g0 == pytest.approx(-1e-4, rel=0.2)


@pytest.mark.parametrize("spread_decades", [0.1, 0.5])
def test_floor_of_a_logarithmic_amplifier(spread_decades):
    traces = simulate_traces(150, junction=STEEP, amplifier=Amplifier(0)).conductance_g0
    floor = 10 ** np.random.default_rng(0).normal(-6.5, spread_decades, traces.shape)
    found = estimate_instrument(TraceSet.from_arrays(traces + floor))
    assert (floor > found.resolved_g0).mean() < 0.015
    assert np.log10(found.resolved_g0) < -6.5 + 4.5 * spread_decades
