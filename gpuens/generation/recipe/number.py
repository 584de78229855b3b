"""The number of clusters, from 1 up, when the user gives none."""

import numpy as np
from scipy.spatial.distance import cdist

from gpuens import backend
from gpuens.generation.recipe import tuning
from gpuens.generation.recipe.dips import dip_score
from gpuens.generation.recipe.landscape import Landscape
from gpuens.generation.recipe.profiles import Profiles
from gpuens.generation.recipe.scales import (
    clean_cuts,
    deepest_dip,
    gap_jumps,
    measure_scales,
    scale_scores,
)
from gpuens.generation.recipe.sheets import sheet_share
from gpuens.generation.recipe.smoothed_kmeans import kmeans_labels
from gpuens.generation.recipe.summary import Summary
from gpuens.inputs.weights import rows_of_copies
from gpuens.solvers.neighbour_graphs import MOST_NEIGHBOURS
from gpuens.solvers.separation import MIN_CLUSTER_ROWS, separated_clusters


def find_number(summary: Summary, landscape: Landscape) -> int:
    """The best scale if it shows more than one cloud would; else the groups that lie apart."""
    apart = _count_separated(summary, landscape)
    if landscape.n_nodes < 2 * MIN_CLUSTER_ROWS:
        return apart
    k = _best_scale(landscape)
    if _are_near_copies(landscape, apart):
        return k if deepest_dip(landscape, 1, k) >= tuning.CLEAR_DIP else apart
    if apart > 1:
        # The scouts' later splits lie within those groups only if their first ones found them.
        is_finer = k > apart and clean_cuts(landscape)[apart - 2]
        return k if is_finer and deepest_dip(landscape, apart, k) >= tuning.CLEAR_DIP else apart
    if sheet_share(summary.framed, landscape) >= tuning.SHEETS_FOR_VARIANCE:
        return _number_by_variance(summary, landscape, k)
    if not landscape.has_few_dimensions and (islands := _count_islands(landscape)) > 1:
        return max(k, islands)
    return k if _is_more_than_a_cloud(landscape, k) else 1


def _best_scale(landscape: Landscape) -> int:
    """By its score, but never fewer than the parts that no edge joins."""
    k, n_parts = 2 + int(scale_scores(landscape).argmax()), 1 + int(clean_cuts(landscape).sum())
    if n_parts == 1 or landscape.points.shape[1] == 1:
        return k
    # Along a thin curve, chance leaves gaps that look like valleys.
    is_faint = measure_scales(landscape)["plateau"][k - 2] < tuning.PLATEAU_ON_CURVES
    return n_parts if is_faint and landscape.dimension < tuning.CURVE_DIMENSION else max(k, n_parts)


def _count_separated(summary: Summary, landscape: Landscape) -> int:
    """The most groups that lie plainly apart, tried where the spanning tree's lengths jump."""
    if len(summary.counts) <= tuning.MOST_LONE_POINTS and summary.counts.min() >= MIN_CLUSTER_ROWS:
        return len(summary.counts)
    jumps = gap_jumps(landscape)
    # Tight groups have become single nodes, so the last edge may well be one between clusters.
    tried = np.argsort(-jumps, kind="stable")[: tuning.N_JUMPS_TRIED]
    for k in sorted((2 + tried[jumps[tried] > tuning.LEAST_JUMP]).tolist(), reverse=True):
        # Copies of single rows on a coarse scale lie apart too, but are no clusters.
        is_spread_out = 2 * k <= len(summary.counts)
        if is_spread_out and separated_clusters(summary.framed, k, summary.counts) is not None:
            return k
    return 1


def _are_near_copies(landscape: Landscape, n_groups: int) -> bool:
    """Whether the groups are so tight that most are one node. Those may form clusters in turn."""
    return 2 * n_groups >= landscape.n_nodes


def _count_islands(landscape: Landscape) -> int:
    """How many groups lie behind wide gaps, if they are many, small and fairly even; else 1.

    Groups smaller than a list of neighbours are blurred in the graphs, but not in the tree.
    """
    tree = landscape.tree(1)
    is_gap = (tree.runts >= MIN_CLUSTER_ROWS) & (tree.depths >= tuning.WIDE_GAP)
    count = 1 + int(is_gap.sum())
    shares = np.bincount(tree.cut(is_gap, count), landscape.counts) / landscape.counts.sum()
    is_even = count * np.square(shares).sum() <= tuning.MOST_UNEVEN_ISLANDS
    is_small = count * MOST_NEIGHBOURS >= landscape.n_nodes
    return count if is_even and is_small and count >= tuning.FEWEST_ISLANDS else 1


def _is_more_than_a_cloud(landscape: Landscape, k: int) -> bool:
    """Any one sign is enough. Each is rare in Gaussian, uniform and exponential clouds."""
    terms = {name: values[k - 2] for name, values in measure_scales(landscape).items()}
    d, few = landscape.points.shape[1], landscape.has_few_dimensions
    # Skew alone makes clusters fit better, until the leading axes mix many columns.
    by_skew = tuning.FIT_BY_SKEW * d * min(1, tuning.AXES_FOR_FIT / d) ** 3
    return bool(
        terms["plateau"] >= (tuning.LONG_PLATEAUS[0] if few else tuning.LONG_PLATEAUS[1])
        or (d > 1 and clean_cuts(landscape).any())
        or (
            terms["gaussian fit"] > max(by_skew, tuning.FIT_BY_CHANCE)
            and terms["plateau"] >= tuning.SOME_PLATEAU
        )
        or deepest_dip(landscape, 1, k) >= tuning.SIGNIFICANT_DIP
    )


def _number_by_variance(summary: Summary, landscape: Landscape, by_graph: int) -> int:
    """The k-means partition with the best variance ratio (Caliński and Harabasz 1974), or 1."""
    ks = np.unique([*range(2, tuning.MOST_SEGMENTS + 1), by_graph])
    ks = ks[ks < landscape.n_nodes]
    points, n_rows = landscape.principal(), landscape.counts.sum()
    labels = np.array(
        [kmeans_labels(landscape, points, k, landscape.rng(k), 4) for k in ks.tolist()]
    )
    profiles = Profiles(
        landscape, np.array([np.unique(own, return_inverse=True)[1] for own in labels], np.int32)
    )
    explained = profiles.explained_variance()
    best = int((explained / np.maximum(1 - explained, 1e-9) * (n_rows - ks) / (ks - 1)).argmax())
    own = slice(*profiles.table.offsets[best : best + 2])
    means, shares = profiles.means[own], profiles.shares[own]
    # Steps show as ripples in the profile of very many rows.
    masses = landscape.counts * min(1.0, tuning.ROWS_FOR_DIPS_AMONG_SHEETS / n_rows)
    pairs = np.c_[np.arange(len(means)), np.argsort(cdist(means, means), axis=1)[:, 1]]
    wide = tuning.DIP_BANDWIDTHS[-1:]
    dips = (dip_score(points, masses, means[pair], shares[pair].sum(), wide) for pair in pairs)
    if any(dip >= tuning.SIGNIFICANT_DIP for dip in dips):
        return int(ks[best])
    # Any flag makes a dip in the graph's splits, so that counts only if columns go together.
    has_dip = deepest_dip(landscape, 1, by_graph) >= tuning.CLEAR_DIP
    return int(ks[best]) if has_dip and _columns_go_together(summary, landscape.rng()) else 1


def _columns_go_together(summary: Summary, rng: np.random.Generator) -> bool:
    """Whether the correlations' leading eigenvalue is above that of independent columns."""
    ops, counts = backend.active(), summary.counts
    copies = rng.choice(
        counts.sum(), min(counts.sum(), tuning.ROWS_FOR_CORRELATIONS), replace=False
    )
    rows = ops.to_host(summary.framed[ops.to_device(rows_of_copies(counts, np.sort(copies)))])
    rows = rows[:, np.ptp(rows, axis=0) > 0].astype(np.float64)
    rows = (rows - rows.mean(axis=0)) / rows.std(axis=0)
    # The edge of the Marchenko–Pastur law.
    by_chance = (1 + (rows.shape[1] / len(rows)) ** 0.5) ** 2
    return np.linalg.norm(rows, 2) ** 2 / len(rows) > tuning.OVER_CHANCE * by_chance
