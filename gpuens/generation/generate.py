"""From data to an ensemble: the one pipeline under `generate`, the estimator and `choose_k`."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from gpuens import backend
from gpuens.backend.memory import require_memory
from gpuens.ensemble import Ensemble
from gpuens.ensemble.canonical import stand_ins
from gpuens.ensemble.chunked_table import ChunkedTable
from gpuens.ensemble.table import LabelTable, take_columns
from gpuens.ensemble.whole_table import WholeTable
from gpuens.generation import mixed_tables
from gpuens.generation.data import Data
from gpuens.generation.members import Fitted, Members
from gpuens.generation.plan import Plan, draw_plan
from gpuens.generation.reading import read_data
from gpuens.generation.recipe.summary import Survey
from gpuens.generation.recipe.tuning import MOST_ROWS_AS_LANDMARKS
from gpuens.generation.registry import Base, base_for, check_base, name_of
from gpuens.inputs.arguments import (
    check_count,
    check_n_clusters,
    check_random_state,
)
from gpuens.inputs.chunked import Chunked
from gpuens.inputs.names import row_names
from gpuens.inputs.weights import rows_of_copies, sample_of_copies, thinned
from gpuens.solvers.space import Metric


def generate(
    X: Any,
    n_members: int = 50,
    *,
    base: Any = "auto",
    metric: Metric = "euclidean",
    sample_weight: Any = None,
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
        ``"leiden"``, ``"density"``, ``"gmm"``, ``"kmeans"``, ``"pam"``, ``"spectral"``,
        ``"agglomerative"``, or ``"auto"``: our best recipe, which weighs members of several
        families and which a release may change. A scikit-learn or cuML clusterer is cloned for each
        member, with a new seed and, if it takes one, a new k. The bases in a list take turns.
    metric : str
        ``"euclidean"``, ``"cosine"``, ``"correlation"``, ``"spearman"``; ``"gower"`` for a table
        with categories or missing values; or ``"precomputed"`` if X is a square matrix of distances
        or a sparse graph of them. It holds for every member. docs/metrics.md has the details.
    sample_weight : array-like of shape (n_samples,), optional
        A weight of 2 acts as a copied row. A row of weight 0 shapes nothing, but is still labelled.
        The ensemble keeps the weights, for `select` and `combine`.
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
        metric=metric,
        sample_weight=sample_weight,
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
    survey: Survey | None
    """That of the first base."""


def fit_ensemble(
    X: Any,
    rng: np.random.Generator,
    *,
    n_members: int,
    base: Any,
    max_fit_samples: Any,
    metric: str = "euclidean",
    sample_weight: Any = None,
    **options: Any,
) -> FittedEnsemble:
    """`generate`, keeping what it fitted. The other options are those of `draw_plan`."""
    check_count("n_members", n_members)
    may_sample, feature_fraction = max_fit_samples is not None, options["feature_fraction"]
    data = read_data(
        X, check_base(base), n_members, may_sample, metric, sample_weight, feature_fraction
    )
    counts = data.counts
    if counts is not None and options["n_clusters"] is not None:
        check_n_clusters(options["n_clusters"], int(np.count_nonzero(counts)))
    if counts is not None and data.population is None:
        data = replace(data, counts=thinned(counts, data.shape[1]))
    shape = data.n_copies, data.shape[1]
    plan = draw_plan(shape, rng, n_members, max_fit_samples=max_fit_samples, **options)
    plan = replace(plan, column_of=data.space.column_of)
    if data.population is not None:
        fitted = _fit_on_a_sample(data, data.population, base, plan, rng)
    elif counts is not None:
        fitted = _fit_on_copies(data, counts, base, plan, rng)
    else:
        fitted = fit_members(data, base, plan, rng)
    fitted.ensemble.sample_names = row_names(X)
    return fitted


def _fit_on_a_sample(
    data: Data, population: Chunked, base: Any, plan: Plan, rng: np.random.Generator
) -> FittedEnsemble:
    """The ensemble of chunked rows labels each piece as it is read."""
    rows, plan = plan.on_a_sample()
    rows = rows if data.counts is None else rows_of_copies(data.counts, rows)
    fitted = fit_members(data.sample(rows), base, plan, rng)
    read = partial(_label_piece, fitted.members, plan.mask_beyond(rows))
    sample = fitted.ensemble.table
    table = ChunkedTable(
        population, read, sample.n_labels, sample.sample, sample.member_weights, data.counts
    )
    return fitted._replace(ensemble=Ensemble(table))


def _fit_on_copies(
    data: Data, counts: np.ndarray, base: Any, plan: Plan, rng: np.random.Generator
) -> FittedEnsemble:
    """Members are fitted on the rows repeated, or on a sample of that, so no base needs weights.

    The data has the counts to repeat by, and the ensemble gets ``counts``.
    """
    ops, (n, d), repeats = backend.active(), data.shape, np.asarray(data.counts)
    if plan.fit_rows is None or plan.n_samples <= MOST_ROWS_AS_LANDMARKS:
        what = f"Fitting on all {plan.n_samples:,} copies that sample_weight asks for"
        require_memory(8 * plan.n_samples * d, what, "Set max_fit_samples.")
        rows = np.repeat(np.arange(n), repeats)
        copies = replace(data.sample(rows), counts=None)
    else:
        rows = sample_of_copies(repeats, plan.fit_rows)
        plan = replace(plan, fit_rows=rows).on_a_sample()[1]
        copies = replace(data.sample(rows), population=data.rows)
    fitted = fit_members(copies, base, plan, rng)
    table = fitted.unmasked
    # Of a row's copies, the last speaks for it, as it does in the masks.
    lasts = np.flatnonzero(np.diff(rows, append=n))
    if len(lasts) == n:
        labels = ops.xp.empty((plan.n_members, n), np.int32)
    else:
        members = fitted.members
        labels = members.kept(members.table([data.label(each) for each in members.groups])).labels
    labels[:, ops.to_device(rows[lasts])] = take_columns(table.labels, ops.to_device(lasts))
    unmasked, mask_of = replace(table, labels=labels), plan.mask_beyond(rows)
    masked = _blanked(unmasked, None if mask_of is None else mask_of(0, n))
    fitted = _without_empty_clusters(
        fitted._replace(data=replace(data, counts=counts), unmasked=unmasked), masked, counts
    )
    if counts.all():
        return fitted
    # What learns from these rows must see what the consensus does.
    places = stand_ins(fitted.ensemble.table.whole())
    return fitted._replace(unmasked=fitted.unmasked.take_rows(places))


def fit_members(data: Data, base: Any, plan: Plan, rng: np.random.Generator) -> FittedEnsemble:
    """Fit each base's members, blank the rows that they left out, and drop empty clusters."""
    n, m = plan.n_samples, plan.n_members
    advice = "Free some memory, or use fewer members or fewer samples."
    require_memory(8 * n * m, f"A table of {m:,} members' labels for {n:,} samples", advice)
    bases = check_base(base)[:m]
    fitted = [
        Fitted(*_base_for(each, data, plan)(data, plan.take(np.arange(first, m, len(bases))), rng))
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
    whole = Ensemble(WholeTable(table.labels, table.n_labels, weights))
    result = FittedEnsemble(whole, members, data, unmasked, names, fitted[0].survey)
    return _without_empty_clusters(result, table)


def _base_for(base: Any, data: Data, plan: Plan) -> Base:
    is_default = isinstance(base, str) and base == "auto"
    if is_default and mixed_tables.suits(data, plan):
        return mixed_tables.latent_classes
    return base_for(base)


def _without_empty_clusters(
    fitted: FittedEnsemble, table: LabelTable, counts: np.ndarray | None = None
) -> FittedEnsemble:
    """The fit with ``table`` as its ensemble, less the clusters that hold no row that counts."""
    weighted = (
        table if counts is None else replace(table, weights=backend.active().to_device(counts))
    )
    if not table.n_clusters or not (filled := weighted.cluster_sizes > 0).any():
        raise ValueError("Every member called every row noise. Loosen the base's parameters.")
    kept, unmasked = table.keep_clusters(filled), fitted.unmasked
    return fitted._replace(
        ensemble=Ensemble(WholeTable(kept.labels, kept.n_labels, table.member_weights, counts)),
        members=fitted.members.keeping(backend.to_host(filled)),
        unmasked=kept if table is unmasked else unmasked.keep_clusters(filled),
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
