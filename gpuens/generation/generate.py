"""From data to an ensemble: the one pipeline under `generate`, the estimator and `choose_k`."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from gpuens import backend
from gpuens.backend.memory import require_memory
from gpuens.ensemble import Ensemble
from gpuens.ensemble.chunked_table import ChunkedTable
from gpuens.ensemble.table import LabelTable
from gpuens.ensemble.whole_table import WholeTable
from gpuens.generation.data import Data
from gpuens.generation.members import Fitted, Members
from gpuens.generation.plan import Plan, draw_plan
from gpuens.generation.registry import base_for, check_base, name_of
from gpuens.inputs.arguments import check_count, check_random_state


def generate(
    X: Any,
    n_members: int = 50,
    *,
    base: Any = "auto",
    n_clusters: int | None = None,
    k_range: tuple[int, int] | None = None,
    sample_fraction: float = 1.0,
    feature_fraction: float = 1.0,
    max_fit_samples: int | Literal["auto"] | None = "auto",
    n_jobs: int | None = None,
    random_state: Any = None,
) -> Ensemble:
    """Cluster X many times, each time differently.

    Parameters
    ----------
    X : array-like, sparse matrix or Dask array of shape (n_samples, n_features)
        With a Dask array, or an array beyond the machine's capacity, the members are fitted on a
        sample, and label the other rows in chunks whenever the ensemble is read.
    n_members : int
    base : str, clusterer, or a list of these
        ``"leiden"``, ``"density"``, ``"gmm"``, ``"kmeans"``, ``"spectral"``, ``"agglomerative"``,
        or ``"auto"``: our best recipe, which weighs members of several families and which a release
        may change. A scikit-learn or cuML clusterer is cloned for each member, with a new seed and,
        if it takes one, a new k. The bases in a list take turns.
    n_clusters : int, optional
        The number of clusters wanted in the end, as a hint for the default ``k_range``.
    k_range : (int, int), optional
        Each member's k is drawn uniformly from this range, both ends included. docs/members.md
        gives the defaults.
    sample_fraction : float
        The share of rows that each member sees. The others are -1 in that member.
    feature_fraction : float
        The share of columns that each member sees.
    max_fit_samples : int, "auto" or None
        For speed, members are fitted on this many rows and then label the rest. ``"auto"`` suits
        each base; None fits on every row. Under the default recipe and its families, the other
        rows still add their weight to the nearest fitted one, and can form a cluster.
    n_jobs : int, optional
        How many scikit-learn or agglomerative members joblib fits at once.
    random_state : int, NumPy generator or None

    Returns
    -------
    Ensemble
        A row for each sample, and a column for each member.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> generate(load_iris().data, 20, base="kmeans", k_range=(3, 3), random_state=0)
    Ensemble(150 samples, 20 members, 3 to 3 clusters each)
    """
    return fit_ensemble(
        X,
        check_random_state(random_state),
        n_members=n_members,
        base=base,
        n_clusters=n_clusters,
        k_range=k_range,
        sample_fraction=sample_fraction,
        feature_fraction=feature_fraction,
        max_fit_samples=max_fit_samples,
        n_jobs=n_jobs,
    ).ensemble


class FittedEnsemble(NamedTuple):
    ensemble: Ensemble
    members: Members
    data: Data
    """The rows that a consensus is solved on: all of them, or the sample of chunked ones."""
    unmasked: LabelTable
    """Their labels as new rows would get them, with none blanked by ``sample_fraction``."""
    bases: list[str]
    """What made each member."""


def fit_ensemble(
    X: Any,
    rng: np.random.Generator,
    *,
    n_members: int,
    base: Any,
    max_fit_samples: Any,
    **options: Any,
) -> FittedEnsemble:
    """`generate`, keeping what it fitted. The other options are those of `draw_plan`."""
    check_base(base)
    data = Data.of(X, check_count("n_members", n_members), may_sample=max_fit_samples is not None)
    plan = draw_plan(data.shape, rng, n_members, max_fit_samples=max_fit_samples, **options)
    if (population := data.population) is None:
        return fit_members(data, base, plan, rng)
    rows, plan = plan.on_a_sample()
    fitted = fit_members(data.sample(rows), base, plan, rng)
    read = partial(_label_piece, fitted.members, plan.mask_beyond(rows))
    sample = fitted.ensemble.table
    table = ChunkedTable(population, read, sample.n_labels, sample.sample, sample.member_weights)
    return fitted._replace(ensemble=Ensemble(table))


def fit_members(data: Data, base: Any, plan: Plan, rng: np.random.Generator) -> FittedEnsemble:
    """Fit each base's members, blank the rows that they left out, and drop empty clusters."""
    n, m = plan.n_samples, plan.n_members
    advice = "Free some memory, or use fewer members or fewer samples."
    require_memory(8 * n * m, f"A table of {m:,} members' labels for {n:,} samples", advice)
    bases = check_base(base)[:m]
    fitted = [
        Fitted(*base_for(each)(data, plan.take(np.arange(first, m, len(bases))), rng))
        for first, each in enumerate(bases)
    ]
    members = Members(data.space, [each.group for each in fitted])
    names, weights = _describe(bases, fitted)
    unmasked = replace(members.table([each.labels for each in fitted]), member_weights=weights)
    mask = plan.sample_mask()
    unexplained = [each.unexplained for each in fitted if each.unexplained is not None]
    if data.population is not None and unexplained:
        data, unmasked, mask = _with_rows(
            np.concatenate(unexplained), members, data, unmasked, mask
        )
    table = _blanked(unmasked, mask)
    if not table.n_clusters or not (filled := table.cluster_sizes > 0).any():
        raise ValueError("Every member called every row noise. Loosen the base's parameters.")
    kept = table.keep_clusters(filled)
    return FittedEnsemble(
        Ensemble(WholeTable(kept.labels, kept.n_labels, weights)),
        replace(members, kept_clusters=backend.to_host(filled)),
        data,
        kept if table is unmasked else unmasked.keep_clusters(filled),
        names,
    )


def _describe(bases: list[Any], fitted: list[Fitted]) -> tuple[list[str], np.ndarray | None]:
    """Each member's base, and its weight if any differ. A base weighs as much as it has members."""
    m = sum(len(each.labels) for each in fitted)
    names, weights = [""] * m, np.ones(m)
    for first, (base, each) in enumerate(zip(bases, fitted, strict=True)):
        own, count = slice(first, None, len(bases)), len(each.labels)
        names[own] = each.bases or [name_of(base)] * count
        if each.weights is not None:
            weights[own] = each.weights * count
    return names, weights if any(each.weights is not None for each in fitted) else None


def _with_rows(
    features: np.ndarray, members: Members, data: Data, table: LabelTable, mask: np.ndarray | None
) -> tuple[Data, LabelTable, np.ndarray | None]:
    """A sample of chunked data with some more rows at its end, which every member sees."""
    ops = backend.active()
    added = ops.to_device(features)
    labels = members.table([group.label(added) for group in members.groups]).labels
    return (
        replace(data, rows=ops.xp.concatenate([data.rows, added])),
        replace(table, labels=ops.xp.concatenate([table.labels, labels], axis=1)),
        None if mask is None else np.pad(mask, ((0, 0), (0, len(added))), constant_values=True),
    )


def _blanked(table: LabelTable, mask: np.ndarray | None) -> LabelTable:
    """The table with -1 outside the mask."""
    if mask is None:
        return table
    # Unlike a choice between two values, a bitwise or leaves the processor no branch to guess.
    all_ones_outside = backend.active().to_device(mask).view(np.int8) - 1
    return replace(table, labels=table.labels | all_ones_outside)


def _label_piece(
    members: Members, mask_of: Callable[[int, int], np.ndarray] | None, piece: Any, first_row: int
) -> LabelTable:
    table = members.label(piece, first_row)
    return _blanked(table, None if mask_of is None else mask_of(first_row, table.n_rows))
