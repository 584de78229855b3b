"""The default recipe's members with other numbers of clusters than K, which shape its levels."""

from collections.abc import Iterator

import numpy as np

from gpuens.generation.recipe import tuning
from gpuens.generation.recipe.landscape import Landscape
from gpuens.generation.recipe.scales import (
    clean_cuts,
    deepest_dip,
    gap_jumps,
    measure_scales,
    scale_scores,
    scouts_of,
)
from gpuens.solvers.separation import MIN_CLUSTER_ROWS

# Enough candidates to fill every gap between levels, up to thousands of clusters.
_RUNGS = 80


def members_at_other_scales(landscape: Landscape, k: int, most: int) -> np.ndarray:
    """Labels for the nodes: several at each scale that stands out, and one at each of the rest."""
    scouts, levels = scouts_of(landscape), _offered_levels(landscape, k)
    ks = [level for level in levels for _ in range(tuning.MEMBERS_PER_SCALE)]
    ks = [*ks[: max(0, most - 1)], *_ladder(k, levels, scouts[0].count)][:most]
    labels = np.empty((len(ks), landscape.n_nodes), np.int32)
    for member, other in enumerate(ks):
        # The graphs take turns, and so do the two ways to merge.
        scout = scouts[tuning.SCOUT_TURNS[member % len(scouts)]]
        labels[member] = scout.labels(min(other, scout.count))
    return labels


def _is_apart(k: int, others: list[int]) -> bool:
    return all(max(k / other, other / k) >= tuning.SCALE_STEP for other in others)


def _offered_levels(landscape: Landscape, k: int) -> list[int]:
    """The best first: where the gaps between groups narrow sharply, and then by the scouts."""
    terms, jumps = measure_scales(landscape), gap_jumps(landscape)[:-1]
    scores = scale_scores(landscape) + tuning.PLATEAU_FOR_LEVELS * terms["plateau"]
    is_clean = clean_cuts(landscape)
    # Among groups that no edge joins, one way to merge them is as good as another.
    is_eligible = ~(is_clean & np.r_[is_clean[1:], False])
    ks = np.arange(2, len(scores) + 2)
    is_eligible &= ks * MIN_CLUSTER_ROWS <= landscape.counts.sum()
    if 2 <= k <= ks[-1] and terms["cut"][k - 2] < tuning.NEARLY_CLEAN_CUT:
        finer = int(ks[np.where(ks > k, scores, -np.inf).argmax()])
        if finer > k and deepest_dip(landscape, k, finer) < tuning.SIGNIFICANT_DIP:
            is_eligible &= ks < k
    by_gaps = np.argsort(-jumps[: len(ks)], kind="stable")[: tuning.N_JUMPS_TRIED]
    by_gaps = by_gaps[(jumps[by_gaps] >= tuning.JUMP_FOR_LEVEL) & is_clean[by_gaps]]
    by_score = np.argsort(-scores, kind="stable")
    chosen, most = [k], tuning.N_OTHER_SCALES if k > 1 else tuning.N_SCALES_OF_A_CLOUD
    for other in ks[np.r_[by_gaps, by_score[is_eligible[by_score]]]].tolist():
        if len(chosen) > most:
            break
        if _is_apart(other, chosen):
            chosen.append(other)
    return chosen[1:]


def _ladder(k: int, levels: list[int], highest: int) -> Iterator[int]:
    """Other numbers, from those nearest to k outwards, so that a cut can go anywhere."""
    taken = [k, *levels]
    ks = np.unique(np.geomspace(2, max(2, highest), _RUNGS).round().astype(int))
    # Finer ones come a little sooner, since only members can tell how to split a cluster.
    for other in ks[np.argsort(np.abs(np.log(ks / (1.5 * k))), kind="stable")].tolist():
        if _is_apart(other, taken):
            taken.append(other)
            yield other
