"""Fewer dimensions for points: principal components and t-SNE."""

from collections.abc import Callable

import numpy as np

from junctura.core.progress import Progress
from junctura.learning.clustering.kmeans import squared_distances
from junctura.learning.components import Floats, principal_components

_PERPLEXITY = 30
_EARLY_ROUNDS, _ROUNDS = 125, 250
_ROWS_AT_ONCE = 2048


def projector(points: Floats, count: int) -> Callable[[Floats], Floats]:
    """Gives coordinates on these points' `count` leading components; 0 where they lack one."""
    mean = points.mean(axis=0, dtype=np.float64).astype(np.float32)
    centred = points - mean
    vectors = principal_components((centred.T @ centred).astype(np.float64), count).vectors
    basis = np.zeros((points.shape[1], count), np.float32)
    basis[:, : len(vectors)] = vectors.T
    return lambda others: (others - mean) @ basis


def tsne(coordinates: Floats, seed: int, progress: Progress) -> Floats:
    """Two dimensions that keep neighbours together. `coordinates` are on principal components."""
    from openTSNE import TSNE

    # Points that coincide would never part.
    start = np.random.default_rng(seed).normal(0, 1e-6, (len(coordinates), 2))
    start += 1e-4 * coordinates[:, :2] / (coordinates[:, 0].std() or 1)
    embedded = TSNE(
        perplexity=min(_PERPLEXITY, (len(coordinates) - 1) / 3),
        early_exaggeration_iter=_EARLY_ROUNDS,
        n_iter=_ROUNDS,
        theta=0.8,
        initialization=start,
        neighbors="exact",
        negative_gradient_method="bh",
        # Its threads wait for each other at every round, which stalls on a busy machine.
        n_jobs=1,
        random_state=seed,
    )
    progress(0, "Embedding by t-SNE")
    return np.asarray(embedded.fit(coordinates), np.float32)


def placed(coordinates: Floats, known: Floats, places: Floats) -> Floats:
    """Each point takes the place of the nearest of the `known` ones."""
    parts = np.array_split(coordinates, 1 + len(coordinates) // _ROWS_AT_ONCE)
    return places[np.concatenate([squared_distances(p, known).argmin(axis=1) for p in parts])]
