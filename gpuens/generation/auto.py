"""The default recipe: spectral members on four graphs that suit the data's dimension."""

from contextlib import nullcontext
from functools import partial

import numpy as np

from gpuens.backend import Array
from gpuens.backend.blas import serial_blas
from gpuens.generation.data import Data
from gpuens.generation.landmarks import LandmarkMembers
from gpuens.generation.plan import Plan
from gpuens.generation.registry import register
from gpuens.generation.spectral import GraphRecipe, Nodes, fit_graph_members
from gpuens.solvers.neighbour_graphs import NeighbourGraphs
from gpuens.solvers.projection import principal_axes

# Further axes add mostly noise to the distances, and time to the search.
MAX_AXES = 30
# Data counts as having few dimensions if this many axes hold this share of its variance.
_LOW_DIMENSION = 3
_LOW_DIMENSION_VARIANCE = 0.99

# In a few dimensions distances measure density well, and gaps in it can be trusted.
SHARP = GraphRecipe(
    [
        partial(NeighbourGraphs.self_tuned, k=10),
        partial(NeighbourGraphs.self_tuned, k=10, mutual=True),
        partial(NeighbourGraphs.density_aware, k=10),
        partial(NeighbourGraphs.fixed_width, k=15),
    ],
    unit_rows=False,
    extra_clusters=12,
)
# In more, the ranks of neighbours mean more than their distances.
ROBUST = GraphRecipe(
    [
        partial(NeighbourGraphs.self_tuned, k=20),
        partial(NeighbourGraphs.self_tuned, k=20, mutual=True),
        partial(NeighbourGraphs.shared, k=15),
        partial(NeighbourGraphs.shared, k=30, mutual=True),
    ],
    unit_rows=True,
    extra_clusters=4,
)


@register
def auto(data: Data, plan: Plan, rng: np.random.Generator) -> tuple[LandmarkMembers, Array]:
    """Find the principal axes, choose the graphs by them, and cut those."""
    nodes = Nodes.of(data, plan.landmark_rows())
    # On narrow data the products are too small to repay the threads of BLAS.
    with serial_blas() if plan.n_features <= 4 * MAX_AXES else nullcontext():
        axes, shares = principal_axes(nodes.points, MAX_AXES, rng)
        if plan.n_features > MAX_AXES:
            nodes = nodes.projected(axes)
    recipe = SHARP if shares[:_LOW_DIMENSION].sum() >= _LOW_DIMENSION_VARIANCE else ROBUST
    return fit_graph_members(data, plan, rng, nodes, recipe)
