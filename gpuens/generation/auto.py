"""The default recipe: five families propose partitions, and the data says how far to trust each."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from gpuens import backend
from gpuens.backend.blas import serial_blas
from gpuens.consensus.count import count_clusters
from gpuens.generation import density, gmm, leiden, spectral
from gpuens.generation.data import Data
from gpuens.generation.members import Fitted
from gpuens.generation.plan import Plan
from gpuens.generation.recipe import smoothed_kmeans, tuning
from gpuens.generation.recipe.evidence import scores_of
from gpuens.generation.recipe.families import (
    Family,
    Proposal,
    draw_ks,
    label_landmarks,
    label_nodes,
    run_variants,
)
from gpuens.generation.recipe.landscape import KERNELS, Landscape
from gpuens.generation.recipe.sheets import sheet_share
from gpuens.generation.recipe.summary import Summary
from gpuens.generation.registry import register
from gpuens.solvers.separation import separated_clusters


class Trusted(NamedTuple):
    """Partitions of the landmarks, the best first, with the variant behind each and its trust."""

    proposals: list[Proposal]
    labels: np.ndarray
    trust: np.ndarray
    is_certain: bool = False
    """Whether the most trusted one has clusters that lie plainly apart."""

    def ranked_by(self, scores: np.ndarray) -> "Trusted":
        order = np.argsort(-scores, kind="stable")
        proposals = [self.proposals[place] for place in order]
        return Trusted(proposals, self.labels[order], self.trust[order], self.is_certain)


@register
def auto(data: Data, plan: Plan, rng: np.random.Generator) -> Fitted:
    """The most trusted proposals and a few finer members, each with its weight."""
    summary = Summary.of(data, plan, rng)
    if len(summary.counts) == 1:
        return summary.extend(data, np.zeros((plan.n_members, 1), np.int32), leader=None)
    with serial_blas():
        landscape = landscape_for(summary, plan.hint, rng)
        k = min(max(2, plan.hint or _guess_k(landscape)), len(summary.counts))
        trusted = _prefer_separated(_propose_and_judge(summary, landscape, k), summary, k)
        if plan.dictates_members:
            bases, labels = _refit_by_trust(trusted, summary, landscape, plan, rng)
            return summary.extend(data, labels, leader=0)._replace(bases=bases)
        bases, labels, weights = _members(trusted, landscape, k, plan.n_members)
    fitted = summary.extend(data, labels, leader=None if trusted.is_certain else 0)
    return fitted._replace(bases=bases, weights=weights)


def landscape_for(summary: Summary, hint: int | None, rng: np.random.Generator) -> Landscape:
    lowest = max(2, hint or 0)
    highest = lowest if hint else tuning.HIGHEST_K_WITHOUT_HINT
    return Landscape(summary.means, summary.counts, summary.rows_per_landmark, lowest, highest, rng)


def _guess_k(landscape: Landscape) -> int:
    """The number of clusters that members of many sizes agree on."""
    highest = min(landscape.highest_k, max(2, int(np.sqrt(landscape.counts.sum()))))
    ks = np.linspace(2, highest, tuning.N_SCOUTS).round().astype(np.int64)
    families: list[Family] = [leiden.leiden_members, density.density_members]
    if landscape.n_nodes <= tuning.MOST_SPECTRAL_NODES:
        families.append(spectral.spectral_members)
    turns = np.arange(len(ks))
    labels = np.concatenate([label_nodes(family, landscape, turns, ks) for family in families])
    return count_clusters(landscape.distinct_rows(labels)[0], landscape.rng())


def propose(landscape: Landscape, k: int) -> tuple[list[Proposal], np.ndarray]:
    """The variants that suit a job of this size, and their labels for the nodes."""
    n, few_dimensions = landscape.n_nodes, landscape.has_few_dimensions
    embeddings = [spectral.CLEAN_CUT, spectral.EVEN_CUT]
    if n > tuning.MOST_NODES_FOR_EFFORT:
        embeddings = [spectral.CLEAN_CUT] if few_dimensions else []
    if k > tuning.MOST_SPECTRAL_CLUSTERS:
        embeddings = []
    mixtures, refined = gmm.proposals(landscape, k)
    # In this order a thread seldom waits for work that another has begun.
    proposals = [
        *leiden.SINGLE_RUNS[:1],
        *density.PROPOSALS,
        *leiden.SINGLE_RUNS[1 : len(KERNELS)],
        *embeddings,
        *smoothed_kmeans.PROPOSALS,
        *leiden.SINGLE_RUNS[len(KERNELS) :],
        *mixtures,
        *([*leiden.FUSED_RUNS, *refined] if k <= tuning.MOST_FUSED_CLUSTERS else []),
    ]
    family, numbers = (
        partial(run_variants, [each.run for each in proposals]),
        np.arange(len(proposals)),
    )
    return proposals, label_nodes(family, landscape, numbers, np.full(len(numbers), k))


def _propose_and_judge(summary: Summary, landscape: Landscape, k: int) -> Trusted:
    proposals, labels = propose(landscape, k)
    sheets, scores = sheet_share(summary.framed, landscape), np.zeros(len(labels))
    if labels.any():
        scores = scores_of(landscape, labels, proposals, sheets)
    # A mixture can lose a component. The rest of its labels still help the vote.
    scores[labels.max(axis=1) < labels.max()] = -np.inf
    # Variants that found one partition share its trust, or the largest family would always win.
    _, partition_of, n_finders = np.unique(scores.round(4), return_inverse=True, return_counts=True)
    trust = softmax(scores / tuning.TEMPERATURE) / n_finders[partition_of]
    judged = Trusted(proposals, labels.take(landscape.node_of, axis=1), trust / trust.sum())
    return judged.ranked_by(scores)


def _prefer_separated(trusted: Trusted, summary: Summary, k: int) -> Trusted:
    """Clusters that lie plainly apart need no judging. All that found them share the trust."""
    found = separated_clusters(summary.framed, k, summary.counts)
    if found is None:
        return trusted
    # It is the cut that single linkage makes, so it takes the place of that proposal.
    found, labels = backend.to_host(found), trusted.labels.copy()
    labels[trusted.proposals.index(density.SINGLE_LINKAGE)] = found
    firsts = np.unique(found, return_index=True)[1]
    agrees = (labels == labels[:, firsts[found]]).all(axis=1) & (labels.max(axis=1) == k - 1)
    return Trusted(trusted.proposals, labels, agrees / agrees.sum(), is_certain=True).ranked_by(
        agrees * 1
    )


def _members(
    trusted: Trusted, landscape: Landscape, k: int, n_members: int
) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The best proposals, and then Leiden members with more than k clusters."""
    n_proposals = n_members - int(tuning.FINER_SHARE * n_members)
    kept = np.arange(min(n_proposals, len(trusted.trust)))
    turns = np.arange(n_members - len(kept))
    ks = np.linspace(k + 1, max(2 * k, k + tuning.EXTRA_CLUSTERS), len(turns)).astype(np.int64)
    finer = label_nodes(partial(leiden.finer_members, k), landscape, turns, ks)
    labels = np.concatenate([trusted.labels[kept], finer.take(landscape.node_of, axis=1)])
    trust = np.pad(trusted.trust[kept] / trusted.trust[kept].sum(), (0, len(turns)))
    weights = (1 - tuning.EVEN_TRUST) * trust + tuning.EVEN_TRUST / n_members
    return [trusted.proposals[i].base for i in kept] + ["leiden"] * len(turns), labels, weights


def _refit_by_trust(
    trusted: Trusted, summary: Summary, landscape: Landscape, plan: Plan, rng: np.random.Generator
) -> tuple[list[str], np.ndarray]:
    """Members with the plan's own k, rows and columns. Each variant gets its share of them."""
    distinct, number_of = np.unique(plan.numbers, return_inverse=True)
    places = (np.arange(len(distinct)) + 0.5) / len(distinct)
    drawn = [trusted.proposals[i] for i in np.searchsorted(np.cumsum(trusted.trust), places)]
    family = partial(run_variants, [each.rerun or each.run for each in drawn])
    labels = label_landmarks(
        family, summary, replace(plan, numbers=number_of), draw_ks(plan), rng, landscape
    )
    return [drawn[number].base for number in number_of], labels
