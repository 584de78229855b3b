"""Methods that group the members' clusters into meta-clusters, which then bid for each sample."""

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.consensus.cluster_graph import graph_clusters
from gpuens.consensus.registry import Cut, register
from gpuens.consensus.support import vote
from gpuens.ensemble import matrices
from gpuens.ensemble.table import LabelTable
from gpuens.solvers.spectral import normalized_cut


def join_meta_clusters(table: LabelTable, meta: Array, n_meta: int) -> Array:
    """Each row joins the meta-cluster with the largest share of its clusters holding that row."""
    xp = backend.active().xp
    belongs = (meta[:, None] == xp.arange(n_meta)).astype(np.float32)
    return vote(table, belongs / xp.maximum(belongs.sum(axis=0), 1))


def _cut_and_vote(table: LabelTable, similarity: Array) -> Cut:
    return lambda k, rng: join_meta_clusters(table, normalized_cut(similarity, k, rng), k)


@register()
def lmcla(
    table: LabelTable, rng: np.random.Generator, *, decay: float = matrices.DEFAULT_DECAY
) -> Cut:
    """L-MCLA (Du, Ding and Shao 2023): Jaccard, WCT, a normalised cut of the clusters, a vote."""
    table = graph_clusters(table)
    return _cut_and_vote(table, matrices.wct(table, decay))


@register()
def ecpcs_mc(
    table: LabelTable, rng: np.random.Generator, *, steps: int = matrices.DEFAULT_STEPS
) -> Cut:
    """ECPCS-MC (Huang et al. 2021): as L-MCLA, on the similarity of random-walk trajectories."""
    table = graph_clusters(table, n_matrices=5)
    return _cut_and_vote(table, matrices.trajectory_similarity(table, steps))
