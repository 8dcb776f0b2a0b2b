from dataclasses import replace

import numpy as np
import pytest

from harness.traces import samples
from junctura.traces.histograms.features import samples_in_box
from junctura.traces.histograms.scan import scan
from junctura.traces.steps.fitting import fit_steps
from junctura.traces.traceset import TraceSet
from junctura.traces.viewing import MAX_POINTS, StepFitter, TraceViewer


def viewer_of(traces):
    return TraceViewer.of(traces, np.ones(len(traces), bool))


def test_a_long_trace_keeps_its_spikes_and_regains_its_samples_when_zoomed():
    noise = np.random.default_rng(0).normal(0, 1e-7, 200_000)
    trace = np.r_[np.full(50_000, 2.0), np.ones(50_000), np.full(200_000, 1e-4), noise]
    trace[[150_001, 250_001]] = 1e-2, 1e-6
    viewer = viewer_of(TraceSet.from_arrays([trace], 5e-6))
    curve = viewer.curve(0, None, None)
    assert curve.thinned and len(curve.x) <= MAX_POINTS
    assert curve.x[np.isin(curve.y, [-2, -6])] == pytest.approx([0.25, 0.75], abs=1e-5)
    close = viewer.curve(0, 0.245, 0.255)
    assert not close.thinned and len(close.x) == 2002


@pytest.mark.parametrize("uneven", [False, True])
@pytest.mark.parametrize("way", [1, -1])
def test_a_trace_lies_where_the_histogram_and_a_box_count_it(way, uneven):
    rows = samples.simulated().conductance_g0[:100, :400][:, ::way]
    traces = TraceSet.from_arrays(rows, 0.005)
    if uneven:
        steps = np.random.default_rng(0).uniform(0.004, 0.006, rows.shape)
        distance_nm = (way * steps.cumsum(axis=1)).astype(np.float32).ravel()
        traces = TraceSet((replace(traces.blocks[0], distance_nm=distance_nm),))
    viewer = viewer_of(traces)
    histograms = viewer.histograms(np.arange(100))
    x_edges, y_edges = histograms.distance_edges, histograms.image_log_g_edges
    (left, right), (low, high) = (
        np.searchsorted(x_edges, [0.1, 0.5]),
        np.searchsorted(y_edges, [-4.5, -3]),
    )
    across, up = tuple(x_edges[[left, right]]), tuple(y_edges[[low, high]])
    drawn = [
        np.sum((c.x >= across[0]) & (c.x <= across[1]) & (c.y >= up[0]) & (c.y <= up[1]))
        for c in (viewer.curve(row, None, None) for row in range(100))
    ]
    marks = scan(traces, viewer.levels, in_nm=True).marks
    boxed = samples_in_box(traces, marks, across, up, in_nm=True)
    # What is drawn is rounded.
    assert np.abs(boxed - drawn).max() <= 1
    assert boxed.sum() == pytest.approx(histograms.image[low:high, left:right].sum(), rel=0.004)


def test_what_has_no_place_in_the_histogram_is_still_drawn():
    odd = [[], [np.nan, 1], np.full(50, 3.0), np.zeros(50)]
    viewer = viewer_of(
        TraceSet.from_arrays([*odd, *samples.simulated().conductance_g0[:50]], 0.005)
    )
    curves = [viewer.curve(row, None, None) for row in range(4)]
    assert [len(curve.x) for curve in curves] == [0, 2, 50, 50]
    assert all(curve.axes for curve in curves)
    assert not viewer.histograms(np.arange(0)).image.any()


@pytest.mark.parametrize("way", [1, -1])
def test_the_fit_lies_on_the_trace_and_has_the_plateaus_of_the_whole_set(way):
    rows = [row[np.isfinite(row)][::way] for row in samples.simulated().conductance_g0[:200]]
    traces = TraceSet.from_arrays([*rows, np.full(50, 3.0)], 0.005)
    viewer = viewer_of(traces)
    fitter, plateaus = StepFitter.of(viewer, [np.arange(201)]), fit_steps(traces).plateaus
    assert fitter.fit(200) is None
    for row in np.unique(plateaus["row"])[:20].tolist():
        fit, curve = fitter.fit(row), viewer.curve(row, -9, 9)
        levels = plateaus["level_log_g0"][plateaus["row"] == row]
        _, (_, end), (_, end_log_g) = fit.plateaus[-1]

        assert [level for level, *_ in fit.plateaus] == pytest.approx(levels, abs=2e-3)
        assert np.median(np.abs(np.interp(fit.x, curve.x, curve.y) - fit.y)) < 0.2
        assert np.interp(end - 0.02, curve.x, curve.y) == pytest.approx(end_log_g, abs=0.5)
