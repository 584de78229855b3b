"""Methods that build a similarity between samples and link them into a tree."""

from dataclasses import dataclass, replace

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.blocks import map_row_chunks
from gpuens.backend.memory import require_memory
from gpuens.consensus.cluster_graph import graph_clusters
from gpuens.consensus.registry import Cut, register
from gpuens.consensus.representatives import choose_representatives
from gpuens.ensemble import entropy, matrices
from gpuens.ensemble.table import LabelTable
from gpuens.solvers.linkage import Tree, agglomerate

# The float32 matrix of so many rows takes 4 GB.
MAX_LINKAGE_ROWS = 32_768
# Members that mostly agree are described by this many rows, which link in milliseconds.
_FEW_REPRESENTATIVES, _REPRESENTATIVES_PER_CLUSTER = 1_200, 4


@dataclass(frozen=True)
class TreeCut:
    """A `Cut` that has a tree over the table's rows to show."""

    tree: Tree

    def __call__(self, k: int, rng: np.random.Generator) -> np.ndarray:
        return self.tree.cut(k)


def _link(table: LabelTable, similarity: Array, linkage: str) -> Cut:
    return TreeCut(agglomerate(similarity, table.row_weights, linkage))


def link_rows(table: LabelTable, k: int, rng: np.random.Generator) -> np.ndarray:
    """Average linkage of the rows by co-association, cut at k, on representatives if need be."""
    nearest, count = None, max(_FEW_REPRESENTATIVES, _REPRESENTATIVES_PER_CLUSTER * k)
    if table.n_rows > count:
        table, nearest = choose_representatives(table, count, rng)
    require_memory(4 * table.n_rows**2, f"Linking {table.n_rows:,} rows", "Ask for fewer clusters.")
    labels = agglomerate(matrices.coassociation(table), table.row_weights, "average").cut(k)
    return labels if nearest is None else labels[backend.to_host(nearest)]


def _through_clusters(table: LabelTable, graph: LabelTable, between: Array) -> Array:
    """The mean, over members that label both rows, of the similarity of their two clusters.

    ``between`` is over the clusters of ``graph``, and only its blocks within a member are read.
    """
    ops = backend.active()
    xp = ops.xp
    out = xp.empty((table.n_rows, table.n_rows), np.float32)
    # A last column of zeros serves missing labels. Averaging with the transpose evens the rounding.
    blocks = []
    for start, stop in zip(graph.offsets[:-1], graph.offsets[1:], strict=True):
        block = xp.zeros((stop - start, stop - start + 1), np.float32)
        block[:, :-1] = (between[start:stop, start:stop] + between[start:stop, start:stop].T) / 2
        blocks.append(block)
    labelled = (table.labels >= 0).astype(np.float32)

    def fill(run: slice) -> None:
        ties = [block[:, graph.labels[member, run]] for member, block in enumerate(blocks)]
        upto = slice(run.stop)
        above = replace(graph, labels=xp.ascontiguousarray(graph.labels[:, upto]), weights=None)
        sums = above.sum_over_clusters(xp.concatenate(ties))
        voters = labelled[:, upto].T @ labelled[:, run] if table.has_holes else len(blocks)
        sums /= xp.maximum(voters, 1).astype(np.float32)
        out[upto, run], out[run, upto] = sums, sums.T

    map_row_chunks(fill, table.n_rows, graph.n_clusters + table.n_rows // 2, min_rows=64)
    return out


@register(max_exact=MAX_LINKAGE_ROWS)
def eac(table: LabelTable, rng: np.random.Generator, *, linkage: str = "average") -> Cut:
    """Evidence accumulation (Fred and Jain 2005): linkage on the co-association matrix."""
    return _link(table, matrices.coassociation(table), linkage)


@register(max_exact=MAX_LINKAGE_ROWS)
def weac(table: LabelTable, rng: np.random.Generator, *, linkage: str = "average") -> Cut:
    """WEAC (Huang, Lai and Wang 2015): members count by how well they agree with the others."""
    influence = entropy.member_influence(table)
    return _link(table, matrices.coassociation(table, member_weights=influence), linkage)


@register(max_exact=MAX_LINKAGE_ROWS)
def lwea(
    table: LabelTable,
    rng: np.random.Generator,
    *,
    linkage: str = "average",
    theta: float = entropy.DEFAULT_THETA,
) -> Cut:
    """LWEA (Huang, Wang and Lai 2018): clusters count by how little the members split them."""
    reliability = entropy.cluster_reliability(table, theta)
    return _link(table, matrices.coassociation(table, cluster_weights=reliability), linkage)


@register(max_exact=MAX_LINKAGE_ROWS)
def cts(
    table: LabelTable,
    rng: np.random.Generator,
    *,
    linkage: str = "average",
    decay: float = matrices.DEFAULT_DECAY,
) -> Cut:
    """CTS (Iam-On et al. 2011): samples in different clusters still earn those clusters' WCT."""
    graph = graph_clusters(table)
    return _link(table, _through_clusters(table, graph, matrices.wct(graph, decay)), linkage)


@register(max_exact=MAX_LINKAGE_ROWS)
def ecpcs_hc(
    table: LabelTable,
    rng: np.random.Generator,
    *,
    linkage: str = "average",
    steps: int = matrices.DEFAULT_STEPS,
) -> Cut:
    """ECPCS-HC (Huang et al. 2021): as CTS, with the similarity of random-walk trajectories."""
    graph = graph_clusters(table, n_matrices=5)
    between = matrices.trajectory_similarity(graph, steps)
    return _link(table, _through_clusters(table, graph, between), linkage)
