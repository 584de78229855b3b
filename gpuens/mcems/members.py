"""The pool of dendrograms: linkage rules on several views of the distances."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.interface import LINKAGE_RULES, offsets_of
from gpuens.mcems.dendrogram import Dendrogram
from gpuens.mcems.sample import Sample
from gpuens.solvers.linkage import agglomerate
from gpuens.validation import check_choice

DEFAULT_MEMBERS = (
    "single", "average", "centroid", "complete", "ward",
    "ward:root", "average:local", "ward:local", "ward:path",
)  # fmt: skip
RULES = (*LINKAGE_RULES, "centroid", "ward")
_SCALE_NEIGHBOUR = 7
# Path distances are mostly ties, which a trace of the plain distance breaks.
_TIE_BREAK = 1e-3


def _local(sample: Sample) -> Array:
    """Distances over the two points' distances to a near neighbour (Zelnik-Manor and Perona)."""
    marker = sample.neighbours[:, :_SCALE_NEIGHBOUR][:, -1]
    scales = sample.host_distances[np.arange(sample.n_points), marker] ** -0.5
    scales = backend.active().to_device(scales, np.float32)
    return sample.distances * (scales[:, None] * scales)


def _path(sample: Sample) -> Array:
    """The longest step on the best path between two points, which is single linkage's height."""
    ops = backend.active()
    tree = agglomerate(-sample.distances, ops.to_device(sample.counts), "single")
    linkage = tree.to_scipy()
    linkage[:, 2] = -tree.similarity
    steps = squareform(hierarchy.cophenet(linkage).astype(np.float32))
    return ops.to_device(steps) + _TIE_BREAK * sample.distances


VIEWS: dict[str, Callable[[Sample], Array]] = {
    "euclidean": lambda sample: sample.distances,
    "root": lambda sample: backend.active().xp.sqrt(sample.distances),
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


def grow_trees(sample: Sample, members: list[str]) -> list[Dendrogram]:
    """A tree over the sample's points for each member. Copies of a row all count."""
    parts = [_parts(name) for name in members]
    trees = {}
    for view in dict.fromkeys(view for _, view in parts):
        distances = VIEWS[view](sample)
        rules = dict.fromkeys(rule for rule, its_view in parts if its_view == view)
        for rule in rules:
            link = _link_on_back_end if rule in LINKAGE_RULES else _link_on_host
            trees[rule, view] = link(distances, sample.counts, rule)
    return [trees[part] for part in parts]


def _link_on_back_end(distances: Array, counts: np.ndarray, rule: str) -> Dendrogram:
    tree = agglomerate(-distances, backend.active().to_device(counts), rule)
    return Dendrogram.from_scipy(tree.to_scipy())


def _link_on_host(distances: Array, counts: np.ndarray, rule: str) -> Dendrogram:
    """SciPy takes no weights, so it is given every copy of each point."""
    distances = backend.active().to_host(distances)
    if counts.max() > 1:
        copies = np.repeat(np.arange(len(counts)), counts)
        distances = distances[np.ix_(copies, copies)]
    tree = Dendrogram.from_scipy(hierarchy.linkage(squareform(distances, checks=False), rule))
    return tree.restricted(offsets_of(counts)[:-1])[0]
