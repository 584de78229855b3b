"""The groups of points that all kept trees separate, which the consensus then separates too.

The similarity of two clusters falls with their sizes. Left to itself, the linkage would sooner join
two small, distant clusters, through a node above both or one disputed point, than the two halves of
a large one.
"""

from itertools import permutations

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from gpuens.backend.indexing import offsets_of
from gpuens.mcems import tuning
from gpuens.solvers.linkage import Tree


def undisputed_blocks(trees: list[Tree], n_clusters: int) -> np.ndarray:
    """Trees by points: the block of each point's cluster, with the trees cut into that many.

    Clusters of different trees that overlap are in one block.
    """
    cuts = [index * n_clusters + tree.cut(n_clusters) for index, tree in enumerate(trees)]
    side = len(trees) * n_clusters
    links = [np.tile(np.arange(side), (2, 1))]
    for own, other in permutations(cuts, 2):
        cells, overlaps = np.unique(own.astype(np.int64) * side + other, return_counts=True)
        pairs, largest = np.array(np.divmod(cells, side)), np.zeros(side, np.int64)
        np.maximum.at(largest, pairs[0], overlaps)
        links.append(pairs[:, overlaps >= tuning.STRAY_SHARE * largest[pairs[0]]])
    ends = np.concatenate(links, axis=1)
    graph = coo_array((np.ones(ends.shape[1], bool), tuple(ends)), (side, side))
    return connected_components(graph, directed=False)[1][np.stack(cuts)]


def within_blocks(tree: Tree, blocks: np.ndarray) -> np.ndarray:
    """Which of a tree's nodes lie within one of its blocks."""
    crossings = offsets_of(np.diff(blocks[tree.runs.order]) != 0)
    return crossings[tree.runs.starts] == crossings[tree.runs.stops - 1]
