"""Fitting members on a `Landscape`, each on the rows and columns that the plan gives it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.blas import serial_blas
from gpuens.generation.data import Data
from gpuens.generation.members import Fitted
from gpuens.generation.plan import Plan
from gpuens.generation.recipe import tuning
from gpuens.generation.recipe.axes import axes_for
from gpuens.generation.recipe.landscape import Landscape
from gpuens.generation.recipe.summary import Summary
from gpuens.progress import progress
from gpuens.solvers.neighbours import nearest_neighbours

# At this rate threads start at about two thousand nodes. On fewer they queue for the interpreter.
_WORK_PER_NODE = 400

Variant: TypeAlias = Callable[[Landscape, int, np.random.Generator], np.ndarray]
"""One way to cluster: host labels for the nodes, below k, where 1 < k < nodes."""

Family: TypeAlias = Callable[[Landscape, np.ndarray, np.ndarray], Sequence[np.ndarray]]
"""The labels of several members, from each one's number and its k."""


class Proposal(NamedTuple):
    """A variant that the default recipe tries."""

    base: str
    run: Variant
    rerun: Variant | None = None
    """What stands in for it in members of other k, if it is costly without its fellows."""
    is_unmerged_fusion: bool = False


def run_variants(
    variants: Sequence[Variant], landscape: Landscape, numbers: np.ndarray, ks: np.ndarray
) -> list[np.ndarray]:
    """A `Family` whose members take the variants in turn."""

    def run(member: tuple[int, int]) -> np.ndarray:
        number, k = member
        labels = variants[number % len(variants)](landscape, k, landscape.rng(number, k))
        advance(1)
        return labels

    members = list(zip(numbers.tolist(), ks.tolist(), strict=True))
    with progress("Members", len(members), "members") as advance:
        return backend.active().side_by_side(run, members, _WORK_PER_NODE * landscape.n_nodes)


def label_nodes(
    family: Family, landscape: Landscape, numbers: np.ndarray, ks: np.ndarray
) -> np.ndarray:
    """int32 labels without gaps, members by nodes."""
    n = landscape.n_nodes
    labels = (np.arange(n, dtype=np.int32) * (ks > 1)[:, None]).astype(np.int32)
    if len(open_ := np.flatnonzero((ks > 1) & (ks < n))):
        for member, own in zip(open_, family(landscape, numbers[open_], ks[open_]), strict=True):
            labels[member] = (np.cumsum(np.bincount(own) > 0, dtype=np.int32) - 1)[own]
    return labels


def fit_family(family: Family, data: Data, plan: Plan, rng: np.random.Generator) -> Fitted:
    """A family as a base of its own."""
    summary = Summary.of(data, plan, rng)
    labels = label_landmarks(family, summary, plan, draw_ks(plan), rng)
    return summary.extend(data, labels, leader=0)


def draw_ks(plan: Plan) -> np.ndarray:
    """By default from K to 2K, or to a few more than K."""
    lowest = max(2, plan.hint or 0)
    highest = max(2 * lowest, lowest + tuning.EXTRA_CLUSTERS)
    return plan.draw_ks(highest if plan.hint else tuning.HIGHEST_K_WITHOUT_HINT)


@serial_blas()
def label_landmarks(
    family: Family,
    summary: Summary,
    plan: Plan,
    ks: np.ndarray,
    rng: np.random.Generator,
    whole: Landscape | None = None,
) -> np.ndarray:
    """Members by landmarks. Members that see the same rows and columns share a landscape."""
    seen, features = plan.sample_mask(summary.rows), plan.feature_mask()
    is_masked = seen is not None or features is not None
    views = plan.seeds if is_masked else np.zeros(plan.n_members)
    labels = np.zeros((plan.n_members, len(summary.counts)), np.int32)
    if len(summary.counts) == 1:
        return labels
    for view in dict.fromkeys(views.tolist()):
        members = np.flatnonzero(views == view)
        own_ks, first = ks[members], members[0]
        points = (
            summary.means if features is None else _in_columns(summary, features[first], plan, rng)
        )
        # Unexplained rows have no place in the mask, and every member sees them.
        is_seen = np.ones(len(summary.counts), bool)
        if seen is not None and seen[first].sum() >= max(2, own_ks.max()):
            is_seen[: seen.shape[1]] = seen[first]
        own, others = np.flatnonzero(is_seen), np.flatnonzero(~is_seen)
        landscape = whole
        if is_masked or landscape is None:
            lowest, highest = int(own_ks.min()), int(own_ks.max())
            counts, unit = summary.counts[own], summary.rows_per_landmark
            landscape = Landscape(points[own], counts, unit, lowest, highest, rng)
        # Members of one number differ only in k, as under `choose_k`, and share a variant.
        found = label_nodes(family, landscape, plan.numbers[members], own_ks)
        found = found.take(landscape.node_of, axis=1)
        labels[members[:, None], own] = found
        if len(others):
            nearest = nearest_neighbours(points[own], 1, points[others])[0][:, 0]
            labels[members[:, None], others] = found[:, backend.to_host(nearest)]
    return labels


def _in_columns(summary: Summary, mask: np.ndarray, plan: Plan, rng: np.random.Generator) -> Array:
    points = summary.framed.take(backend.active().to_device(np.flatnonzero(mask)), axis=1)
    return points if (axes := axes_for(points, plan.hint, rng)) is None else points @ axes
