"""How well each number of clusters suits the data, by the mean of several scouts' figures."""

import numpy as np

from gpuens.generation.leiden import fine_run
from gpuens.generation.recipe import tuning
from gpuens.generation.recipe.landscape import Landscape, shared
from gpuens.generation.recipe.scouts import Scout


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
    }
    if landscape.has_few_dimensions:
        excess = at(scout.excess_mass)
        # One more cluster adds about 1 to the excess mass if it has a valley of its own.
        return terms | {
            "excess mass": excess / ks,
            "next valley": at(scout.excess_mass, 1) - excess,
        }
    return terms | {
        "modularity": by_chance - cut,
        # About the bits that the clusters save in describing a walk (Rosvall and Bergstrom 2008).
        "compression": entropy * (1 - 2 * cut) + cut * np.log(cut) - cut,
        "log k": np.log(ks),
    }


def members_at_other_scales(landscape: Landscape, k: int, count: int) -> np.ndarray:
    """The nodes' labels at the best few numbers of clusters other than k, by different scouts.

    Each number lies well apart from the better ones, and at least one is above k.
    """
    scores, scouts, chosen = scale_scores(landscape), scouts_of(landscape), [k]
    for other in (np.argsort(-scores, kind="stable") + 2).tolist():
        needs_finer = len(chosen) == tuning.N_OTHER_SCALES and max(chosen) == k
        is_apart = all(max(other / each, each / other) >= tuning.SCALE_STEP for each in chosen)
        if is_apart and len(chosen) <= tuning.N_OTHER_SCALES and (other > k or not needs_finer):
            chosen.append(other)
    others, labels = chosen[1:] or [k], np.empty((count, landscape.n_nodes), np.int32)
    for member in range(count):
        turn, place = divmod(member, len(others))
        # The graphs take turns, and so do the two ways to merge.
        scout = scouts[tuning.SCOUT_TURNS[turn % len(scouts)]]
        labels[member] = scout.labels(min(others[place], scout.count))
    return labels
