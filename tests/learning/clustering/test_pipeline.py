from typing import get_args

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.populations import few_points
from harness.scoring import accuracy
from junctura.learning.clustering import pipeline
from junctura.learning.clustering.methods import NOISE_LABEL, Method
from junctura.learning.clustering.pipeline import ClusterSettings, Points, find_clusters

METHODS = get_args(Method)


def blobs(sizes, apart=9, seed=0):
    random = np.random.default_rng(seed)
    truth = np.repeat(np.arange(len(sizes)), sizes)
    points = random.normal(size=(len(truth), 5)) + apart / 2**0.5 * np.eye(5)[truth]
    return points.astype(np.float32), truth


def cluster(points, **choices):
    return find_clusters(Points(len(points), points.__getitem__), ClusterSettings(**choices))


@pytest.mark.parametrize("method", METHODS)
def test_every_method_counts_three_uneven_clusters_and_one(method):
    points, truth = blobs([500, 200, 40])
    clustering = cluster(points, method=method)
    assert clustering.chosen.count == 3
    assert accuracy(clustering.labels, truth) > 0.97
    assert cluster(blobs([700])[0] * np.float32([6, 3, 1, 1, 1]), method=method).chosen.count == 1


@pytest.mark.parametrize("method", ["spectral", "hdbscan"])
def test_graph_methods_follow_rings(method):
    random, truth = np.random.default_rng(0), np.repeat([0, 1], 600)
    angles, radii = random.uniform(0, 2 * np.pi, 1200), 1 + 2 * truth + random.normal(0, 0.1, 1200)
    points = (radii * np.array([np.cos(angles), np.sin(angles)])).T.astype(np.float32)
    assert accuracy(cluster(points, method=method, count=2).labels, truth) > 0.98


@pytest.mark.parametrize("size", [30, 300, 3000])
def test_one_population_is_not_split_whatever_its_shape(size):
    random = np.random.default_rng(size)
    shapes = [random.normal, random.uniform, random.exponential, random.laplace]
    found = [cluster(draw(size=(size, 4)).astype(np.float32)).chosen.count for draw in shapes * 2]
    assert found.count(1) >= 7


@pytest.mark.parametrize("choices", [{"method": "agglomerative"}, {"reduction": "tsne"}])
def test_a_quadratic_method_fits_a_sample_and_assigns_the_rest(choices, monkeypatch):
    monkeypatch.setattr(pipeline, "MAX_QUADRATIC_SAMPLE", 300)
    points, truth = blobs([1500, 1000, 500])
    clustering = cluster(points, **choices)
    assert len(clustering.sample) == 300
    assert accuracy(clustering.labels, truth) > 0.99
    assert clustering.embedding.shape == (3000, 2)


@settings(max_examples=30)
@given(few_points, st.sampled_from(METHODS), st.sampled_from([None, 1, 3]))
def test_any_points_get_a_group_and_a_probability(points, method, count):
    clustering = cluster(points, method=method, count=count)
    assert set(clustering.labels) <= {NOISE_LABEL, *range(count or clustering.chosen.count)}
    assert ((clustering.probability >= 0) & (clustering.probability <= 1)).all()
    assert np.isfinite(clustering.embedding).all()
