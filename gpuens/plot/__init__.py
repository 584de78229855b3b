"""Plots of ensembles and their clusters. Each takes ``ax=`` and returns the axes.

Drawing needs matplotlib, which the ``plot`` extra brings.
"""

from gpuens.plot.across_k import cdf, delta_area, pac, tracking
from gpuens.plot.flow import levels
from gpuens.plot.markers import features
from gpuens.plot.points import scatter
from gpuens.plot.similarity import agreement, heatmap, heatmap_order
from gpuens.plot.tree import dendrogram

__all__ = [
    "agreement",
    "cdf",
    "delta_area",
    "dendrogram",
    "features",
    "heatmap",
    "heatmap_order",
    "levels",
    "pac",
    "scatter",
    "tracking",
]
