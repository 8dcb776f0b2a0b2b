import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from harness.scoring import accuracy
from junctura.learning.clustering import pipeline as finding
from junctura.learning.clustering.methods import NOISE_LABEL
from junctura.learning.clustering.mixtures import kmeans
from junctura.learning.clustering.pipeline import ClusterSettings, Points, find_clusters

METHODS = ["gaussian-mixture", "kmeans", "spectral", "hdbscan", "agglomerative"]


def crowds(sizes, apart=9, seed=0):
    random = np.random.default_rng(seed)
    truth = np.repeat(np.arange(len(sizes)), sizes)
    points = random.normal(size=(len(truth), 5)) + apart / 2**0.5 * np.eye(5)[truth]
    return points.astype(np.float32), truth


def grouped(points, **recipe):
    return find_clusters(Points(len(points), points.__getitem__), ClusterSettings(**recipe))


@pytest.mark.parametrize("method", METHODS)
def test_every_method_counts_three_uneven_crowds_and_one(method):
    points, truth = crowds([500, 200, 40])
    groups = grouped(points, method=method)
    assert groups.chosen.count == 3
    assert accuracy(groups.labels, truth) > 0.97
    assert grouped(crowds([700])[0] * np.float32([6, 3, 1, 1, 1]), method=method).chosen.count == 1


@pytest.mark.parametrize("method", ["spectral", "hdbscan"])
def test_graph_methods_follow_rings(method):
    random, truth = np.random.default_rng(0), np.repeat([0, 1], 600)
    angles, radii = random.uniform(0, 2 * np.pi, 1200), 1 + 2 * truth + random.normal(0, 0.1, 1200)
    points = (radii * np.array([np.cos(angles), np.sin(angles)])).T.astype(np.float32)
    assert accuracy(grouped(points, method=method, count=2).labels, truth) > 0.98


@pytest.mark.parametrize("size", [30, 300, 3000])
def test_one_crowd_is_not_split_whatever_its_shape(size):
    random = np.random.default_rng(size)
    shapes = [random.normal, random.uniform, random.exponential, random.laplace]
    found = [grouped(draw(size=(size, 4)).astype(np.float32)).chosen.count for draw in shapes * 2]
    assert found.count(1) >= 7


@pytest.mark.parametrize("recipe", [{"method": "agglomerative"}, {"reduction": "tsne"}])
def test_a_quadratic_method_fits_a_sample_and_assigns_the_rest(recipe, monkeypatch):
    monkeypatch.setattr(finding, "MAX_QUADRATIC_SAMPLE", 300)
    points, truth = crowds([1500, 1000, 500])
    groups = grouped(points, **recipe)
    assert len(groups.sample) == 300
    assert accuracy(groups.labels, truth) > 0.99
    assert groups.embedding.shape == (3000, 2)


few_points = arrays(
    np.float32, st.tuples(st.integers(4, 40), st.integers(1, 3)), elements=st.integers(-9, 9)
)


@settings(max_examples=30)
@given(few_points, st.sampled_from(METHODS), st.sampled_from([None, 1, 3]))
def test_any_points_get_a_group_and_a_probability(points, method, count):
    groups = grouped(points, method=method, count=count)
    assert set(groups.labels) <= {NOISE_LABEL, *range(count or groups.chosen.count)}
    assert ((groups.probability >= 0) & (groups.probability <= 1)).all()
    assert np.isfinite(groups.embedding).all()


@given(few_points, st.integers(1, 4))
def test_kmeans_leaves_each_point_nearest_its_own_mean(points, count):
    labels = kmeans(points, count, seed=0)
    used, own = np.unique(labels, return_inverse=True)
    distances = np.array([((points - points[labels == n].mean(0)) ** 2).sum(1) for n in used])
    assert (distances[own, np.arange(len(points))] <= distances.min(axis=0) + 1e-2).all()
