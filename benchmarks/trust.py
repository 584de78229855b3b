"""Fit the weights by which the default recipe trusts its proposals, and see how they carry over."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from benchmarks.common import ari, load_set, n_classes, print_table, read_tsv, run_sections
from benchmarks.generated import KINDS, easy_problem
from gpuens.backend.blas import serial_blas
from gpuens.generation import auto
from gpuens.generation.recipe import evidence, tuning
from gpuens.generation.recipe.landscape import Landscape
from gpuens.generation.recipe.profiles import Profiles
from gpuens.generation.recipe.scales import measure_scales, scouts_of
from gpuens.generation.recipe.summary import Summary
from gpuens.solvers.space import Space

# The kinds with few sets are filled out with parts of them.
_PARTS_PER_SET = {"real": 2, "cells": 6, "expression": 6, "embeddings": 6}
_N_GENERATED = 20
_N_FOLDS = 5
_RIDGE = 4e-4
_N_SCALES_SCORED, _ROWS_SCORED = 25, 3_000


class Case(NamedTuple):
    kind: str
    source: str
    """Parts of one set share this, and so a fold."""
    has_few_dimensions: bool
    terms: dict[str, np.ndarray]
    scores: np.ndarray
    """The ARI of each proposal, or of each number of clusters."""


def _part(X: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Some of the classes, each thinned by a share of its own."""
    classes = np.unique(y[y >= 0])
    count = rng.integers(max(2, len(classes) // 4), len(classes), endpoint=True)
    shares = np.zeros(y.max() + 2)
    least, power = (0.15, rng.integers(1, 3)) if len(y) > 1000 else (0.7, 1)
    shares[rng.choice(classes, count, replace=False)] = rng.uniform(least, 1, count) ** power
    rows = np.flatnonzero(rng.random(len(y)) < shares[y])[: rng.integers(2000, 6000)]
    return X[rows], y[rows]


def _problems(options: Any) -> Iterator[tuple[str, str, np.ndarray, np.ndarray]]:
    rng = np.random.default_rng(0)
    for name, row in read_tsv(options.data, "sets", "index.tsv").items():
        if options.quick and int(row["n"]) >= 250:
            continue
        X, y = load_set(options.data, name)
        yield row["group"], name, X, y
        if n_classes(y) > 2 and not options.quick:
            for _ in range(_PARTS_PER_SET.get(row["group"], 0)):
                yield row["group"], name, *_part(X, y, rng)
    # Records are judged by the variance that they explain, whatever these weights are.
    for kind in (kind for kind in KINDS if kind != "records"):
        for seed in range(1 if options.quick else _N_GENERATED):
            yield (
                "generated",
                f"{kind} {seed}",
                *easy_problem(kind, seed, 600 if options.quick else 4000),
            )


def _landscape(X: np.ndarray, k: int | None) -> tuple[Landscape, np.ndarray]:
    """With each row's node."""
    rng, (space, features) = np.random.default_rng(0), Space.fit(X)
    summary = Summary.of_rows(space, features, k, rng)
    landscape = summary.landscape(k, rng)
    return landscape, landscape.node_of[summary.landmark_of]


@serial_blas()
def _proposals(kind: str, source: str, X: np.ndarray, y: np.ndarray) -> Case:
    landscape, node_of = _landscape(X, k := n_classes(y))
    proposals, labels = auto.propose(landscape, k)
    terms = evidence.measure(landscape, Profiles(landscape, labels), proposals)
    scores = [ari(y, own[node_of]) for own in labels]
    return Case(kind, source, landscape.has_few_dimensions, terms, np.array(scores))


@serial_blas()
def _scales(kind: str, source: str, X: np.ndarray, y: np.ndarray) -> Case:
    """A number of clusters scores as its two best scouts do, since the recipe does no worse."""
    landscape, node_of = _landscape(X, None)
    few, terms = landscape.has_few_dimensions, measure_scales(landscape)
    names = (
        tuning.SCALE_WEIGHTS_IN_FEW_DIMENSIONS if few else tuning.SCALE_WEIGHTS_IN_MANY_DIMENSIONS
    )
    ks = 2 + np.arange(len(terms["cut"]))
    tried = np.unique(np.r_[np.geomspace(2, ks[-1], _N_SCALES_SCORED).round(), n_classes(y)])
    scores = [
        [
            ari(y[:_ROWS_SCORED], scout.labels(min(int(k), scout.count))[node_of[:_ROWS_SCORED]])
            for k in tried
        ]
        for scout in scouts_of(landscape)
    ]
    best = np.interp(ks, tried, np.sort(scores, axis=0)[-2:].mean(axis=0))
    return Case(kind, source, few, {name: terms[name] for name in names}, best)


def _terms(case: Case) -> np.ndarray:
    terms = np.column_stack(list(case.terms.values())).astype(np.float64)
    return terms - terms.mean(axis=0)


def fit_weights(cases: list[Case], importance: dict[str, float]) -> np.ndarray:
    """The weights that give the highest mean ARI if a proposal is drawn by its score."""
    terms = [_terms(case) for case in cases]
    spreads = np.concatenate(terms).std(axis=0) + 1e-9
    shares = np.array([importance[case.kind] for case in cases])

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        value, slope = _RIDGE * weights @ weights / 2, _RIDGE * weights
        for case, own, share in zip(cases, terms, shares / shares.sum(), strict=True):
            chances = softmax(own @ (weights / spreads))
            expected = chances @ case.scores
            value -= share * expected
            slope -= share * (chances * (case.scores - expected)) @ own / spreads
        return value, slope

    return minimize(loss, np.zeros(len(spreads)), jac=True, method="L-BFGS-B").x / spreads


def report(cases: list[Case]) -> None:
    kinds = [case.kind for case in cases]
    importance = {kind: (2 if kind == "generated" else 1) / kinds.count(kind) for kind in kinds}
    folds = np.unique([case.source for case in cases], return_inverse=True)[1] % _N_FOLDS
    fitted, held_out = np.full((2, len(cases)), np.nan)
    for few in True, False:
        own = np.flatnonzero([case.has_few_dimensions == few for case in cases])
        for fold in [None, *set(folds[own])] if len(own) else []:
            if not (training := [cases[i] for i in own if folds[i] != fold]):
                continue
            weights = fit_weights(training, importance)
            for i in own if fold is None else own[folds[own] == fold]:
                best = cases[i].scores[(_terms(cases[i]) @ weights).argmax()]
                (fitted if fold is None else held_out)[i] = best
            if fold is None:
                print(dict(zip(training[0].terms, weights.round(1).tolist(), strict=True)), "\n")
    hindsight = [case.scores.max() for case in cases]
    by_kind = {kind: np.equal(kinds, kind) for kind in importance}
    print_table(
        ["kind", "problems", "fitted on all", "fitted on the other folds", "with hindsight"],
        (
            [kind, own.sum(), *np.array([fitted, held_out, hindsight])[:, own].mean(axis=1)]
            for kind, own in by_kind.items()
        ),
    )


def weights(options: Any) -> None:
    """The weights in few and in many dimensions, and the mean ARI of the most trusted proposal"""
    report([_proposals(*problem) for problem in _problems(options)])


def scales(options: Any) -> None:
    """The same for the number of clusters, as the mean ARI of the two best scouts at that number"""
    report([_scales(*problem) for problem in _problems(options)])


if __name__ == "__main__":
    run_sections(__doc__, [weights, scales])
