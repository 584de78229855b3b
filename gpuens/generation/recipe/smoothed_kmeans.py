"""K-means for the default recipe: on the nodes as they are, and averaged over their neighbours.

Averaging removes much of the noise that hides clusters in many dimensions.
"""

from functools import partial

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.generation.recipe import tuning
from gpuens.generation.recipe.families import Proposal
from gpuens.generation.recipe.landscape import Landscape, shared
from gpuens.solvers.kmeans import best_kmeans
from gpuens.solvers.neighbour_graphs import neighbour_means

_GRAPH = "self-tuned"


def kmeans_labels(
    landscape: Landscape, points: Array, k: int, rng: np.random.Generator, n_restarts: int
) -> np.ndarray:
    ops = backend.active()
    # The kernels take weights in 32 bits.
    weights = ops.to_device(-(-landscape.counts // (1 + landscape.counts.sum() // 2**30)))
    return ops.to_host(best_kmeans(points, k, rng, weights, n_restarts, tuning.KMEANS_STEPS))


def _n_restarts(landscape: Landscape, k: int) -> int:
    return int(np.clip(tuning.RESTART_BUDGET // (landscape.n_nodes * k), *tuning.RESTARTS))


@shared
def plain_kmeans(landscape: Landscape, k: int) -> np.ndarray:
    points = landscape.points[:, : tuning.AXES_FOR_MODELS]
    return kmeans_labels(landscape, points, k, landscape.rng(k), 2 * _n_restarts(landscape, k))


def _plain(landscape: Landscape, k: int, rng: np.random.Generator) -> np.ndarray:
    return plain_kmeans(landscape, k)


def _on_smoothed(
    n_steps: int, unit_rows: bool, landscape: Landscape, k: int, rng: np.random.Generator
) -> np.ndarray:
    xp = backend.active().xp
    points = neighbour_means(landscape.graph(_GRAPH), landscape.principal(), n_steps)
    # In few dimensions, directions from the mean tell too little.
    if unit_rows and not landscape.has_few_dimensions:
        points = points / (xp.sqrt(xp.square(points).sum(axis=1, keepdims=True)) + 1e-20)
    return kmeans_labels(landscape, points, k, rng, _n_restarts(landscape, k))


PROPOSALS = [
    Proposal("kmeans", _plain),
    *(Proposal("kmeans", partial(_on_smoothed, *settings)) for settings in tuning.SMOOTHINGS),
]
