"""Density members: cuts of a spanning tree, which follow clusters of any shape through noise.

Single linkage cuts the longest edges, and so peels off outliers. These cuts rank an edge by the
smaller group that it joins, its *runt* (Stuetzle 2003), as well as by its height.
"""

from functools import partial

import numpy as np

from gpuens.generation.data import Data
from gpuens.generation.members import Fitted
from gpuens.generation.plan import Plan
from gpuens.generation.recipe import tuning
from gpuens.generation.recipe.families import Proposal, Variant, fit_family, run_variants
from gpuens.generation.recipe.landscape import Landscape
from gpuens.generation.registry import register

# A runt below the wanted size lowers its edge by this power of the shortfall.
_STRICTNESS = 8
# This much depth is granted to every edge, so that the runts still rank those that have none.
_LEAST_DEPTH = 1e-3


@register
def density(data: Data, plan: Plan, rng: np.random.Generator) -> Fitted:
    """Members take several trees and rankings in turn."""
    return fit_family(density_members, data, plan, rng)


def _shortfall(runts: np.ndarray, wanted: float) -> np.ndarray:
    return _STRICTNESS * np.log(np.minimum(runts / max(wanted, tuning.SMALLEST_CLUSTER), 1))


def _highest_edges(
    n_rows: int, share: float, landscape: Landscape, k: int, rng: np.random.Generator
) -> np.ndarray:
    """Cut the highest edges whose runts reach that share of the mean size of a cluster."""
    tree = landscape.tree(n_rows)
    return tree.cut(tree.heights + _shortfall(tree.runts, share * landscape.counts.sum() / k), k)


def _deepest_valleys(
    n_rows: int, power: float, landscape: Landscape, k: int, rng: np.random.Generator
) -> np.ndarray:
    """Cut where the runt, times that power of the valley's depth, is largest."""
    tree = landscape.tree(n_rows)
    scores = np.log(tree.runts) + power * np.log(tree.depths + _LEAST_DEPTH)
    return tree.cut(scores + _shortfall(tree.runts, 0), k)


_VARIANTS: list[Variant] = [
    *(partial(_deepest_valleys, *settings) for settings in tuning.VALLEY_CUTS),
    *(partial(_highest_edges, *settings) for settings in tuning.HEIGHT_CUTS),
]
density_members = partial(run_variants, _VARIANTS)
PROPOSALS = [Proposal("density", variant) for variant in _VARIANTS]
SINGLE_LINKAGE = PROPOSALS[-1]
"""It asks only that a cluster is not tiny."""
