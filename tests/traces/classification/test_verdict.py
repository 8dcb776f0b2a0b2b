import numpy as np
import pytest

from harness.traces.pulls import Z_NM, molecule, plateau, record, traces_of
from junctura.analyses.shared.detection import fit_and_filter
from junctura.traces.classification.verdict import UNASSIGNED, classify
from junctura.traces.steps.fitting import Steps, fit_steps


@pytest.fixture
def random():
    return np.random.default_rng(7)


def verdict_of_rows(rows):
    steps, filtered = fit_and_filter(traces_of(rows))
    return classify(steps, filtered.probability)


def verdict_of(random, molecule_g0, **recording):
    return verdict_of_rows(record(random, molecule_g0, **recording))


def levels_of(verdict):
    return [[level.log_g0 for level in each.levels] for each in verdict.classes]


def two_steps(random, count, first, second, share=1):
    levels, ends = molecule(random, count, first, length_nm=0.6)
    seconds = molecule(random, count, second, share=share)[0] + 0 * levels
    both = plateau(random, levels, ends) + plateau(random, seconds, ends + 0.6, ends)
    steps, filtered = fit_and_filter(traces_of(record(random, both)))
    return steps, filtered.probability


@pytest.mark.parametrize(
    ("level", "spread"), [(-3.8, 0.25), (-0.7, 0.1), (-5.6, 0.2), (-3.8, 0.55)]
)
def test_one_molecule_has_one_class_at_the_mean_of_its_levels(random, level, spread):
    levels, ends = molecule(random, 600, level, spread, length_nm=1.2 if level < -5 else 0.8)
    [found] = verdict_of(random, plateau(random, levels, ends)).classes
    assert found.behaviour == "single"
    assert found.main.log_g0 == pytest.approx(np.nanmean(levels), abs=0.025)
    assert found.main.stderr_decades == pytest.approx(spread / np.sqrt(300), rel=0.2)
    assert found.share == pytest.approx(np.isfinite(levels).mean(), abs=0.015)
    assert found.length == pytest.approx(np.median(ends[np.isfinite(levels)]), abs=0.015)


def test_hidden_plateaus_widen_the_interval_downwards_and_bound_the_share(random):
    levels, ends = molecule(random, 1000, -3.7, 0.35, 0.8, length_nm=0.22)
    [found] = verdict_of(random, plateau(random, levels, ends)).classes
    assert found.share_is_lower_bound and found.share < 0.75
    assert found.main.low_log_g0 < np.nanmean(levels) < found.main.log_g0 - 0.02
    assert found.main.high_log_g0 - found.main.log_g0 < 0.05


def test_a_molecule_that_switches_is_one_class(random):
    levels, ends = molecule(random, 500, -3.2, 0.15, length_nm=1.0)
    off = np.cumsum(random.random((500, len(Z_NM))) < 0.015, axis=1) + random.integers(
        2, size=(500, 1)
    )
    verdict = verdict_of(random, plateau(random, levels, ends) * 0.1 ** (off % 2))
    assert [each.behaviour for each in verdict.classes] == ["switching"]
    assert levels_of(verdict)[0] == pytest.approx(np.nanmean(levels) - [0, 1], abs=0.03)


@pytest.mark.parametrize(("share", "behaviours"), [(1, {"stepped"}), (0.4, {"stepped", "single"})])
def test_a_second_step_is_one_class_more_at_most(random, share, behaviours):
    levels, ends = molecule(random, 600, -3.2, length_nm=0.6)
    seconds = molecule(random, 600, -4.6, share=share)[0] + 0 * levels
    both = plateau(random, levels, ends) + plateau(random, seconds, ends + 0.5, ends)
    classes = verdict_of(random, both).classes
    assert sorted(each.behaviour for each in classes) == sorted(behaviours)
    [stepped] = [each for each in classes if each.behaviour == "stepped"]
    assert stepped.levels[1].log_g0 == pytest.approx(np.nanmean(seconds), abs=0.02)
    assert [level.length for level in stepped.levels] == pytest.approx(
        [np.median(ends[np.isfinite(seconds)]), 0.5], abs=0.015
    )


def test_two_molecules_that_overlap_are_two_classes(random):
    truth = np.where(random.random(1500) < 0.5, -3.4, -4.2)
    levels, ends = molecule(random, 1500, truth, 0.28, share=0.8)
    verdict = verdict_of(random, plateau(random, levels, ends))
    assert np.ravel(levels_of(verdict)) == pytest.approx([-3.4, -4.2], abs=0.05)


def test_a_level_that_drifts_is_one_class_and_one_that_changes_is_two(random):
    for truth, count in [(np.linspace(-3, -4.4, 800), 1), (np.repeat([-3.3, -4.1], 400), 2)]:
        levels, ends = molecule(random, 800, truth, 0.15, share=0.8)
        assert len(verdict_of(random, plateau(random, levels, ends)).classes) == count


@pytest.mark.parametrize("count", [60, 1500])
def test_plateaus_at_every_level_are_unassigned(random, count):
    levels = random.uniform(-5.8, -0.4, count) + 0 * molecule(random, count, 0)[0]
    verdict = verdict_of(random, plateau(random, levels, random.gamma(6, 0.13, count)))
    assert not verdict.classes and verdict.yield_share is None
    assert np.mean(verdict.labels[levels > -4.5] == UNASSIGNED) > 0.9


def test_a_molecule_stands_out_from_a_dirty_contact(random):
    levels = np.where(
        random.random(900) < 0.3, random.normal(-3.5, 0.2, 900), random.uniform(-5.8, -0.4, 900)
    )
    verdict = verdict_of(random, plateau(random, levels, random.gamma(16, 0.05, 900)))
    assert np.ravel(levels_of(verdict)) == pytest.approx([-3.5], abs=0.05)


def test_shoulders_of_every_length_are_no_molecule_though_their_levels_cluster(random):
    steps = fit_steps(traces_of(record(random, plateau(random, *molecule(random, 600, -2.5, 0.4)))))
    assert classify(steps, np.full(600, 0.9)).classes
    # As wide as on real gold, where shoulders last from 0.01 to 3 nm.
    steps.candidates["length"] = np.geomspace(0.01, 3, len(steps.candidates))
    assert not classify(steps, np.full(600, 0.9)).classes


def test_the_neck_of_the_gold_contact_is_no_molecule(random):
    levels, ends = molecule(random, 400, -0.8, 0.15, length_nm=0.05)
    assert not verdict_of(random, plateau(random, levels, ends)).classes


@pytest.mark.parametrize("share", [0.9, 1])
def test_a_molecule_that_outlasts_every_record_is_not_the_floor(random, share):
    levels = molecule(random, 200, -3.5, share=share)[0]
    rows = record(random, plateau(random, levels, 2.0))[:, :260]
    [found] = verdict_of_rows(rows).classes
    assert found.main.log_g0 == pytest.approx(np.nanmean(levels), abs=0.04)
    assert found.share == pytest.approx(np.isfinite(levels).mean(), abs=0.05)


def test_records_that_stop_at_a_threshold_show_no_offset(random):
    levels, ends = molecule(random, 300, -3.6)
    rows = [
        row[: np.argmax(row < 1e-5) + 1] for row in record(random, plateau(random, levels, ends))
    ]
    assert not fit_steps(traces_of(rows)).pulls["offset_g0"].any()
    assert np.ravel(levels_of(verdict_of_rows(rows))) == pytest.approx(
        [np.nanmean(levels)], abs=0.04
    )


def test_a_dropout_is_no_plateau(random):
    rows = record(random, np.zeros((300, 1)))
    for row, start in zip(rows, random.integers(70, 150, 300), strict=True):
        row[start : start + 25] = np.nan
    assert np.mean(verdict_of_rows(rows).labels == UNASSIGNED) < 0.01


def test_the_fit_decides_alone_where_the_network_cannot(random):
    steps = fit_steps(traces_of(record(random, plateau(random, *molecule(random, 200, -3.5)))))
    assert len(classify(steps, np.full(200, np.nan)).classes) == 1


def test_a_rare_second_step_is_no_molecule_of_its_own(random):
    classes = classify(*two_steps(random, 800, -2.8, -4.3, share=0.06)).classes
    assert [each.main.log_g0 for each in classes] == pytest.approx([-2.8] * len(classes), abs=0.1)


def test_a_step_upwards_is_no_switching(random):
    assert "switching" not in [
        each.behaviour for each in classify(*two_steps(random, 300, -4.2, -3)).classes
    ]


def test_intervals_allow_for_steps_too_small_to_resolve(random):
    [found] = classify(*two_steps(random, 400, -3, -3.6)).classes
    for level, truth in zip(found.levels, (-3, -3.6), strict=True):
        assert level.low_log_g0 < truth < level.high_log_g0


def test_cutting_a_stepped_class_keeps_its_steps(random):
    verdict = classify(*two_steps(random, 400, -3, -4.2), count=2)
    assert np.ravel(levels_of(verdict)) == pytest.approx([-3, -4.2] * 2, abs=0.15)


def test_a_molecule_that_binds_late_is_one_class(random):
    levels, lengths = molecule(random, 400, -3.5)
    assert len(verdict_of(random, plateau(random, levels, 0.8 + lengths, 0.8)).classes) == 1


def test_thermal_rupture_is_a_molecule(random):
    levels = molecule(random, 400, -2, 0.15)[0]
    assert verdict_of(random, plateau(random, levels, 0.03 + random.exponential(0.6, 400))).classes


def test_a_class_is_held_against_its_own_traces_saturation(random):
    grazing = record(random, plateau(random, *molecule(random, 200, -2.95, 0.08))).clip(max=2e-3)
    blank = record(random, np.zeros((200, 1)))
    steps = Steps.join([fit_steps(traces_of(rows)) for rows in (grazing, blank)])
    assert not classify(steps, np.full(400, 0.9)).classes
