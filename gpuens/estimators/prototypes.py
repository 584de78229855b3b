"""What a fit keeps of X, for the centres and the exemplars of its clusters and of any cut."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import scipy.sparse

from gpuens.consensus import Consensus
from gpuens.ensemble.chunked_table import ChunkedTable
from gpuens.estimators.centres import Centres
from gpuens.estimators.exemplars import N_EXEMPLARS, Candidates, last_rows
from gpuens.generation.data import Data
from gpuens.inputs.chunked import is_host_table
from gpuens.inputs.features import check_data, check_sparse
from gpuens.inputs.mixed import check_table
from gpuens.solvers.metrics.gower import Gower
from gpuens.solvers.space import Space
from gpuens.storage import stored_as


@stored_as("prototypes")
@dataclass(frozen=True, eq=False)
class Prototypes:
    centres: Centres
    """Over the leaves of the tree; for chunked rows, over the clusters."""
    group_labels: np.ndarray
    leaf_rows: np.ndarray | None
    """A row of each leaf, whose label is that of the leaf. None for chunked rows."""
    candidates: Candidates
    exemplars: list[np.ndarray]

    @classmethod
    def fit(
        cls, X: Any, data: Data, space: Space, consensus: Consensus, is_noise: Any, labels: Any
    ) -> Self:
        """``is_noise`` is for the rows of ``data``, and ``labels`` for those of X."""
        table, embedding = consensus.ensemble.table, data.space.embedding
        columns = list(embedding.columns) if isinstance(embedding, Gower) else None
        own = np.where(is_noise, -1, consensus.sample_labels)
        leaves = np.where(own < 0, -1, consensus.leaves())
        weights = (own >= 0) * (1.0 if table.is_chunked or table.counts is None else table.counts)
        if data.places is not None:
            # Rows that were added at the end of a sample have no known place in X.
            weights[len(data.places) :] = 0
        candidates = Candidates.draw(data, space, leaves, own, weights)
        if table.is_chunked:
            centres, rows = Centres(None, 0, np.zeros(0), columns), None
        else:
            rows = last_rows(leaves, max(1, leaves.max() + 1))
            centres = Centres.of(_own_columns(X, data), leaves, len(rows), table.counts, columns)
        return cls(centres, np.zeros(0), rows, candidates, []).at(consensus, labels)

    def at(self, consensus: Consensus, labels: Any) -> Self:
        """Those of a consensus whose clusters are unions of leaves. ``labels`` mark the noise."""
        table, k, rows = consensus.ensemble.table, consensus.n_clusters, self.candidates.rows
        if isinstance(table, ChunkedTable):
            # Chunked rows are labelled as new ones, so they need not follow the leaves.
            centres = Centres.of(table.rows.source, labels, k, table.counts, self.centres.columns)
            group_labels = np.arange(k)
        else:
            centres, group_labels = self.centres, consensus.labels[self.leaf_rows]
        own, confidence = (np.asarray(of[rows]) for of in (consensus.labels, consensus.confidence))
        exemplars = self.candidates.best(own, confidence, k)
        for label in (label for label, found in enumerate(exemplars) if not len(found)):
            # A cluster of chunked rows can be so rare that the sample has none of them.
            own = np.asarray(np.flatnonzero(labels == label))
            exemplars[label] = (own if table.counts is None else own[table.counts[own] > 0])[
                :N_EXEMPLARS
            ]
        return replace(self, centres=centres, group_labels=group_labels, exemplars=exemplars)


def _own_columns(X: Any, data: Data) -> Any:
    """X, which the fit has checked, in a form whose rows can be sliced."""
    if data.matrix is not None:
        return data.matrix
    if scipy.sparse.issparse(X):
        return check_sparse(X)
    if data.space.metric == "gower":
        return check_table(X)
    return X if is_host_table(X) else check_data(X)
