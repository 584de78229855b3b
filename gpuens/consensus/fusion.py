"""The result of fusing an ensemble: `Consensus`."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from types import MappingProxyType
from typing import Any

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.indexing import number_by_appearance
from gpuens.backend.memory import require_memory
from gpuens.consensus import support
from gpuens.consensus.classifier import VERDICT, RowClassifier, split_verdicts
from gpuens.consensus.hierarchy import Hierarchy, choose_leaves
from gpuens.consensus.problem import Problem
from gpuens.consensus.solution import Solution
from gpuens.consensus.summary import summary_html
from gpuens.ensemble import Ensemble
from gpuens.ensemble.chunked_table import ChunkedTable
from gpuens.ensemble.table import LabelTable
from gpuens.inputs.arguments import check_count, check_n_clusters, warn_if_too_few_rows
from gpuens.inputs.chunked import Chunked, is_dask
from gpuens.storage import Stored

# In a nested cut, a member with a fifth more clusters counts a ninth as much.
_SHARPNESS = 12


def _answer(work_out: Callable[["Consensus"], Any]) -> Any:
    """A property that is worked out when first read, and from then on is part of the state."""

    def read(self: "Consensus") -> Any:
        if work_out.__name__ not in self._answers:
            self._answers[work_out.__name__] = work_out(self)
        return self._answers[work_out.__name__]

    return property(read, doc=work_out.__doc__)


class Consensus(Stored):
    """What `combine` returns. Everything but the labels is worked out when first read.

    Over chunked rows the method runs on a sample, and one pass then gives every row the label and
    confidence that it would get as a new row. On Dask, per-sample results are Dask arrays.
    """

    parameters: Mapping[str, Any] = MappingProxyType({})
    """The method's options and the seed, for a report."""

    def __init__(
        self, problem: Problem, n_clusters: Any, answers: dict[str, Any] | None = None
    ) -> None:
        """``answers`` has what is known already, and receives whatever else is read."""
        self._problem, self._answers = problem, {} if answers is None else answers
        if "labels" in self._answers:
            return
        table = self.ensemble.table
        wanted = 0 if n_clusters is None else check_n_clusters(n_clusters, table.n_samples)
        with problem.resumed() as solution:
            wanted = wanted or solution.natural_n_clusters()
            labels = solution.per_sample(solution.row_labels(wanted), -1)
            self._answers.update(labels=labels, n_clusters=min(wanted, solution.table.n_rows))
        where = "The sample of the ensemble" if table.is_chunked else "The ensemble"
        warn_if_too_few_rows(self.n_clusters, wanted, where, stacklevel=3)
        if isinstance(table, ChunkedTable):
            self._label_chunks(table)

    def _label_chunks(self, table: ChunkedTable) -> None:
        self._answers["sample_labels"] = self.labels
        verdicts = table.map(self.classifier.verdicts, VERDICT)
        if is_dask(verdicts):
            verdicts = verdicts.persist()
        # Reading them also waits for the workers, so that any error is raised here.
        sums, sizes = Chunked(verdicts[:, None]).fold(
            partial(_totals_of_piece, self.n_clusters, table.counts)
        )
        labels, confidence = split_verdicts(verdicts)
        stability = sums / np.maximum(sizes, 1)
        self._answers.update(labels=labels, confidence=confidence, stability=stability)

    @property
    def labels(self) -> Any:
        """(n_samples,): from 0 in order of first appearance; -1 where no member gave a label."""
        return self._answers["labels"]

    @property
    def n_clusters(self) -> int:
        return self._answers["n_clusters"]

    @property
    def method(self) -> str:
        return self._problem.method

    @property
    def ensemble(self) -> Ensemble:
        """The members that were fused."""
        return self._problem.ensemble

    def cut(self, n_clusters: int | None) -> "Consensus":
        """The consensus with another number of clusters, reusing the matrices or the tree."""
        same = n_clusters is not None and check_count("n_clusters", n_clusters) == self.n_clusters
        cut = Consensus(self._problem, n_clusters, self._answers if same else None)
        cut.parameters = dict(self.parameters)
        return cut

    @property
    def sample_labels(self) -> np.ndarray:
        """The labels of the rows that the method ran on. It is not for users."""
        return self._answers.get("sample_labels", self.labels)

    def hierarchy(self, centres: np.ndarray | None) -> Hierarchy:
        """The tree behind the estimator's levels. It is not for users."""
        with self._problem.resumed() as solution:
            return Hierarchy.of(solution, self._row_labels(solution), centres, self._problem.seed)

    def leaves(self) -> np.ndarray:
        """`Hierarchy.leaf_of`, without the cost of the tree. It is not for users."""
        with self._problem.resumed() as solution:
            labels, rng = self._row_labels(solution), np.random.default_rng(self._problem.seed)
            leaf_of = choose_leaves(solution.table, labels, int(labels.max()) + 1, rng)[2]
            return solution.per_sample(backend.active().to_device(leaf_of, np.int32), -1)

    def nested(self, labels: np.ndarray, parent: RowClassifier) -> "Consensus":
        """The consensus with other `sample_labels`, nested with these. It is not for users.

        Members count by how near they are to its number of clusters, so that a coarse member does
        not make every finer cluster look doubtful.
        """
        k, ensemble = int(labels.max()) + 1, Ensemble(self.ensemble)
        sizes = ensemble.clusters_per_member.clip(1)
        nearness = np.minimum(sizes / k, k / sizes) ** _SHARPNESS
        ensemble.table = ensemble.table.with_member_weights(nearness / nearness.sum())
        answers = {"labels": labels, "n_clusters": k, "linkage": None}
        cut = Consensus(replace(self._problem, ensemble=ensemble), k, answers)
        is_labelled = labels >= 0
        cut.classifier = cut.classifier.nested_in(
            parent, self.sample_labels[is_labelled], labels[is_labelled]
        )
        if isinstance(ensemble.table, ChunkedTable):
            cut._label_chunks(ensemble.table)
        return cut

    @cached_property
    def classifier(self) -> RowClassifier:
        """What places new rows of the ensemble's labels. It is not for users."""
        with self._problem.resumed():
            return self.classifier_for(self.ensemble.table.sample().whole())

    def classifier_for(self, table: LabelTable) -> RowClassifier:
        """As `classifier`, from the solved table with some missing labels filled in."""
        with self._problem.resumed() as solution:
            firsts = number_by_appearance(solution.row_of, solution.table.n_rows)[1]
            rows = table.take_rows(firsts, solution.table.weights)
            return RowClassifier.learn(rows, self._row_labels(solution), self.n_clusters)

    def _row_labels(self, solution: Solution) -> Array:
        ops = backend.active()
        labels = ops.xp.empty(solution.table.n_rows + 1, np.int64)
        labels[solution.row_of + 1] = ops.to_device(self.sample_labels)
        return labels[1:]

    @_answer
    def confidence(self) -> Any:
        """Each sample's membership of its own cluster, from 0 to 1."""
        with self._problem.resumed() as solution:
            own = support.confidence(solution.table, self._row_labels(solution), self.n_clusters)
            return solution.per_sample(own, 0)

    @_answer
    def stability(self) -> np.ndarray:
        """Each cluster's mean confidence: 1 if no member's cluster crosses its border."""
        sums, sizes = _totals(
            self.labels, self.confidence, self.n_clusters, self.ensemble.table.counts
        )
        return sums / sizes

    @_answer
    def memberships(self) -> Any:
        """(n_samples, n_clusters): mean co-association with each cluster, scaled to sum to 1.

        A sample that no member labelled has a row of zeros.
        """
        if isinstance(table := self.ensemble.table, ChunkedTable):
            return table.map(self.classifier.memberships, np.float32, self.n_clusters)
        with self._problem.resumed() as solution:
            require_memory(
                12 * len(self.labels) * self.n_clusters,
                f"The {len(self.labels):,} × {self.n_clusters:,} table of memberships",
                "Read .confidence, which has one value a sample.",
            )
            shares = support.coverage(solution.table, self._row_labels(solution), self.n_clusters)
            return solution.per_sample(support.memberships(solution.table, shares), 0)

    @_answer
    def linkage(self) -> np.ndarray | None:
        """The tree over all samples in SciPy's format, or None if the method builds none.

        Heights are 1 − similarity.
        """
        advice = "Call .cut(k) for other numbers of clusters."
        self.ensemble.table.require_whole("The linkage", advice)
        with self._problem.resumed() as solution:
            return solution.linkage(self.n_clusters)

    def __repr__(self) -> str:
        return (
            f"Consensus({len(self.labels):,} samples, {self.n_clusters:,} clusters, "
            f"method={self.method!r})"
        )

    def _repr_html_(self) -> str:
        members = f"{self.ensemble.n_members:,} members fused by {self.method!r}"
        return summary_html("Consensus", members, self.labels, self.stability)

    def _attributes(self) -> dict[str, Any]:
        # These belong to the result, so they are stored even if unread. So is the tree of "auto",
        # or its lack of one, since a later release may mean another method by that name.
        names = ["confidence", "stability"]
        if self.method == "auto" and not self.ensemble.table.is_chunked:
            names.append("linkage")
        for name in names:
            getattr(self, name)
        return {name: value for name, value in vars(self).items() if name != "classifier"}


def _totals(
    labels: np.ndarray, confidence: np.ndarray, n_clusters: int, counts: np.ndarray | None
) -> np.ndarray:
    """Each cluster's summed confidence, above its size."""
    terms = confidence if counts is None else confidence * counts, counts
    return np.array([np.bincount(labels + 1, each, n_clusters + 1)[1:] for each in terms])


def _totals_of_piece(
    n_clusters: int, counts: np.ndarray | None, verdicts: np.ndarray, first_row: int
) -> np.ndarray:
    own = None if counts is None else counts[first_row : first_row + len(verdicts)]
    return _totals(*split_verdicts(verdicts[:, 0]), n_clusters, own)
