"""What each back end provides. Every algorithm is written once, on top of this.

Labels are int32, members by samples, with -1 for a missing label, called a *hole* for short.
``offsets`` is a host array that gives where each member's clusters start among all C clusters, and
ends with C. H is the 0/1 matrix of samples by clusters.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from gpuens.backend.indexing import offsets_of

Array: TypeAlias = Any
"""A NumPy or a CuPy array, whichever the back end in use works on."""

LEFT_OUT = -1
"""The k-means label of a point that a member must not see."""
UNASSIGNED = -2
"""The k-means label of a point before the first step."""
MAX_COORDINATE = 2.0**14
"""K-means points and centres stay within this, so that they fit half precision."""
MAX_TRIALS = 8
"""The most candidates that k-means++ tries for one centre."""
SPARSE_COLUMNS = 16
LINKAGE_RULES = ("average", "single", "complete")
MERGE_RULES = (*LINKAGE_RULES, "ward")
"""Ward's rule takes negated squared distances, so it is not offered for other similarities."""
FARTHEST = 2.0**50
"""Framed coordinates are clipped to this, so that float32 can still square them."""
# From 0, a leading hole and a leading 1 would hash to neighbouring keys, and rows would collide.
HASH_SALT = 0x2545F4914F6CDD1D
HASH_FACTOR = 0x1E3779B97F4A7C15
CELL_PANEL = 16
NO_POINT = 0x7FFFFFFF
VACANT = 0x7F800000 << 32 | NO_POINT
"""An entry of a list of neighbours that is infinitely far, and after every index."""


def score_tolerance(n_features: int) -> float:
    """The relative gap below which float32 scores |c|²/2 − x·c cannot rank two centres."""
    return 2.0**-19 * (1 + n_features / 64)


def pad_centres(offsets: np.ndarray, multiple: int) -> tuple[np.ndarray, np.ndarray]:
    """Pad each member's centres: the new offsets, and each slot's centre, or -1 for padding."""
    sizes = np.diff(offsets)
    padded = offsets_of(-(-sizes // multiple) * multiple)
    centres = np.arange(offsets[-1])
    sources = np.full(padded[-1], -1, np.int32)
    sources[centres + np.repeat(padded[:-1] - offsets[:-1], sizes)] = centres
    return padded, sources


class KMeansBatch(NamedTuple):
    """Several k-means problems over the same points."""

    points: Array
    """float32 (n, d), on a grid coarse enough that any weighted sum is exact in float64."""
    weights: Array | None
    """int32 (n,); None means ones."""
    offsets: np.ndarray
    features: Array | None
    """bool (m, d): the features that each member sees. Its centres are 0 in the others."""
    labels: Array
    """int32 (m, n), updated in place."""


class Cells(NamedTuple):
    """Points sorted into cells, each padded to whole panels. Stored models hold this layout."""

    panels: Array
    """float32 (panel, feature, `CELL_PANEL` points). The padding lies at infinity."""
    names: Array
    """int32: each slot's index among the points, or `NO_POINT`."""
    starts: Array
    """int32: each cell's first panel, and then the number of panels."""


class Assigner(Protocol):
    """The assignment step of a `KMeansBatch`, with the running totals of each cluster."""

    sums: Array
    counts: Array

    def member_groups(self) -> list[np.ndarray]:
        """The members, in groups that are best iterated each on its own, side by side."""

    def step(self, centres: Array, members: np.ndarray) -> np.ndarray:
        """One of Lloyd's iterations for the listed members, moving ``centres`` in place.

        A member with an empty cluster is relabelled but not moved. Returns, on the host, a row a
        member: whether a label changed, its empty clusters, and the sum of its squared moves.
        """

    def label(self, centres: Array, members: np.ndarray) -> None:
        """Give the members' points their nearest centres. Their totals are not kept up."""

    def residuals(self, centres: Array, members: np.ndarray) -> Array:
        """Each point's squared distance to its own centre, a row per listed member."""


class Backend(Protocol):
    """A module of primitives."""

    @property
    def xp(self) -> Any:
        """NumPy or CuPy."""

    @property
    def CHUNK_ITEMS(self) -> int:
        """How many values a temporary array should hold."""

    def describe(self) -> str:
        """The hardware in use."""

    def to_device(self, array: Any, dtype: Any = None) -> Array:
        """A host or device array as one of this back end, copied only if need be."""

    def to_host(self, array: Array) -> np.ndarray: ...

    def total_bytes(self) -> int:
        """The most memory that this process could have, however busy the machine is."""

    def free_bytes(self) -> int:
        """How much of that is free now."""

    def synchronize(self) -> None:
        """Wait for queued work; only timing needs this."""

    def eigh(self, matrix: Array) -> tuple[Array, Array]:
        """Eigenvalues, rising, and eigenvectors of a symmetric matrix. Raises on failure."""

    def side_by_side(self, task: Callable[[Any], Any], items: Sequence[Any], work: float) -> Any:
        """The list of ``task(item)``: on threads, if that helps with this many operations."""

    def enter_frame(self, X: Array, origin: np.ndarray, scale: float, rounder: float) -> Array:
        """(X − origin) · scale, clipped, plus and then minus ``rounder``: float64 into float32."""

    def hash_rows(self, labels: Array) -> Array:
        """A 64-bit key for each sample. Stored models hold these, so they must never change."""

    def best_matches(self, labels: Array, offsets: np.ndarray, rows: Array) -> tuple[Array, Array]:
        """For each sample, the first of ``rows`` to share the most clusters with it; how many."""

    def match_share(
        self,
        left: Array,
        right: Array,
        n_labels: int,
        has_holes: bool,
        weighting: tuple[Array, Array] | None = None,
    ) -> Array:
        """Members that give two samples one label, over members that label both; else 0.

        ``weighting`` is ``(gains, votes)``. A match then earns the left sample's gain in that
        member (float32, shaped as ``left``, 0 at holes) and a member counts as its vote.
        """

    def overlap(
        self,
        left: Array,
        left_offsets: np.ndarray,
        right: Array,
        right_offsets: np.ndarray,
        weights: Array | None,
    ) -> Array:
        """Hᵀ diag(weights) H between two sets of members, exactly, in int64."""

    def jaccard(self, labels: Array, offsets: np.ndarray, weights: Array | None) -> Array:
        """Intersection over union of every two clusters, in float32."""

    def sum_triples(self, jaccard: Array, weights: Array) -> Array:
        """W(a, b) = Σ over c of weights(c) · min(J(a, c), J(b, c)), in float32."""

    def sum_over_clusters(self, labels: Array, offsets: np.ndarray, values: Array) -> Array:
        """H @ values, in float32."""

    def sum_over_samples(self, labels: Array, offsets: np.ndarray, values: Array) -> Array:
        """Hᵀ @ values, from float32 into float64."""

    def sparse_product(
        self, graph: tuple[Array, Array, Array], values: Array, minus: Array | None
    ) -> Array:
        """graph @ values − minus, written over ``minus``; all float32 and C-contiguous.

        ``graph``, of any shape, is int32 row starts, int32 columns and weights. The width of
        ``values`` is a multiple of `SPARSE_COLUMNS`.
        """

    def seed_centres(
        self,
        pool: Array,
        weights: Array,
        features: Array | None,
        offsets: np.ndarray,
        n_trials: np.ndarray,
        uniforms: np.ndarray,
    ) -> Array:
        """Greedy k-means++: the row of ``pool`` that starts each centre of each member.

        ``weights`` is members by rows, and ``uniforms`` is centres by `MAX_TRIALS`.
        """

    def assigner(self, batch: KMeansBatch) -> Assigner: ...

    def nearest_neighbours(
        self, points: Array, k: int, queries: Array | None
    ) -> tuple[Array, Array]:
        """Each query's k nearest points, in order: int32 indices and float32 squared distances.

        Without ``queries`` the points ask, and none is its own neighbour.
        """

    def exact_search_is_cheap(self, n: int, d: int) -> bool:
        """Whether `nearest_neighbours` among n points in d dimensions is as fast as an index."""

    def nearest_in_cells(self, cells: Cells, queries: Array, probes: Array, k: int) -> Array:
        """Each query's k nearest points in the distinct cells of its row of int32 ``probes``.

        An int64 entry holds the float32 squared distance's bits above the point's name. Rows rise,
        and are filled up with `VACANT`. Any probe but the first may be `NO_POINT`.
        """

    def leiden(
        self,
        graph: tuple[Array, Array, Array],
        loops: Array,
        prices: np.ndarray,
        seeds: np.ndarray,
        labels: Array,
        n_iterations: int,
    ) -> None:
        """Improve each row of ``labels`` in place, into connected communities numbered from 0.

        ``graph`` is laid out as for `sparse_product`, and is symmetric, with weights in (0, 1]. Its
        diagonal is kept apart, in the float64 ``loops``. Two nodes of one community earn their
        edge, and pay the member's price times both their strengths: their row sums with the loops.
        """

    def agglomerate(
        self, similarity: Array, sizes: Array, rule: str
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Merge until one cluster is left, overwriting the float32 ``similarity``.

        Returns, on the host, a row of each side of every merge, and their similarity. A merge
        comes after those that built its sides, and is never more similar than they are.
        """
