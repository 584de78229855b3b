"""How well each number of clusters suits the data, by the mean of several scouts' figures."""

import numpy as np

from gpuens import backend
from gpuens.generation.leiden import fine_run
from gpuens.generation.recipe import tuning
from gpuens.generation.recipe.dips import dip_score
from gpuens.generation.recipe.landscape import Landscape, shared
from gpuens.generation.recipe.scouts import Scout
from gpuens.solvers.separation import MIN_CLUSTER_ROWS


@shared
def scouts_of(landscape: Landscape) -> list[Scout]:
    """For each of three graphs, one that merges small parts first, and one that merges evenly."""
    third = "density-aware" if landscape.has_few_dimensions else "fixed-width"
    return [
        Scout(landscape, fine_run(landscape, graph)[1], balance)
        for graph in ("self-tuned", "contrasting", third)
        for balance in (0.0, 1.0)
    ]


@shared
def measure_scales(landscape: Landscape) -> dict[str, np.ndarray]:
    """Terms with an entry for each k from 2, as far as most scouts reach."""
    scouts = scouts_of(landscape)
    highest = max(2, int(np.median([scout.count for scout in scouts])))
    terms = [_terms(landscape, scout, highest) for scout in scouts]
    return {name: np.mean([each[name] for each in terms], axis=0) for name in terms[0]}


def scale_scores(landscape: Landscape) -> np.ndarray:
    """A score for each k from 2. Only the differences between them matter."""
    few, many = tuning.SCALE_WEIGHTS_IN_FEW_DIMENSIONS, tuning.SCALE_WEIGHTS_IN_MANY_DIMENSIONS
    weights, terms = few if landscape.has_few_dimensions else many, measure_scales(landscape)
    return np.sum([weight * terms[name] for name, weight in weights.items()], axis=0)


def clean_cuts(landscape: Landscape) -> np.ndarray:
    """For each k from 2, whether the scouts cut next to no edge."""
    return measure_scales(landscape)["cut"] * landscape.n_nodes < tuning.NO_CUT


def _terms(landscape: Landscape, scout: Scout, highest: int) -> dict[str, np.ndarray]:
    ks = np.arange(2, highest + 1)

    def at(values: np.ndarray, step: int = 0) -> np.ndarray:
        return values[np.minimum(ks + step, scout.count) - 1]

    cut, by_chance, entropy = at(scout.cut).clip(1e-9), at(scout.cut_by_chance), at(scout.entropy)
    floor = tuning.WEAKEST_LINK * ks**scout.balance
    terms = {
        # The range of resolutions over which there are k communities.
        "plateau": np.log((at(scout.link, 1) + floor) / (at(scout.link) + floor)),
        "gaussian fit": at(scout.gaussian_fit),
        "cut": cut / by_chance,
        "log k": np.log(ks),
    }
    if landscape.has_few_dimensions:
        excess = at(scout.excess_mass)
        # One more cluster adds about 1 to the excess mass if it has a valley of its own. Past the
        # fine parts nothing is known, and the last step stands in.
        gains = np.diff(scout.excess_mass, prepend=0)
        return terms | {"excess mass": excess / ks, "next valley": at(gains, 1)}
    return terms | {
        "modularity": by_chance - cut,
        # About the bits that the clusters save in describing a walk (Rosvall and Bergstrom 2008).
        "compression": entropy * (1 - 2 * cut) + cut * np.log(cut) - cut,
    }


@shared
def gap_jumps(landscape: Landscape) -> np.ndarray:
    """For each k from 2: the log of single linkage's narrowest squared gap over the next one.

    Only gaps between groups of some size count, so the last jump is to nothing.
    """
    squares = landscape.tree_squares()[landscape.tree(1).runts >= MIN_CLUSTER_ROWS]
    return -np.diff(np.log(np.r_[np.sort(squares)[::-1], 0] + 1e-30))


def deepest_dip(landscape: Landscape, coarse: int, fine: int) -> float:
    """Among some of the splits by which two scouts go from ``coarse`` to ``fine`` clusters."""
    ks = np.r_[coarse + np.arange(1, 4), np.linspace(coarse + 1, fine, 5)[2:].round(), fine - 1]
    ks = np.unique(ks.astype(np.int64).clip(coarse + 1))
    # Near-copies are not separate draws from the cloud.
    masses, deepest = np.minimum(backend.to_host(landscape.masses), 2), 0.0
    for scout in scouts_of(landscape)[:2]:
        for k in ks[ks <= scout.count].tolist():
            dip = dip_score(landscape.principal(), masses, *scout.split(k), tuning.DIP_BANDWIDTHS)
            if (deepest := max(deepest, dip)) >= tuning.CLEAR_DIP:
                return deepest
    return deepest
