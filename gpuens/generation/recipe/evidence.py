"""How far the data bears out each of several partitions, measured without labels.

In few dimensions, a real border runs through a valley of the density. In many, density cannot be
measured, and what counts is to part few nearest neighbours and to fit Gaussians well.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.blocks import row_chunks
from gpuens.ensemble.table import LabelTable
from gpuens.generation.recipe import tuning
from gpuens.generation.recipe.families import Proposal
from gpuens.generation.recipe.landscape import Landscape
from gpuens.generation.recipe.profiles import Profiles


def scores_of(
    landscape: Landscape, labels: np.ndarray, proposals: Sequence[Proposal], sheets: float = 0.0
) -> np.ndarray:
    """A score for each row of the nodes' labels. Only the differences between them matter.

    ``sheets`` is the `sheet_share`.
    """
    profiles = Profiles(landscape, labels)
    terms, explained = measure(landscape, profiles, proposals), profiles.explained_variance()
    few, many = tuning.WEIGHTS_IN_FEW_DIMENSIONS, tuning.WEIGHTS_IN_MANY_DIMENSIONS
    weights = few if landscape.has_few_dimensions else many
    scores = np.sum([weight * terms[name] for name, weight in weights.items()], axis=0)
    by_variance = tuning.WEIGHT_OF_VARIANCE * explained / max(explained.max(), 1e-9)
    return (1 - sheets) * scores + sheets * (tuning.WEIGHT_LEFT_AMONG_SHEETS * scores + by_variance)


def measure(
    landscape: Landscape, profiles: Profiles, proposals: Sequence[Proposal]
) -> dict[str, np.ndarray]:
    """The terms of the evidence that suit the data's dimension, with a value for each partition."""
    k = int(profiles.table.n_labels.max())
    table, sizes, explained = profiles.table, profiles.judged_sizes(), profiles.explained_variance()
    # A mixture draws the best border between clusters that overlap, though it cuts more edges.
    is_mixture = np.array([proposal.base == "gmm" for proposal in proposals])
    if landscape.has_few_dimensions:
        cut = _cut(landscape, table, landscape.kernel("density-aware"))[0]
        excess = _excess_mass(landscape, profiles)
        return {
            "density-aware cut": np.sqrt(cut),
            "excess mass": excess,
            "evenness": -profiles.sum(sizes * np.log(sizes)) / np.log(k),
            # A convex partition can do well on those terms by luck, unless its valleys are deep.
            "convexity": explained * (1 - excess),
            "mixture": is_mixture,
        }
    cut, by_chance = _cut(landscape, table, landscape.lists.self_tuned(tuning.NEAREST_NEIGHBOURS))
    # The more the clusters overlap, the cheaper it is to leave most rows in one, and peel off a few
    # tight groups. In large clusters there are always such groups to find.
    overlap, imbalance = 1 - explained.max(), np.log(k * profiles.sum(sizes**2))
    largeness = min(1.0, landscape.n_nodes / k / tuning.LARGE_CLUSTER)
    # Among few nodes, a partition can spare a few edges by luck, most of all if it is lopsided.
    luck = tuning.LUCKY_NODES / landscape.n_nodes / np.maximum(1 - profiles.sum(sizes**2), 1e-3)
    nearest_cut = np.sqrt(cut / by_chance + luck)
    credit = min(1.0, tuning.MIXTURE_DIMENSIONS / landscape.dimension)
    credit *= min(1.0, nearest_cut.min() / tuning.TOUCHING_CUT)
    return {
        "nearest cut": nearest_cut,
        "gaussian fit": profiles.gaussian_fit() / np.log(k),
        "imbalance": imbalance * overlap**2,
        "imbalance of large clusters": imbalance * overlap * largeness,
        "mixture": is_mixture * credit,
        # Such a fusion is not fitted to any cut, so its own is an honest figure.
        "unmerged fusion": np.array([each.is_unmerged_fusion for each in proposals]) * overlap,
    }


def _disputed_edges(table: LabelTable, listed: Array) -> tuple[Array, Array, Array]:
    """The places in the lists, and the two ends, of the edges that any partition cuts."""
    ops = backend.active()
    keys = ops.hash_rows(table.labels)
    edges = ops.xp.flatnonzero(keys[listed] != keys[:, None])
    return edges, edges // listed.shape[1], listed.ravel()[edges].astype(np.intp)


def _cut(landscape: Landscape, table: LabelTable, kernel: Array) -> tuple[np.ndarray, np.ndarray]:
    """The share of a graph's weight that each partition cuts, and that it would cut by chance."""
    ops, lists = backend.active(), landscape.lists
    weights, loops = lists.with_masses(kernel)
    strengths = weights.sum(axis=1) + loops
    total = float(strengths.sum(dtype=np.float64)) or 1.0
    edges, left, right = _disputed_edges(table, lists.indices[:, : kernel.shape[1]])
    weights = weights.ravel()[edges]
    cuts = [
        (ids.take(left, axis=1) != ids.take(right, axis=1)).astype(np.float32) @ weights
        for ids in _cluster_ids(table, len(edges))
    ]
    volumes = table.sum_over_rows(strengths[:, None])[:, 0] / total
    by_chance = np.maximum(1 - table.per_member(volumes**2), 1e-9)
    return ops.to_host(ops.xp.concatenate(cuts)) / total, by_chance


def _excess_mass(landscape: Landscape, profiles: Profiles) -> np.ndarray:
    """The share of a cluster's mass that lies above the densest spot on its border, on average.

    It is near 1 for a cluster in a deep valley, and near 0 for one that was cut out of another.
    """
    ops = backend.active()
    xp, table = ops.xp, profiles.table
    radii, heights = landscape.sparsity(tuning.ROWS_FOR_DENSITY)
    edges, left, right = _disputed_edges(table, landscape.lists.indices[:, : heights.shape[1]])
    heights, saddles = heights.ravel()[edges], xp.full(table.n_clusters, np.inf, np.float32)
    shares = ops.to_device(landscape.counts / landscape.counts.sum(), np.float32)
    cluster_shares, sums = ops.to_device(profiles.shares, np.float32), []
    for ids in _cluster_ids(table, len(edges)):
        ends = ids.take(left, axis=1), ids.take(right, axis=1)
        cut = xp.flatnonzero(ends[0] != ends[1])
        for end in ends:
            xp.minimum.at(saddles, end.ravel()[cut], heights[cut % max(1, len(edges))])
        # In a plane, density goes as the inverse square of the radius.
        excess = 1 - xp.exp(-2 * xp.maximum(saddles.take(ids) - radii, 0))
        sums.append((excess / cluster_shares.take(ids)) @ shares)
    return ops.to_host(xp.concatenate(sums)) / table.n_labels


def _cluster_ids(table: LabelTable, n_edges: int) -> Iterator[Array]:
    """The labels of a few partitions at a time, numbered among the clusters of them all."""
    starts = backend.active().to_device(table.offsets[:-1, None], np.int32)
    for members in row_chunks(table.n_members, 4 * (n_edges + table.n_rows)):
        yield table.labels[members] + starts[members]
