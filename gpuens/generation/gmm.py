"""Gaussian mixture members, which suit clusters that overlap or are stretched."""

from functools import partial

import numpy as np

from gpuens.generation.data import Data
from gpuens.generation.leiden import Fusion, fused
from gpuens.generation.members import Fitted
from gpuens.generation.plan import Plan
from gpuens.generation.recipe import tuning
from gpuens.generation.recipe.families import Proposal, fit_family, run_variants
from gpuens.generation.recipe.landscape import Landscape
from gpuens.generation.recipe.smoothed_kmeans import kmeans_labels, plain_kmeans
from gpuens.generation.registry import register
from gpuens.solvers.mixture import MixtureShape, fit_mixture


@register
def gmm(data: Data, plan: Plan, rng: np.random.Generator) -> Fitted:
    """Each member starts from a k-means run of its own."""
    return fit_family(
        partial(run_variants, [partial(_from_own_start, tuning.OWN_MIXTURE)]), data, plan, rng
    )


def _fit(landscape: Landscape, start: np.ndarray, shape: MixtureShape) -> np.ndarray:
    """Covariances need several points for each axis, and so fewer axes when clusters are small."""
    points, per_component = landscape.principal(), landscape.n_nodes // (start.max() + 1)
    affordable = max(2, per_component // tuning.POINTS_PER_FULL_AXIS)
    if shape is tuning.FEW_AXES_MIXTURE:
        affordable = max(2, per_component // tuning.POINTS_PER_KEPT_AXIS)
        points = points[:, : min(shape.n_full_axes, affordable)]
    shape = shape._replace(n_full_axes=min(shape.n_full_axes, affordable))
    return fit_mixture(points, landscape.masses, start, shape)


def _from_own_start(
    shape: MixtureShape, landscape: Landscape, k: int, rng: np.random.Generator
) -> np.ndarray:
    return _fit(landscape, kmeans_labels(landscape, landscape.points, k, rng, 1), shape)


def _from_kmeans(
    shape: MixtureShape, landscape: Landscape, k: int, rng: np.random.Generator
) -> np.ndarray:
    return _fit(landscape, plain_kmeans(landscape, k), shape)


def _from_leiden(
    shape: MixtureShape, fusion: Fusion, landscape: Landscape, k: int, rng: np.random.Generator
) -> np.ndarray:
    """Leiden finds small clusters that k-means misses, and a mixture then draws their borders."""
    return _fit(landscape, fused(landscape, *fusion, k), shape)


def proposals(landscape: Landscape, k: int) -> tuple[list[Proposal], list[Proposal]]:
    """Those that start from k-means, and those that start from Leiden.

    In many dimensions, the costlier shapes are left out of large jobs.
    """
    tied, free, few = tuning.TIED_MIXTURE, tuning.FREE_MIXTURE, tuning.FEW_AXES_MIXTURE
    shapes = [free, tied, few]
    if not landscape.has_few_dimensions and k > tuning.MOST_FREE_COMPONENTS:
        shapes = [tied]
    elif not landscape.has_few_dimensions and landscape.n_nodes > tuning.MOST_NODES_FOR_EFFORT:
        shapes = [tied, few]
    starts = [
        (tied, tuning.UNEVEN_FUSION),
        (free, tuning.UNMERGED_FUSION),
        (tied, tuning.EVEN_FUSION),
        (few, tuning.EVEN_FUSION),
    ]
    return [Proposal("gmm", partial(_from_kmeans, shape)) for shape in shapes], [
        Proposal("gmm", partial(_from_leiden, shape, fusion), partial(_from_kmeans, shape))
        for shape, fusion in starts
        if shape in shapes
    ]
