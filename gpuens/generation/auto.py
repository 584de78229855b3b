"""The default recipe: five families propose partitions, and the data says how far to trust each."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from gpuens import backend
from gpuens.backend.blas import serial_blas
from gpuens.generation import density, gmm, leiden, spectral
from gpuens.generation.data import Data
from gpuens.generation.members import Fitted
from gpuens.generation.plan import Plan
from gpuens.generation.recipe import smoothed_kmeans, tuning
from gpuens.generation.recipe.evidence import scores_of
from gpuens.generation.recipe.families import (
    Proposal,
    draw_ks,
    label_landmarks,
    label_nodes,
    run_variants,
)
from gpuens.generation.recipe.landscape import KERNELS, Landscape
from gpuens.generation.recipe.number import find_number
from gpuens.generation.recipe.other_scales import members_at_other_scales
from gpuens.generation.recipe.sheets import sheet_share
from gpuens.generation.recipe.summary import Summary
from gpuens.generation.registry import register
from gpuens.solvers.separation import separated_clusters

# With fewer proposals among the members than this, no place goes to a family that is not trusted.
_FEWEST_FOR_EVERY_FAMILY = 20


class Trusted(NamedTuple):
    """Partitions of the landmarks, the best first, with the variant behind each and its trust."""

    proposals: list[Proposal]
    labels: np.ndarray
    trust: np.ndarray
    is_certain: bool = False
    """Whether the most trusted one has clusters that lie plainly apart."""
    even_share: float = tuning.LEAST_EVEN_TRUST
    """How much of the weight goes to all members alike."""

    def ranked_by(self, scores: np.ndarray) -> "Trusted":
        order = np.argsort(-scores, kind="stable")
        proposals = [self.proposals[place] for place in order]
        return self._replace(
            proposals=proposals, labels=self.labels[order], trust=self.trust[order]
        )


@register
def auto(data: Data, plan: Plan, rng: np.random.Generator) -> Fitted:
    """The most trusted proposals and members at a few other scales, each with its weight."""
    summary = Summary.of(data, plan, rng)
    if len(summary.counts) == 1:
        return summary.extend(data, np.zeros((plan.n_members, 1), np.int32), leader=None)
    with serial_blas():
        landscape, k = _landscape_and_k(summary, plan.hint, rng)
        judged = min(max(2, k), len(summary.counts))
        if plan.dictates_members:
            trusted = _trust(summary, landscape, judged)
            return _refit_by_trust(trusted, data, summary, landscape, plan, k, rng)
        trusted = _trust(summary, landscape, judged) if k > 1 else _one_cluster(summary)
        bases, labels, weights = _members(trusted, landscape, plan.n_members)
    fitted = summary.extend(data, labels, None if trusted.is_certain else 0, landscape)
    return fitted._replace(bases=bases, weights=weights)


def _landscape_and_k(
    summary: Summary, hint: int | None, rng: np.random.Generator
) -> tuple[Landscape, int]:
    landscape = summary.landscape(hint, rng)
    if hint:
        return landscape, hint
    k = find_number(summary, landscape)
    return landscape if landscape.suits(max(2, k)) else summary.landscape(k, rng), k


def _one_cluster(summary: Summary) -> Trusted:
    labels = np.zeros((1, len(summary.counts)), np.int32)
    return Trusted([density.SINGLE_LINKAGE], labels, np.ones(1), is_certain=True)


def _trust(summary: Summary, landscape: Landscape, k: int) -> Trusted:
    return _prefer_separated(_propose_and_judge(summary, landscape, k), summary, k)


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
    # Among sheets most members follow the graph astray, so their dissent tells little.
    even_share = max(tuning.LEAST_EVEN_TRUST, (1 - sheets) * tuning.EVEN_TRUST)
    return judged._replace(even_share=even_share).ranked_by(scores)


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
    trusted: Trusted, landscape: Landscape, n_members: int
) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The best proposals, and then Leiden members with other numbers of clusters."""
    k = int(trusted.labels[0].max()) + 1
    others = members_at_other_scales(landscape, k, int(tuning.OTHER_SCALES_SHARE * n_members))
    # Each family keeps its best proposal. Places that are left over go to the leader again.
    families, count = [each.base for each in trusted.proposals], n_members - len(others)
    is_first = [families.index(family) == place for place, family in enumerate(families)]
    is_first = np.array(is_first) & (count >= _FEWEST_FOR_EVERY_FAMILY)
    best = np.sort(np.argsort(~is_first, kind="stable")[:count])
    kept = np.pad(best, (0, count - len(best)))
    labels = np.concatenate([trusted.labels[kept], others.take(landscape.node_of, axis=1)])
    # A coarse member ties a row to many clusters, which says nothing against its own.
    pairs = np.array([np.square(np.bincount(own), dtype=np.float64).sum() for own in labels])
    even = np.square(np.minimum(1, pairs[0] / pairs)) * trusted.even_share / n_members
    trust = np.pad(trusted.trust[best], (0, n_members - len(best)))
    bases = [families[place] for place in kept] + ["leiden"] * len(others)
    return bases, labels, (1 - even.sum()) * trust / trust.sum() + even


def _refit_by_trust(
    trusted: Trusted,
    data: Data,
    summary: Summary,
    landscape: Landscape,
    plan: Plan,
    k: int,
    rng: np.random.Generator,
) -> Fitted:
    """Members with the plan's own k, rows and columns. Each variant gets its share of them."""
    distinct, number_of = np.unique(plan.numbers, return_inverse=True)
    places = (np.arange(len(distinct)) + 0.5) / len(distinct)
    drawn = [trusted.proposals[i] for i in np.searchsorted(np.cumsum(trusted.trust), places)]
    family = partial(run_variants, [each.rerun or each.run for each in drawn])
    ks, weights = draw_ks(plan), None
    if plan.hint is None and plan.default_k_range is not None:
        # The weights tell a consensus which K was found.
        ks = k + np.arange(plan.n_members) % max(k + 1, tuning.EXTRA_CLUSTERS + 1)
        weights = (1 / ks) / (1 / ks).sum()
    labels = label_landmarks(family, summary, replace(plan, numbers=number_of), ks, rng, landscape)
    bases = [drawn[number].base for number in number_of]
    return summary.extend(data, labels, 0, landscape)._replace(bases=bases, weights=weights)
