"""From an ensemble to one clustering."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.indexing import number_by_appearance
from gpuens.backend.memory import require_memory
from gpuens.consensus import support
from gpuens.consensus.classifier import VERDICT, RowClassifier, split_verdicts
from gpuens.consensus.registry import check_method
from gpuens.consensus.solution import Solution
from gpuens.ensemble import Ensemble
from gpuens.ensemble.chunked_table import ChunkedTable
from gpuens.ensemble.table import LabelTable
from gpuens.inputs.arguments import (
    check_count,
    check_n_clusters,
    check_random_state,
    warn_if_too_few_rows,
)
from gpuens.inputs.chunked import Chunked, is_dask

_PICKLE_FORMAT = 1


class _Recipe:
    """What was asked of `combine`, and the work done on it so far."""

    def __init__(self, ensemble: Ensemble, method: str, options: dict[str, Any], seed: int) -> None:
        self.arguments = ensemble, method, options, seed
        self._backend = backend.get_backend()
        self._solution: Solution | None = None

    @cached_property
    def sample(self) -> Ensemble:
        return self.arguments[0]._sample()

    @contextmanager
    def resumed(self) -> Iterator[Solution]:
        """The solution under the back end that began it, whichever is in use now."""
        with backend.use_backend(self._backend):
            self._solution = self._solution or Solution(self.sample, *self.arguments[1:])
            yield self._solution


class Consensus:
    """What `combine` returns. Everything but the labels is worked out when first read.

    Over chunked rows the method runs on a sample, and one pass then gives every row the label and
    confidence that it would get as a new row. On Dask, per-sample results are Dask arrays.

    Attributes
    ----------
    labels : ndarray of shape (n_samples,)
        Numbered from 0 in order of first appearance; -1 where no member labelled the sample.
    n_clusters : int
    method : str
    """

    def __init__(self, recipe: _Recipe, n_clusters: Any) -> None:
        ensemble, self.method, _, _ = recipe.arguments
        wanted = 0 if n_clusters is None else check_n_clusters(n_clusters, ensemble.n_samples)
        self._recipe = recipe
        with recipe.resumed() as solution:
            wanted = wanted or solution.natural_n_clusters()
            self._solved = solution.per_sample(solution.row_labels(wanted), -1)
            self.n_clusters = min(wanted, solution.table.n_rows)
        self.labels: Any = self._solved
        where = "The sample of the ensemble" if ensemble._chunked else "The ensemble"
        warn_if_too_few_rows(self.n_clusters, wanted, where, stacklevel=3)
        if ensemble._chunked:
            self._label_chunks(ensemble._chunked)

    def _label_chunks(self, table: ChunkedTable) -> None:
        self._require_room(table, 2 * VERDICT.itemsize, "Labelling", "Use a Dask array.")
        verdicts = table.map(self._sample_classifier.verdicts, VERDICT)
        if is_dask(verdicts):
            verdicts = verdicts.persist()
        # Reading them also waits for the workers, so that any error is raised here.
        totals = Chunked(verdicts[:, None]).fold(partial(_totals_of_piece, self.n_clusters))
        self.labels, self.confidence = split_verdicts(verdicts)
        self.stability = totals[0] / np.maximum(totals[1], 1)

    @staticmethod
    def _require_room(table: ChunkedTable, row_bytes: int, what: str, advice: str) -> None:
        if not table.rows.on_dask:
            n = table.shape[1]
            require_memory(row_bytes * n, f"{what} {n:,} rows", advice, on_host=True)

    @cached_property
    def _sample_classifier(self) -> RowClassifier:
        with self._recipe.resumed():
            return self._classifier(self._recipe.sample._table())

    def cut(self, n_clusters: int | None) -> "Consensus":
        """The consensus with another number of clusters, reusing the matrices or the tree."""
        return Consensus(self._recipe, n_clusters)

    @property
    def ensemble(self) -> Ensemble:
        """The members that were fused."""
        return self._recipe.arguments[0]

    def _classifier(self, table: LabelTable) -> RowClassifier:
        """For new rows. ``table`` is the solved one in their numbering, perhaps with no holes."""
        with self._recipe.resumed() as solution:
            firsts = number_by_appearance(solution.row_of, solution.table.n_rows)[1]
            rows = table.take_rows(firsts, solution.table.weights)
            return RowClassifier.learn(rows, self._row_labels(solution), self.n_clusters)

    def _row_labels(self, solution: Solution) -> Array:
        ops = backend.active()
        labels = ops.xp.empty(solution.table.n_rows + 1, np.int64)
        labels[solution.row_of + 1] = ops.to_device(self._solved)
        return labels[1:]

    @cached_property
    def confidence(self) -> Any:
        """Each sample's membership of its own cluster, from 0 to 1."""
        with self._recipe.resumed() as solution:
            own = support.confidence(solution.table, self._row_labels(solution), self.n_clusters)
            return solution.per_sample(own, 0)

    @cached_property
    def stability(self) -> np.ndarray:
        """Each cluster's mean confidence: 1 if no member's cluster crosses its border."""
        sums, sizes = _totals(self.labels, self.confidence, self.n_clusters)
        return sums / sizes

    @cached_property
    def memberships(self) -> Any:
        """(n_samples, n_clusters): mean co-association with each cluster, scaled to sum to 1.

        A sample that no member labelled has a row of zeros.
        """
        advice = "Read .confidence, which has one value a sample."
        if table := self.ensemble._chunked:
            self._require_room(table, 4 * self.n_clusters, "The table of memberships of", advice)
            return table.map(self._sample_classifier.memberships, np.float32, self.n_clusters)
        with self._recipe.resumed() as solution:
            require_memory(
                12 * len(self.labels) * self.n_clusters,
                f"The {len(self.labels):,} × {self.n_clusters:,} table of memberships",
                advice,
            )
            shares = support.coverage(solution.table, self._row_labels(solution), self.n_clusters)
            return solution.per_sample(support.memberships(solution.table, shares), 0)

    @cached_property
    def linkage(self) -> np.ndarray | None:
        """The tree over all samples in SciPy's format, or None if the method builds none.

        Heights are 1 − similarity.
        """
        self.ensemble._require_whole("The linkage", "Call .cut(k) for other numbers of clusters.")
        with self._recipe.resumed() as solution:
            return solution.linkage()

    def __repr__(self) -> str:
        return (
            f"Consensus({len(self.labels):,} samples, {self.n_clusters:,} clusters, "
            f"method={self.method!r})"
        )

    def __getstate__(self) -> dict[str, Any]:
        return {"format": _PICKLE_FORMAT, "recipe": self._recipe.arguments, "labels": self.labels}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._recipe, self.method = _Recipe(*state["recipe"]), state["recipe"][1]
        self.labels, self.n_clusters = state["labels"], int(state["labels"].max()) + 1
        self._solved = self.labels


def _totals(labels: np.ndarray, confidence: np.ndarray, n_clusters: int) -> np.ndarray:
    """Each cluster's summed confidence, above its size."""
    slots = labels + 1
    return np.array([np.bincount(slots, each, n_clusters + 1)[1:] for each in (confidence, None)])


def _totals_of_piece(n_clusters: int, verdicts: np.ndarray, first_row: int) -> np.ndarray:
    return _totals(*split_verdicts(verdicts[:, 0]), n_clusters)


def combine(
    ensemble: Any,
    n_clusters: int | None = None,
    *,
    method: str = "auto",
    random_state: Any = None,
    **options: Any,
) -> Consensus:
    """Fuse many labelings into one.

    Whatever the method, there are exactly ``n_clusters`` clusters if there are that many distinct
    rows; a unanimous ensemble comes back unchanged; reordering members or renaming their clusters
    changes nothing; and missing labels abstain.

    Parameters
    ----------
    ensemble : Ensemble, or a table of shape (n_samples, n_members)
        A Dask array, or an array too large for the free memory, is solved on a sample.
    n_clusters : int, optional
        None picks the number from the ensemble's spectrum, whatever the method.
    method : str
        Spectral: ``"lwgp"``, ``"hbgf"``, ``"ncut"``, ``"gpmgla"``. Voting: ``"lmcla"``,
        ``"ecpcs_mc"``. Linkage: ``"eac"``, ``"weac"``, ``"lwea"``, ``"cts"``, ``"ecpcs_hc"``.
        Balanced: ``"mcla"``, ``"cspa"``, ``"hgpa"``. On a neighbour graph: ``"chameleon"``.
        ``"auto"`` is our best choice, now ``"lwgp"``.
    random_state : int, NumPy generator or None
    **options
        The method's own; docs/methods.md lists them, with each method's cost and limits.

    Examples
    --------
    >>> table = [["a", 1, "x"], ["a", 1, "x"], ["b", 0, "x"], ["b", 0, "y"]]
    >>> combine(table, 2, method="eac").labels.tolist()
    [0, 0, 1, 1]
    """
    method, options = check_method(method, options)
    seed = int(check_random_state(random_state).integers(2**63))
    if n_clusters is not None:
        check_count("n_clusters", n_clusters)
    if not isinstance(ensemble, Ensemble):
        ensemble = Ensemble(ensemble)
    return Consensus(_Recipe(ensemble, method, options, seed), n_clusters)
