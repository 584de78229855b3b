"""Approximate nearest neighbours in near-linear time, by an inverted file.

The points are sorted into small k-means cells, and a query looks only in the cells with the nearest
centres. Many centres are sorted into cells in their turn. A small group that lies apart may get no
centre, and be scattered over many cells. So the *strays*, the points farthest from their centres,
are listed once more, and a query that is as far from every centre looks at all of them.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from gpuens import backend
from gpuens.backend import Array
from gpuens.backend.blocks import row_chunks
from gpuens.backend.indexing import offsets_of
from gpuens.backend.interface import CELL_PANEL, NO_POINT, VACANT, Cells
from gpuens.backend.memory import require_memory
from gpuens.inputs.arguments import check_count
from gpuens.solvers.copies import distinct_points
from gpuens.solvers.neighbours import nearest_neighbours
from gpuens.storage import stored_as

MOST_NEIGHBOURS = 32
# Enough to find nine in ten nearest points among 40,000 images of digits.
DEFAULT_PROBES = 4
# Smaller cells waste less of a search, but their centres take longer to rank.
_CELL_SIZE = 96
# Up to this many points, looking at all of them costs no more than ranking cells first.
_ONE_CELL = 1536
# Centres that are better than this buy no recall that a further probe would not buy for less.
_TRAINING_ROWS_PER_CELL = 32
_LLOYD_STEPS = 2
# There are few cells of centres, so this many reach nearly all of a query's nearest centres.
_UPPER_PROBES = 16
# Only copies, which no centre can part, fill a cell like this.
_CROWDED = 16 * _CELL_SIZE
# The graph's probes are set by a trial, whose error is about 0.005. The cap keeps time linear.
_TRIAL_ROWS = 256
_RECALL = 0.975
_FEWEST_PROBES, _MOST_PROBES = 4, 64


stored_as("cells")(Cells)


@stored_as("neighbour index")
@dataclass(frozen=True, eq=False, repr=False)
class NeighbourIndex:
    """Framed points, laid out for searching. `build` leaves all its arrays on the host."""

    levels: tuple[Cells, ...]
    """The first is one cell. Each one's points are the centres of the next one's cells."""
    strays: Cells
    stray_distance: float
    """The squared distance from its centre past which a point is a stray."""
    n_points: int

    @classmethod
    def build(cls, points: Array) -> Self:
        """Index float32 points that lie in one `Frame`. The same points give the same index."""
        ops = backend.active()
        if points.ndim != 2 or not points.size:
            raise ValueError(f"An index needs a table of points, not shape {points.shape}.")
        index = _build(ops.to_device(points, np.float32))[0]
        *levels, strays = (Cells(*map(ops.to_host, part)) for part in (*index.levels, index.strays))
        return cls(tuple(levels), strays, index.stray_distance, index.n_points)

    def nearest(
        self, queries: Array, k: int = 1, n_probes: int = DEFAULT_PROBES
    ) -> tuple[Array, Array]:
        """Near points for each query, as `nearest_neighbours` gives them, on the back end.

        A query looks in ``n_probes`` cells of about a hundred points; more take longer and miss
        less. Its answer does not depend on the other queries, and includes a point equal to it.
        """
        ops = backend.active()
        k, n_probes = _check_k(k, self.n_points), check_count("n_probes", n_probes)
        d = self.strays.panels.shape[1]
        if queries.ndim != 2 or queries.shape[1] != d:
            raise ValueError(f"The queries must have {d} features, but have shape {queries.shape}.")
        *levels, strays = (Cells(*map(ops.to_device, part)) for part in (*self.levels, self.strays))
        index = NeighbourIndex(tuple(levels), strays, self.stray_distance, self.n_points)
        return _unpack(_search(index, ops.to_device(queries, np.float32), k, n_probes))


def approximate_neighbours(points: Array, k: int) -> tuple[Array, Array]:
    """As `nearest_neighbours` without queries, but a few neighbours may give way to farther ones.

    The search is exact where that is about as cheap. Elsewhere a trial on a few rows sets the
    effort that finds 97.5% of the neighbours. Noise in many dimensions meets a cap first.
    """
    ops = backend.active()
    xp, n = ops.xp, len(points)
    k = _check_k(k, n - 1)
    if n <= _ONE_CELL or ops.exact_search_is_cheap(*points.shape):
        return nearest_neighbours(points, k)
    require_memory(
        n * (24 * k + 12 * points.shape[1]), f"Listing neighbours of {n:,} rows", "Use fewer rows."
    )
    index, homes = _build(points)
    n_probes = _probes_needed(index, points, homes, k + 1)
    indices, squared = xp.empty((n, k), np.int32), xp.empty((n, k), np.float32)
    # The points of one cell visit much the same cells, so they ask together.
    order = xp.argsort(homes, kind="stable")
    for chunk in row_chunks(n, k):
        rows = order[chunk]
        found = _search(index, points.take(rows, axis=0), k + 1, n_probes)
        is_past_self = xp.cumsum(_names(found[:, :k]) == rows[:, None], axis=1, dtype=np.int32) > 0
        indices[rows], squared[rows] = _unpack(xp.where(is_past_self, found[:, 1:], found[:, :k]))
    return indices, squared


def _check_k(k: int, available: int) -> int:
    k, most = check_count("k", k), min(available, MOST_NEIGHBOURS)
    if k > most:
        raise ValueError(f"k={k} is more than the {most} neighbours that can be listed.")
    return k


def _names(entries: Array) -> Array:
    return entries.astype(np.int32)


def _distances(entries: Array) -> Array:
    return (entries >> 32).astype(np.int32).view(np.float32)


def _unpack(entries: Array) -> tuple[Array, Array]:
    return _names(entries), _distances(entries)


def _descend(levels: tuple[Cells, ...], queries: Array, k: int, n_probes: int) -> Array:
    """The entries of each query's k nearest points in ``n_probes`` cells of the last level."""
    ops = backend.active()
    *upper, cells = levels
    probes = ops.xp.zeros((len(queries), 1), np.int32)
    if upper:
        n_probes = min(n_probes, len(cells.starts) - 1)
        probes = _names(_descend(tuple(upper), queries, n_probes, _upper_probes(n_probes)))
    return ops.nearest_in_cells(cells, queries, probes, k)


def _upper_probes(n_probes: int) -> int:
    return max(_UPPER_PROBES, n_probes // 4)


def _search(index: NeighbourIndex, queries: Array, k: int, n_probes: int) -> Array:
    """Each query's k entries, none of them vacant."""
    ops = backend.active()
    xp, upper, cells = ops.xp, index.levels[:-1], index.levels[-1]
    if not upper:
        return _descend(index.levels, queries, k, 1)
    n_probes = min(n_probes, len(cells.starts) - 1)
    entries = xp.empty((len(queries), k), np.int64)
    for rows in row_chunks(len(queries), n_probes + k):
        asking = queries[rows]
        centres = _descend(upper, asking, n_probes, _upper_probes(n_probes))
        found = ops.nearest_in_cells(cells, asking, _names(centres), k)
        far = xp.flatnonzero(_distances(centres[:, 0]) > index.stray_distance)
        if len(far):
            found[far] = _merge(found[far], _descend((index.strays,), asking[far], k, 1))
        short = xp.flatnonzero(found[:, -1] == VACANT)
        if len(short):
            found[short] = _descend((_as_one_cell(cells),), asking[short], k, 1)
        entries[rows] = found
    return entries


def _merge(left: Array, right: Array) -> Array:
    xp = backend.active().xp
    both = xp.sort(xp.concatenate([left, right], axis=1), axis=1)
    both[:, 1:] = xp.where(both[:, 1:] == both[:, :-1], VACANT, both[:, 1:])
    return xp.sort(both, axis=1)[:, : left.shape[1]]


def _as_one_cell(cells: Cells) -> Cells:
    return cells._replace(starts=cells.starts[:: len(cells.starts) - 1].copy())


def _probes_needed(index: NeighbourIndex, points: Array, homes: Array, k: int) -> int:
    """How many cells hold enough of the true neighbours of a few of the points."""
    ops = backend.active()
    upper, cells = index.levels[:-1], index.levels[-1]
    trial = points[_spread_rows(len(points), _TRIAL_ROWS, seed=1)]
    wanted = homes[_names(_descend((_as_one_cell(cells),), trial, k, 1))[:, 1:]]
    probes = _names(_descend(upper, trial, _MOST_PROBES, _UPPER_PROBES))
    found = ops.to_host((wanted[:, :, None] == probes[:, None]).sum(axis=(0, 1))).cumsum()
    needed = 1 + np.searchsorted(found, _RECALL * wanted.size)
    return int(np.clip(needed, _FEWEST_PROBES, _MOST_PROBES))


def _spread_rows(n: int, count: int, seed: int) -> Array:
    """Drawn by a fixed seed, since even steps could fall in with a period of the data."""
    return backend.active().to_device(np.random.default_rng(seed).choice(n, count, replace=False))


def _build(points: Array) -> tuple[NeighbourIndex, Array]:
    """An index whose arrays are on the back end, and each point's cell."""
    xp, n = backend.active().xp, len(points)
    levels, homes, squared = _sort_into_levels(points)
    # Enough for a hundred small groups, and few enough that all their pairs take linear time.
    n_strays = min(n // 4, max(1500, 8 * math.isqrt(n)))
    limit = float(xp.partition(squared, n - n_strays - 1)[n - n_strays - 1])
    rows = xp.flatnonzero(squared > limit)
    strays = _lay_out(points, rows, xp.zeros(len(rows), np.int32), 1)
    return NeighbourIndex(levels, strays, limit, n), homes


def _sort_into_levels(points: Array) -> tuple[tuple[Cells, ...], Array, Array]:
    """The levels; each point's cell; and its squared distance from that cell's centre."""
    xp, n = backend.active().xp, len(points)
    rows = xp.arange(n)
    if n <= _ONE_CELL:
        homes = xp.zeros(n, np.int32)
        return (_lay_out(points, rows, homes, 1),), homes, xp.zeros(n, np.float32)
    centres = _place_centres(points)
    upper, homes, squared = _nearest_centres(centres, points)
    if int(xp.bincount(homes).max()) > _CROWDED:
        rows = _without_spare_copies(points)
    return (*upper, _lay_out(points, rows, homes[rows], len(centres))), homes, squared


def _nearest_centres(centres: Array, points: Array) -> tuple[tuple[Cells, ...], Array, Array]:
    levels = _sort_into_levels(centres)[0]
    chunks = row_chunks(len(points), _UPPER_PROBES)
    found = [_descend(levels, points[rows], 1, _UPPER_PROBES)[:, 0] for rows in chunks]
    return levels, *_unpack(backend.active().xp.concatenate(found))


def _place_centres(points: Array) -> Array:
    """A few of Lloyd's steps from random rows, which make cells of about one size.

    K-means++ would take time n · cells, and would spend centres on the sparse places.
    """
    ops = backend.active()
    n_cells = len(points) // _CELL_SIZE
    sample = points[_spread_rows(len(points), _TRAINING_ROWS_PER_CELL * n_cells, seed=0)]
    centres = sample[:n_cells]
    for _ in range(_LLOYD_STEPS):
        homes = _nearest_centres(centres, sample)[1]
        sizes = ops.xp.bincount(homes, minlength=len(centres))
        sums = ops.sum_over_samples(homes[None], offsets_of([len(centres)]), sample)
        centres = (sums[sizes > 0] / sizes[sizes > 0][:, None]).astype(np.float32)
    return centres


def _without_spare_copies(points: Array) -> Array:
    """Ties go to the lower index, so only the first few copies of a point are ever listed."""
    groups = distinct_points(points)[0]
    order = np.argsort(groups, kind="stable")
    turns = np.arange(len(order)) - offsets_of(np.bincount(groups))[groups[order]]
    return backend.active().to_device(order[turns <= MOST_NEIGHBOURS])


def _lay_out(points: Array, rows: Array, homes: Array, n_cells: int) -> Cells:
    """Put each of the ``rows`` in its home."""
    ops = backend.active()
    xp, order = ops.xp, ops.xp.argsort(homes, kind="stable")
    rows, homes = rows[order], homes[order]
    firsts = ops.to_host(xp.searchsorted(homes, xp.arange(n_cells + 1, dtype=np.int32)))
    starts = offsets_of(-(-np.diff(firsts) // CELL_PANEL))
    slots = xp.arange(len(rows)) + ops.to_device(starts * CELL_PANEL - firsts)[homes]
    names = xp.full(int(starts[-1]) * CELL_PANEL, NO_POINT, np.int32)
    names[slots] = rows
    padded = points.take(xp.minimum(names, len(points) - 1), axis=0)
    padded[names == NO_POINT] = np.inf
    panels = padded.reshape(-1, CELL_PANEL, points.shape[1]).transpose(0, 2, 1)
    return Cells(xp.ascontiguousarray(panels), names, ops.to_device(starts, np.int32))
