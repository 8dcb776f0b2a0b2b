import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from harness.labelled_counts import counts_and_labels
from junctura.learning.networks.explanation import explain, rebinning_matrix
from junctura.learning.networks.validation import CrossValidation

CPU = torch.device("cpu")


def explained(device=CPU):
    counts, labels = counts_and_labels()
    validation = CrossValidation(counts, labels.astype(np.intp), np.ones(len(labels)), 4, 0, device)
    networks = validation.train(45, [-1, -1, 0, 1, 2, 3], None)
    return explain(validation, networks[:2], np.eye(30)[[1, 6]], counts.mean(axis=0), networks[2:])


def test_regions_and_baselines_find_the_inputs_that_decide():
    found = explained()
    assert [(r.start, r.stop, r.favours) for r in found.regions] == [(5, 10, 1), (20, 25, 0)]
    assert np.flatnonzero(found.window.rule.bin_weights).tolist() in (
        [*range(5, 10)],
        [*range(20, 25)],
    )
    assert found.sign.index == 1
    assert found.sign.accuracy < found.window.accuracy < found.region_accuracy


@given(st.integers(2, 500), st.integers(1, 50))
def test_merging_bins_keeps_every_count(bins, fewer):
    assert rebinning_matrix(bins, fewer).sum(axis=1) == pytest.approx(1)
    assert rebinning_matrix(bins, fewer).sum(axis=0) == pytest.approx(bins / fewer)


@pytest.mark.gpu
def test_cuda_gives_the_same_explanation():
    on_cpu, on_gpu = explained(), explained(torch.device("cuda"))
    assert [(r.start, r.stop) for r in on_gpu.regions] == [
        (r.start, r.stop) for r in on_cpu.regions
    ]
    assert on_gpu.region_accuracy == pytest.approx(on_cpu.region_accuracy, abs=0.01)
