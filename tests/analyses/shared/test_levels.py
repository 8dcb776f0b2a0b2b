import numpy as np
import pytest

import junctura
from harness.reference_data import shared
from harness.traces.molecules import dataset, named
from harness.verdicts import levels_of, summaries
from junctura.traces.simulator import Amplifier, Junction, Molecule, simulate_traces
from junctura.traces.traceset import TraceSet


def made(molecules, count=600, **settings):
    return simulate_traces(count, molecules, step_nm=0.01, **settings)


@pytest.mark.parametrize(
    ("molecule", "levels"),
    [
        (Molecule(log_g0=-3.8, length_nm=0.8), [-3.8]),
        (Molecule(log_g0=-0.75, spread_decades=0.1, wander_decades=0.04), [-0.75]),
        (Molecule(log_g0=-2.5, spread_decades=0.15, switch_decades=1, length_nm=1), [-3.5, -2.5]),
    ],
    ids=["plain", "high", "switching"],
)
def test_every_analysis_states_the_same_levels(molecule, levels):
    simulated = made([molecule])
    found = summaries(simulated.traces)
    of_sort = levels_of(found["sort"])
    assert of_sort == pytest.approx(levels, abs=0.05)
    for summary in found.values():
        assert levels_of(summary) == pytest.approx(of_sort, abs=0.01)
    assert found["remove-tunnelling"]["yield_percent"] == found["sort"]["yield_percent"]
    live_percent = 100 * found["live"]["molecular_share"]
    assert live_percent == pytest.approx(found["sort"]["yield_percent"], abs=1.5)
    pair = [named("this", simulated), dataset("blank", None, 1)]
    this, blank = junctura.run("compare", pair).summary["groups"]
    assert this["level_log_g0"] == pytest.approx(of_sort[-1], abs=0.01)
    assert blank["level_log_g0"] is None


def solvent():
    return made([], junction=Junction(wander_decades=0.3, wander_nm=0.15)).traces


def noisy_end():
    loud = made([], 40, amplifier=Amplifier(5e-6), seed=1)
    return TraceSet.join([made([]).traces, loud.traces])


def dirty_contact():
    everywhere = np.linspace(-6, -0.6, 28)
    return made([Molecule(str(x), 0.01, x, length_nm=0.9) for x in everywhere]).traces


def real_gold():
    return junctura.read_traces(shared("traces/real/igor-block")).traces


@pytest.mark.parametrize("blank", [solvent, noisy_end, dirty_contact, real_gold])
def test_no_analysis_states_a_level_or_a_yield_for_a_blank(blank):
    found = summaries(blank())
    for name, summary in found.items():
        assert summary["levels"] == [], name
        assert summary.get("yield_percent") is None, name
        assert summary.get("molecular_share") is None, name
    if blank in (dirty_contact, real_gold):
        for name in ("histograms", "remove-tunnelling", "live"):
            assert "dirty or soft contact" in found[name]["notes"][0]


def test_a_blank_has_no_figure_of_its_yield():
    run = junctura.run("remove-tunnelling", dirty_contact())
    assert set(run.table["class"]) == {"tunnelling", "unassigned"}
    assert "yield" not in run.figure_names
    assert all(run.figure(name).data for name in run.figure_names)
