"""The pool of dendrograms: linkage rules on several views of the distances."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.indexing import offsets_of
from gpuens.backend.interface import MERGE_RULES
from gpuens.inputs.arguments import check_choice
from gpuens.mcems import tuning
from gpuens.mcems.leaves import Leaves
from gpuens.solvers.distances import link_by_distance
from gpuens.solvers.linkage import Tree

DEFAULT_MEMBERS = (
    "single", "average", "centroid", "complete", "ward",
    "ward:root", "average:local", "ward:local", "ward:path",
)  # fmt: skip
RULES = ("centroid", *MERGE_RULES)
# Near-copies have a local scale of next to nothing, and Ward's squares must still fit float32.
_LEAST_SCALE = 1e-14
# Path distances are mostly ties, which a trace of the plain distance breaks.
_TIE_BREAK = 1e-3


def _local(leaves: Leaves) -> Array:
    """Distances over the two points' distances to a near neighbour (Zelnik-Manor and Perona)."""
    marker = leaves.neighbours[:, : tuning.SCALE_NEIGHBOUR][:, -1]
    scales = np.maximum(leaves.host_distances[np.arange(leaves.n_points), marker], _LEAST_SCALE)
    scales = backend.active().to_device(scales**-0.5, np.float32)
    return leaves.distances * (scales[:, None] * scales)


def _path(leaves: Leaves) -> Array:
    """The longest step on the best path between two points, which is single linkage's height."""
    ops = backend.active()
    tree = link_by_distance(leaves.distances, leaves.counts, "single")
    linkage = tree.to_scipy()
    linkage[:, 2] = -tree.similarity
    steps = squareform(hierarchy.cophenet(linkage).astype(np.float32))
    return ops.to_device(steps) + _TIE_BREAK * leaves.distances


VIEWS: dict[str, Callable[[Leaves], Array]] = {
    "euclidean": lambda leaves: leaves.distances,
    "root": lambda leaves: backend.active().xp.sqrt(leaves.distances),
    "local": _local,
    "path": _path,
}


def check_members(members: Any) -> list[str]:
    if members is None:
        return list(DEFAULT_MEMBERS)
    if isinstance(members, str) or not isinstance(members, Sequence | np.ndarray):
        raise TypeError(f"members must be a list of names such as 'ward:local', not {members!r}.")
    if not len(members):
        raise ValueError("members must name at least one linkage.")
    for name in members:
        rule, view = _parts(name)
        check_choice("A member's linkage", rule, RULES)
        check_choice("A member's distance, after the colon,", view, VIEWS)
    return [str(name) for name in members]


def _parts(name: Any) -> tuple[str, str]:
    rule, _, view = str(name).partition(":")
    return rule, view or "euclidean"


def grow_trees(leaves: Leaves, members: list[str]) -> list[Tree]:
    """A tree over the sample's points for each member. Copies of a row all count."""
    parts = [_parts(name) for name in members]
    trees: dict[tuple[str, str], Tree] = {}
    for view in dict.fromkeys(view for _, view in parts):
        link = partial(_link, VIEWS[view](leaves), leaves.counts)
        rules = [rule for rule in RULES if (rule, view) in parts]
        grown = backend.active().side_by_side(link, rules, 4.0 * leaves.n_points**2)
        trees |= {(rule, view): tree for rule, tree in zip(rules, grown, strict=True)}
    return [trees[part] for part in parts]


def _link(distances: Array, counts: np.ndarray, rule: str) -> Tree:
    if rule == "centroid":
        return _link_centroids(distances, counts)
    return link_by_distance(distances, counts, rule)


def _link_centroids(distances: Array, counts: np.ndarray) -> Tree:
    """A centroid can be nearer than either side was, which the back ends' methods rule out.

    SciPy takes no weights, so it is given every copy of each point.
    """
    distances = backend.active().to_host(distances)
    if counts.max() > 1:
        copies = np.repeat(np.arange(len(counts)), counts)
        distances = distances[np.ix_(copies, copies)]
    tree = Tree.from_scipy(hierarchy.linkage(squareform(distances, checks=False), "centroid"))
    first_copies = np.full(tree.n_leaves, -1)
    first_copies[offsets_of(counts)[:-1]] = 0
    return tree.restricted(first_copies)
