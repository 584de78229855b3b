"""A clustering ensemble: many labelings of the same samples."""

from typing import TYPE_CHECKING, Any

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.memory import fits, require_memory, within_capacity
from gpuens.ensemble import matrices
from gpuens.ensemble.chunked_table import ChunkedTable
from gpuens.ensemble.table import BYTES_PER_LABEL
from gpuens.ensemble.whole_table import WholeTable
from gpuens.inputs.arguments import check_number
from gpuens.inputs.chunked import Chunked, is_dask, is_host_table
from gpuens.inputs.features import check_dask_rows
from gpuens.inputs.labels import read_labels
from gpuens.inputs.names import column_names, row_names
from gpuens.storage import Stored

if TYPE_CHECKING:
    import pandas as pd


class Ensemble(Stored):
    """An immutable table of cluster labels, samples by members.

    Parameters
    ----------
    labels : array-like, DataFrame or Dask array of shape (n_samples, n_members)
        Integers, whole floats, booleans, strings or categoricals. NaN, None, ``pd.NA`` and
        negative numbers mean that the member abstains on that sample.

    Attributes
    ----------
    sample_names, member_names : ndarray or None
        The index of the DataFrame that was clustered, and the columns of a DataFrame of labels.

    Notes
    -----
    The matrix methods return NumPy arrays; ``on_device=True`` leaves the result on the GPU under
    the ``cuda`` back end. Clusters are ordered by member, then by label.

    A Dask array, or a NumPy array beyond the machine's capacity, is not copied but read again in
    chunks at each use, so it must not change. `jaccard`, `wct` and `agreement` are still exact.

    Examples
    --------
    >>> ensemble = Ensemble([["a", 1], ["a", 1], ["b", 1], ["b", 0]])
    >>> ensemble.coassociation()[0].tolist()
    [1.0, 1.0, 0.5, 0.0]
    """

    sample_names: np.ndarray | None = None
    member_names: np.ndarray | None = None

    def __init__(self, labels: Any) -> None:
        self.table: WholeTable | ChunkedTable = _read(labels)
        """The labels as the rest of gpuens reads them, whole or in chunks. It is not for users."""
        if isinstance(labels, Ensemble):
            self.sample_names, self.member_names = labels.sample_names, labels.member_names
        else:
            self.sample_names, self.member_names = row_names(labels), column_names(labels)

    @property
    def labels(self) -> Any:
        """Read-only (n_samples, n_members): each member numbered from 0, and -1 for no label.

        It is a lazy Dask array if the ensemble was made from one, and else a NumPy array.
        """
        return self.table.labels

    @property
    def n_samples(self) -> int:
        return self.table.n_samples

    @property
    def n_members(self) -> int:
        return len(self.table.n_labels)

    @property
    def clusters_per_member(self) -> np.ndarray:
        """How many clusters each member has."""
        return self.table.n_labels.copy()

    @property
    def weights(self) -> np.ndarray:
        """Each member's share of the trust. Only the default recipe makes them differ."""
        trust = self.table.member_weights
        return np.full(self.n_members, 1 / self.n_members) if trust is None else trust / trust.sum()

    def subset(self, members: Any) -> "Ensemble":
        """The ensemble of some members, given as indices, a slice or a boolean mask."""
        if not isinstance(members, slice):
            members = np.atleast_1d(members)
            if members.ndim != 1 or not members.size:
                raise ValueError("members must be a non-empty list of indices, or a mask.")
        try:
            chosen = np.arange(self.n_members)[members]
        except IndexError as error:
            raise IndexError(f"The ensemble has {self.n_members} members: {error}") from None
        if not self.table.n_labels[chosen].any():
            raise ValueError("The subset must hold a member that labels at least one sample.")
        subset = Ensemble(self)
        subset.table = self.table.take_members(chosen)
        subset.member_names = None if self.member_names is None else self.member_names[chosen]
        return subset

    def to_frame(self) -> "pd.DataFrame":
        """`labels` under the names of the samples and the members."""
        import pandas as pd

        self.table.require_whole("A DataFrame of the labels", "Read .labels.")
        return pd.DataFrame(self.labels, self.sample_names, self.member_names, copy=True)

    def coassociation(
        self, weights: Any = None, *, cluster_weights: Any = None, on_device: bool = False
    ) -> Array:
        """The n × n share of members that put two samples together, in float32.

        Only members that label both samples count. A pair that none labels is 0, and the diagonal
        is 1. Time is O(n² m).

        Parameters
        ----------
        weights : array-like of shape (n_members,), optional
            Makes the share a weighted mean over members.
        cluster_weights : array-like with one value per cluster, optional
            What a pair earns for sharing that cluster, in place of 1.
        """
        weights = _check_weights("weights", weights, self.n_members, "member")
        n_clusters = int(self.table.n_labels.sum())
        cluster_weights = _check_weights("cluster_weights", cluster_weights, n_clusters, "cluster")
        advice = "gpuens.combine finds the consensus without it, or pass fewer rows to Ensemble."
        self.table.require_whole("The co-association matrix", advice)
        _require_square(self.n_samples, "co-association", 1, on_device, advice)
        matrix = matrices.coassociation(self.table.whole(), weights, cluster_weights)
        return _deliver(matrix, on_device)

    def jaccard(self, *, on_device: bool = False) -> Array:
        """The C × C intersection over union of all members' clusters, in float32."""
        self._require_cluster_matrix("Jaccard", 1, on_device)
        return _deliver(self.table.jaccard(), on_device)

    def wct(self, decay: float = matrices.DEFAULT_DECAY, *, on_device: bool = False) -> Array:
        """The C × C similarity of clusters by weighted connected triples, in float32.

        W(a, b) sums min(J(a, c), J(b, c)) over all clusters c, a and b included. The result is
        ``decay`` · W / max W off the diagonal, and 1 on it (Iam-On et al. 2011).
        """
        decay = check_number("decay", decay, 0, 1)
        self._require_cluster_matrix("WCT", 3, on_device)
        return _deliver(matrices.wct_of(self.table.jaccard(), decay), on_device)

    def agreement(self, *, on_device: bool = False) -> Array:
        """The m × m NMI between members (geometric mean), on the samples that both label."""
        if self.table.is_chunked:
            self._require_cluster_matrix("overlap", 1, on_device)
        return _deliver(self.table.agreement(), on_device)

    def _require_cluster_matrix(self, name: str, copies: int, on_device: bool) -> None:
        if self.table.is_chunked:
            copies = 6  # a piece's int64 counts, the running sum, and the next sum
        elif backend.get_backend() == "cuda":
            copies = 3  # the counts are int64 there
        advice = "gpuens.combine works without it, or leave out the finest members with subset."
        _require_square(int(self.table.n_labels.sum()), name, copies, on_device, advice)

    def __repr__(self) -> str:
        return (
            f"Ensemble({self.n_samples:,} samples, {self.n_members:,} members, "
            f"{self.table.n_labels.min():,} to {self.table.n_labels.max():,} clusters each)"
        )

    def _attributes(self) -> dict[str, Any]:
        self.table.require_whole(
            "Storing an ensemble or a consensus",
            "Store .labels, or a ConsensusClustering, which keeps what predict needs.",
        )
        return vars(self)


def _read(labels: Any) -> WholeTable | ChunkedTable:
    if isinstance(labels, Ensemble):
        return labels.table
    if isinstance(labels, WholeTable | ChunkedTable):
        return labels
    if is_dask(labels):
        labels = check_dask_rows(labels, "The label table", kinds="biufOSUT")
        return ChunkedTable.from_labels(Chunked(labels, labels.shape[1]))
    if isinstance(labels, np.ndarray) and is_host_table(labels):
        rows, n_bytes = Chunked(labels, labels.shape[1]), BYTES_PER_LABEL * labels.size
        if not within_capacity(n_bytes):
            return ChunkedTable.from_labels(rows)
        if not fits(n_bytes):
            # Read in pieces, the table is the same and needs no working copy.
            table = ChunkedTable.from_labels(rows)
            return WholeTable(np.ascontiguousarray(table.labels.T), table.n_labels)
    return WholeTable(*read_labels(labels))


def _check_weights(name: str, weights: Any, count: int, each: str) -> Array | None:
    if weights is None:
        return None
    ops = backend.active()
    weights = ops.to_device(weights, np.float64)
    if weights.shape != (count,):
        raise ValueError(f"{name} needs one value a {each}, {count} in all; got {weights.shape}.")
    if not (float(weights.min()) >= 0 and 0 < float(weights.max()) < np.inf):
        raise ValueError(f"{name} must be finite, not negative, and not all zero.")
    return weights


def _require_square(side: int, name: str, copies: int, on_device: bool, advice: str) -> None:
    what = f"The {side:,} × {side:,} {name} matrix"
    require_memory(4 * copies * side**2, what, advice)
    if not on_device:
        require_memory(4 * side**2, what, advice, on_host=True)


def _deliver(matrix: Array, on_device: bool) -> Array:
    return matrix if on_device else backend.active().to_host(matrix)
