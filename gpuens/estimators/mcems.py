"""MCEMS as a scikit-learn estimator."""

from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
from scipy.cluster.hierarchy import cophenet
from scipy.spatial.distance import squareform

from gpuens.backend.interface import LINKAGE_RULES
from gpuens.backend.memory import require_memory
from gpuens.estimators.base import Clusterer, final_labels
from gpuens.inputs.arguments import (
    check_choice,
    check_count,
    check_n_clusters,
    check_number,
    check_random_state,
)
from gpuens.mcems.blocks import undisputed_blocks
from gpuens.mcems.leaves import Leaves, choose_leaves, n_chosen_rows
from gpuens.mcems.levels import choose_n_clusters, judge, plain_clusters
from gpuens.mcems.members import check_members, grow_trees
from gpuens.mcems.meta import MetaClusters
from gpuens.selection.select import check_selection
from gpuens.solvers.linkage import Tree
from gpuens.solvers.space import Space

_BYTES_PER_PAIR = 40


class MCEMS(Clusterer):
    """Fuse the best of several hierarchical clusterings by clustering their nodes.

    The meta-clustering ensemble scheme with model selection (Li, Rezaeipanah and Tag El Din 2022,
    doi:10.1016/j.jksuci.2022.04.010). It grows a pool of dendrograms, keeps the best by quality and
    diversity, links their nodes into meta-clusters, and gives each sample to the most similar one.
    Time and memory are quadratic up to ``max_exact`` samples, and linear above.

    It departs from the paper in the pool, in the quality weight, in the default choice of K, and in
    keeping apart what all kept trees separate; docs/mcems.md says how and why.

    Parameters
    ----------
    n_clusters : int, optional
        None picks the number, from 2 up.
    members : list of str, optional
        The pool, as ``"linkage"`` or ``"linkage:distance"``. Linkages: ``single``, ``average``,
        ``complete``, ``centroid``, ``ward``. Distances: ``euclidean``, ``root``, ``local``,
        ``path``. The default has nine.
    keep : int or float
        How many trees to keep, as a count or a fraction of the pool.
    beta : float
        In (0, 1]. Two samples earn ``beta ** size`` for each node that holds both.
    linkage : "average", "single" or "complete"
        How the nodes are linked into meta-clusters.
    merge_threshold : float, optional
        The paper's choice of K: merge while the similarity is at least this. It needs
        ``n_clusters=None``. The paper's 0.25 gives very many clusters.
    max_clusters : int, optional
        The most clusters that the default choice of K considers. None means 30, or more for as long
        as the trees still cut cleanly.
    max_exact : int
        Above this many samples, representatives are clustered and the rest follow the nearest.
    random_state : int, NumPy generator or None
        Only the draw of representatives is random.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
    n_clusters_ : int
    members_ : ndarray of str
        The pool's names.
    selected_members_ : ndarray of int
        The kept trees as indices into ``members_``, best first.
    linkage_ : ndarray of shape (n_samples - 1, 4)
        The consensus tree in SciPy's format. Undoing its last ``n_clusters_ - 1`` merges gives
        ``labels_``. Heights are −log similarity.
    cophenetic_correlation_ : float
        Between those heights and Euclidean distance, over the distinct rows or representatives.
        NaN if either is constant.
    n_features_in_ : int
    feature_names_in_ : ndarray, if X had column names

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> X, _ = make_blobs(300, centers=[[0, 0], [20, 0], [0, 20]], shuffle=False, random_state=0)
    >>> MCEMS().fit(X).labels_[::100].tolist()
    [0, 1, 2]
    """

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        members: Sequence[str] | None = None,
        keep: float = 0.35,
        beta: float = 0.05,
        linkage: Literal["average", "single", "complete"] = "average",
        merge_threshold: float | None = None,
        max_clusters: int | None = None,
        max_exact: int = 5_000,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.members = members
        self.keep = keep
        self.beta = beta
        self.linkage = linkage
        self.merge_threshold = merge_threshold
        self.max_clusters = max_clusters
        self.max_exact = max_exact
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster X, of shape (n_samples, n_features). ``y`` is ignored."""
        members = check_members(self.members)
        count = check_selection("biweight", self.keep, len(members))
        self._check_options()
        rng = check_random_state(self.random_state)
        _, data = Space.fit(X)
        wanted = 0 if self.n_clusters is None else check_n_clusters(self.n_clusters, len(data))
        n_rows = n_chosen_rows(len(data), wanted, self.max_exact)
        for on_host in False, True:
            what = f"MCEMS on {n_rows:,} rows"
            require_memory(_BYTES_PER_PAIR * n_rows**2, what, "Lower max_exact.", on_host=on_host)

        leaves = choose_leaves(data, n_rows, wanted, rng)
        if leaves.n_points > 1:
            trees = grow_trees(leaves, members)
            level = wanted or choose_n_clusters(leaves, trees, count, self.max_clusters)
            kept = judge(leaves, trees, level, count).kept
            trees = [trees[i] for i in kept]
            if wanted and (plain := plain_clusters(leaves, trees, wanted)) is not None:
                trees = [tree.restricted(plain) for tree in trees]
            labels, tree = self._fuse(trees, min(level, leaves.n_points))
        else:
            kept, (labels, tree) = np.arange(count), _all_apart(1)
        self._finish_fit(X, data, *final_labels(labels[leaves.point_of], wanted))
        self.members_, self.selected_members_ = np.array(members), kept
        self.linkage_ = _log_linkage(tree.expanded(leaves.point_of))
        self.cophenetic_correlation_ = _cophenetic_correlation(tree, leaves)
        return self

    def _check_options(self) -> None:
        check_number("beta", self.beta, 0, 1, open_low=True)
        check_choice("linkage", self.linkage, LINKAGE_RULES)
        if self.max_clusters is not None:
            check_count("max_clusters", self.max_clusters, 2)
        check_count("max_exact", self.max_exact, 2)
        if self.merge_threshold is not None:
            check_number("merge_threshold", self.merge_threshold, 0, 1)
            if self.n_clusters is not None:
                raise ValueError("merge_threshold chooses K, so it needs n_clusters=None.")

    def _fuse(self, trees: list[Tree], n_clusters: int) -> tuple[np.ndarray, Tree]:
        """Each point's label, and the tree over the points."""
        threshold = self.merge_threshold
        if threshold is None and n_clusters == trees[0].n_leaves:
            return _all_apart(n_clusters)
        blocks = undisputed_blocks(trees, n_clusters if threshold is None else 1)
        meta = MetaClusters(trees, blocks, float(self.beta), self.linkage)
        assignment = meta.assign(n_clusters) if threshold is None else meta.assign_at(threshold)
        return assignment.labels, meta.point_tree(assignment)


def _all_apart(n_points: int) -> tuple[np.ndarray, Tree]:
    points = np.arange(n_points)
    return points, Tree(points[:-1], points[1:], np.zeros(n_points - 1))


def _log_linkage(tree: Tree) -> np.ndarray:
    """Similarities fall as 1 / size, so 1 − similarity would crowd the whole top of the tree."""
    linkage = tree.to_scipy()
    levels = tree.similarity.astype(np.float64)
    floor = levels[levels > 0].min(initial=1) / 2
    linkage[:, 2] = np.abs(np.log(np.clip(levels, floor, 1)))
    return linkage


def _cophenetic_correlation(tree: Tree, leaves: Leaves) -> float:
    if leaves.n_points < 3:
        return float("nan")
    heights = cophenet(_log_linkage(tree))
    distances = squareform(leaves.host_distances, checks=False).astype(np.float64)
    if not (np.ptp(heights) and np.ptp(distances)):
        return float("nan")
    heights -= heights.mean()
    distances -= distances.mean()
    return float(heights @ distances / np.sqrt((heights @ heights) * (distances @ distances)))
