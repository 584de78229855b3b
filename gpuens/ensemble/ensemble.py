"""A clustering ensemble: many labelings of the same samples."""

from typing import Any, Self

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.memory import fits, require_memory
from gpuens.ensemble import entropy, matrices
from gpuens.ensemble.chunked_table import ChunkedTable
from gpuens.ensemble.table import LabelTable
from gpuens.inputs.arguments import check_number
from gpuens.inputs.chunked import Chunked, is_dask, is_host_table
from gpuens.inputs.features import TABLE_BYTES_PER_LABEL, check_dask_rows, is_on_device
from gpuens.inputs.labels import read_labels

_PICKLE_FORMAT = 1


class Ensemble:
    """An immutable table of cluster labels, samples by members.

    Parameters
    ----------
    labels : array-like, DataFrame or Dask array of shape (n_samples, n_members)
        Integers, whole floats, booleans, strings or categoricals. NaN, None, ``pd.NA`` and
        negative numbers mean that the member abstains on that sample.

    Notes
    -----
    The matrix methods return NumPy arrays; ``on_device=True`` leaves the result on the GPU under
    the ``cuda`` back end. Clusters are ordered by member, then by label.

    A Dask array, or a NumPy array too large for the free memory, is not copied but read again in
    chunks at each use, so it must not change. `jaccard`, `wct` and `agreement` are still exact.

    Examples
    --------
    >>> ensemble = Ensemble([["a", 1], ["a", 1], ["b", 1], ["b", 0]])
    >>> ensemble.coassociation()[0].tolist()
    [1.0, 1.0, 0.5, 0.0]
    """

    def __init__(self, labels: Any) -> None:
        self._adopt(*(labels._parts() if isinstance(labels, Ensemble) else _read(labels)))

    @classmethod
    def _from_parts(cls, by_member: Array, n_labels: np.ndarray) -> Self:
        """Wrap labels that are already members by samples and numbered without gaps."""
        ensemble = cls.__new__(cls)
        ensemble._adopt(by_member, n_labels)
        return ensemble

    def _adopt(self, by_member: Array, n_labels: np.ndarray) -> None:
        self._source, self._n_labels = by_member, n_labels
        self._host: np.ndarray | None = None
        self._tables: dict[backend.Backend, LabelTable] = {}

    def _parts(self) -> tuple[Array, np.ndarray]:
        return self._source, self._n_labels

    @property
    def _chunked(self) -> ChunkedTable | None:
        return self._source if isinstance(self._source, ChunkedTable) else None

    def _require_whole(self, what: str, advice: str) -> None:
        if self._chunked:
            raise self._chunked.rows.refusal(what, advice)

    def _sample(self) -> Self:
        """The rows that a consensus is solved on: all of them, unless they are chunked."""
        return self._from_parts(self._chunked.sample(), self._n_labels) if self._chunked else self

    def _table(self) -> LabelTable:
        """The labels on the back end in use, sent there once."""
        self._require_whole(
            "This step",
            "Give it an Ensemble of fewer rows. To select members, ConsensusClustering's "
            "selection= works on a sample.",
        )
        ops = backend.active()
        if ops not in self._tables:
            self._tables[ops] = LabelTable(ops.to_device(self._source), self._n_labels)
        return self._tables[ops]

    @property
    def labels(self) -> Any:
        """Read-only (n_samples, n_members): each member numbered from 0, and -1 for no label.

        It is a lazy Dask array if the ensemble was made from one, and else a NumPy array.
        """
        if self._chunked and self._chunked.rows.on_dask:
            return self._chunked.labels()
        if self._host is None and self._chunked:
            what = f"The {self.n_samples:,} × {self.n_members:,} label table"
            advice = "Read a subset of the members at a time."
            require_memory(4 * self.n_samples * self.n_members, what, advice, on_host=True)
            self._host = self._chunked.labels().T
        if self._host is None:
            self._host = self._source.get() if is_on_device(self._source) else self._source
        view = self._host.T
        view.flags.writeable = False
        return view

    @property
    def n_samples(self) -> int:
        return self._source.shape[1]

    @property
    def n_members(self) -> int:
        return self._source.shape[0]

    @property
    def clusters_per_member(self) -> np.ndarray:
        """How many clusters each member has."""
        return self._n_labels.copy()

    def subset(self, members: Any) -> Self:
        """The ensemble of some members, given as indices, a slice or a boolean mask."""
        if not isinstance(members, slice):
            members = np.atleast_1d(members)
            if members.ndim != 1 or not members.size:
                raise ValueError("members must be a non-empty list of indices, or a mask.")
        try:
            chosen = np.arange(self.n_members)[members]
        except IndexError as error:
            raise IndexError(f"The ensemble has {self.n_members} members: {error}") from None
        if not self._n_labels[chosen].any():
            raise ValueError("The subset must hold a member that labels at least one sample.")
        return self._from_parts(self._source[chosen], self._n_labels[chosen])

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
        n_clusters = int(self._n_labels.sum())
        cluster_weights = _check_weights("cluster_weights", cluster_weights, n_clusters, "cluster")
        advice = "gpuens.combine finds the consensus without it, or pass fewer rows to Ensemble."
        self._require_whole("The co-association matrix", advice)
        _require_square(self.n_samples, "co-association", 1, on_device, advice)
        return _deliver(matrices.coassociation(self._table(), weights, cluster_weights), on_device)

    def jaccard(self, *, on_device: bool = False) -> Array:
        """The C × C intersection over union of all members' clusters, in float32."""
        self._require_cluster_matrix("Jaccard", 1, on_device)
        if self._chunked:
            return _deliver(self._chunked.jaccard(), on_device)
        return _deliver(matrices.jaccard(self._table()), on_device)

    def wct(self, decay: float = matrices.DEFAULT_DECAY, *, on_device: bool = False) -> Array:
        """The C × C similarity of clusters by weighted connected triples, in float32.

        W(a, b) sums min(J(a, c), J(b, c)) over all clusters c, a and b included. The result is
        ``decay`` · W / max W off the diagonal, and 1 on it (Iam-On et al. 2011).
        """
        decay = check_number("decay", decay, 0, 1)
        self._require_cluster_matrix("WCT", 3, on_device)
        if self._chunked:
            return _deliver(self._chunked.wct(decay), on_device)
        return _deliver(matrices.wct(self._table(), decay), on_device)

    def agreement(self, *, on_device: bool = False) -> Array:
        """The m × m NMI between members (geometric mean), on the samples that both label."""
        if self._chunked:
            self._require_cluster_matrix("overlap", 1, on_device)
            return _deliver(self._chunked.agreement(), on_device)
        return _deliver(entropy.agreement(self._table()), on_device)

    def _require_cluster_matrix(self, name: str, copies: int, on_device: bool) -> None:
        if self._chunked:
            copies = 6  # a piece's int64 counts, the running sum, and the next sum
        elif backend.get_backend() == "cuda":
            copies = 3  # the counts are int64 there
        advice = "gpuens.combine works without it, or leave out the finest members with subset."
        _require_square(int(self._n_labels.sum()), name, copies, on_device, advice)

    def __repr__(self) -> str:
        return (
            f"Ensemble({self.n_samples:,} samples, {self.n_members:,} members, "
            f"{self._n_labels.min():,} to {self._n_labels.max():,} clusters each)"
        )

    def __getstate__(self) -> dict[str, Any]:
        self._require_whole(
            "Pickling an ensemble or a consensus",
            "Store .labels, or pickle a ConsensusClustering, which keeps what predict needs.",
        )
        return {"format": _PICKLE_FORMAT, "labels": self.labels}

    def __setstate__(self, state: dict[str, Any]) -> None:
        by_member = np.array(state["labels"].T, order="C")
        self._adopt(by_member, by_member.max(axis=1).astype(np.int64) + 1)


def _read(labels: Any) -> tuple[Array, np.ndarray]:
    if is_dask(labels):
        labels = check_dask_rows(labels, "The label table", kinds="biufOSUT")
    elif not (
        isinstance(labels, np.ndarray)
        and is_host_table(labels)
        and not fits(TABLE_BYTES_PER_LABEL * labels.size)
    ):
        return read_labels(labels)
    table = ChunkedTable.from_labels(Chunked(labels, labels.shape[1]))
    return table, table.n_labels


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
