"""Reading the user's tables into the rows on which clusters are compared."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse

from gpuens.description.clustering import Clustering
from gpuens.inputs.chunked import Chunked, is_dask
from gpuens.inputs.features import check_sparse
from gpuens.inputs.mixed import check_table
from gpuens.inputs.names import row_names


@dataclass(frozen=True, eq=False)
class Samples:
    """The rows that count, or a draw from them that is weighted to stand for them all."""

    rows: np.ndarray
    groups: np.ndarray
    weights: np.ndarray
    n_groups: int
    is_draw: bool

    @classmethod
    def of(cls, clustering: Clustering, most: int | None = None) -> Self:
        rows, k = np.flatnonzero(clustering.weights), len(clustering.ids)
        groups, weights = clustering.groups[rows], clustering.weights[rows]
        if most is None or len(rows) <= most:
            return cls(rows, groups, weights, k, False)
        # Every cluster gets an equal part of the draw, so a small one is measured in full.
        masses = np.bincount(groups, weights, k)
        chances = np.minimum(1, weights * (most / k) / masses[groups])
        drawn = np.random.default_rng(0).random(len(rows)) < chances
        groups, weights = groups[drawn], (weights / chances)[drawn]
        weights *= masses[groups] / np.bincount(groups, weights, k)[groups]
        return cls(rows[drawn], groups, weights, k, not drawn.all())

    def take(self, table: Any) -> Any:
        return take_rows(table, self.rows)


def take_rows(table: Any, rows: np.ndarray) -> Any:
    """Some distinct, sorted rows on the host."""
    if is_dask(table):
        return Chunked(table).take(rows, _as_it_is)
    return table if len(rows) == table.shape[0] else getattr(table, "iloc", table)[rows]


def _as_it_is(piece: Any, first_row: int) -> Any:
    return piece


def check_features(X: Any, clustering: Clustering) -> Any:
    """A sparse matrix, a DataFrame, or a host or Dask array, with the rows of the result."""
    X = check_sparse(X) if scipy.sparse.issparse(X) else check_table(X)
    _refuse_ambiguous_order(X, clustering, "X")
    return _in_order(X, clustering, "X", may_lack_rows=False)


def in_order_of(X: Any, annotations: Any, clustering: Clustering) -> Any:
    """Where the result has no names, the index of X says which row of the annotations is which."""
    if clustering.sample_names is not None or not isinstance(X, pd.DataFrame):
        return annotations
    is_pandas = isinstance(annotations, pd.DataFrame | pd.Series)
    if is_pandas and annotations.index.is_unique and X.index.isin(annotations.index).all():
        return annotations.loc[X.index]
    return annotations


def _refuse_ambiguous_order(table: Any, clustering: Clustering, name: str) -> None:
    """After a shuffle, an index of 0, 1, 2, … may be the old names or the new positions."""
    names = clustering.sample_names
    if names is None or not hasattr(table, "iloc") or row_names(table) is not None:
        return
    if names.dtype.kind in "iu" and np.array_equal(np.sort(names), table.index):
        raise ValueError(
            f"The samples were clustered in a shuffled order, and the rows of {name} are numbered "
            f"0, 1, 2 and so on. If those are their names, pass {name}.loc[index], with the index "
            f"that was clustered. If the rows are in that order already, pass .set_axis(index)."
        )


def check_annotations(annotations: Any, clustering: Clustering) -> pd.DataFrame:
    for part in annotations.values() if isinstance(annotations, dict) else [annotations]:
        _refuse_ambiguous_order(part, clustering, "annotations")
    if isinstance(annotations, pd.DataFrame):
        table = annotations
    elif isinstance(annotations, dict):
        table = pd.DataFrame(annotations)
    elif np.ndim(annotations) == 1:
        column = pd.Series(annotations)
        table = column.to_frame("annotation" if column.name is None else column.name)
    elif np.ndim(annotations) == 2:
        table = pd.DataFrame(check_table(annotations))
    else:
        raise TypeError(
            "annotations must be a DataFrame, a dict of columns or one column, not "
            f"{type(annotations).__name__}."
        )
    return _in_order(table, clustering, "annotations", may_lack_rows=True)


def _in_order(table: Any, clustering: Clustering, name: str, may_lack_rows: bool) -> Any:
    """Rows are matched by name where both sides have names, and otherwise by position."""
    n, own = len(clustering.labels), row_names(table)
    if own is not None and clustering.sample_names is not None:
        wanted, given = pd.Index(clustering.sample_names), pd.Index(own)
        if given.equals(wanted):
            return table
        if not given.is_unique:
            raise ValueError(
                f"{name} names a row {given[given.duplicated()][0]!r} more than once, so its rows "
                f"cannot be matched with the samples. Pass .reset_index(drop=True) to go by "
                f"position."
            )
        places = given.get_indexer(wanted)
        if (places < 0).all() if may_lack_rows else (places < 0).any():
            raise ValueError(
                f"{name} has no row named {wanted[places < 0][0]!r}, which was clustered. Give it "
                f"the samples' names, or pass .reset_index(drop=True) to go by position."
            )
        return table.reset_index(drop=True).reindex(places)
    if table.shape[0] != n:
        raise ValueError(f"{name} has {table.shape[0]:,} rows, but {n:,} samples were clustered.")
    return table
