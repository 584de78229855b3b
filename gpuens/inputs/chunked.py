"""Working through rows in pieces: in memory, streamed from the host, or on Dask."""

import math
import sys
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass
from functools import partial, reduce
from operator import add
from typing import Any, TypeAlias
from uuid import uuid4

import numpy as np

from gpuens import backend
from gpuens.backend.blocks import slices
from gpuens.backend.memory import require_memory, room_for
from gpuens.progress import progress

# A piece and its temporaries, with room left for other threads' pieces.
_PIECE_BYTES_PER_ITEM = 64
# Merging a few results at a time spares any one worker from holding them all.
_MERGED_AT_ONCE = 8

Step: TypeAlias = Callable[[Any, int], Any]
"""Work on a piece of rows, given the number of its first row. It may run in another process."""


def is_dask(value: Any) -> bool:
    """Whether this is any lazy Dask collection. Dask is not imported to find out."""
    return hasattr(type(value), "__dask_graph__") and value.__dask_graph__() is not None


def is_host_table(value: Any) -> bool:
    """Whether this is a 2-D array, memmap or DataFrame, whose rows can be read a run at a time."""
    pandas = sys.modules.get("pandas")
    kinds = (np.ndarray, pandas.DataFrame) if pandas else np.ndarray
    return isinstance(value, kinds) and value.ndim == 2 and 0 not in value.shape


def rows_within(rows: np.ndarray, start: int, count: int) -> slice:
    """Which of the sorted ``rows`` fall in a piece."""
    return slice(*np.searchsorted(rows, [start, start + count]))


@dataclass(frozen=True, eq=False)
class Chunked:
    """Rows that are worked on a piece at a time, and never held all at once.

    Each piece is sized by the free memory of the process and back end that work on it.
    """

    source: Any
    """An array, or a Dask array in known, non-empty chunks of whole rows."""
    extra_items: int = 0
    """How many values the work makes of each row."""

    @property
    def shape(self) -> tuple[int, int]:
        return self.source.shape

    @property
    def on_dask(self) -> bool:
        return is_dask(self.source)

    def map(self, step: Step, dtype: Any, width: int | None = None) -> Any:
        """The host rows that ``step`` makes: lazy on Dask, else a NumPy array."""
        tail = () if width is None else (width,)
        work = partial(_map_pieces, step, self.extra_items + sum(tail), np.dtype(dtype), tail)
        return self._on_blocks(work, dtype, tail) if self.on_dask else work(self.source, 0)

    def fold(self, step: Step, merge: Callable[[Any, Any], Any] = add) -> Any:
        """The results of ``step``, merged in the order of the rows."""
        work = partial(_fold_pieces, step, self.extra_items, merge)
        if not self.on_dask:
            return work(self.source, 0)
        import dask

        parts = list(self._on_blocks(work, object, ()).to_delayed())
        merge_all = dask.delayed(partial(reduce, merge), name=f"gpuens-merge-{uuid4().hex}")
        while len(parts) > 1:
            parts = [merge_all(parts[run]) for run in slices(len(parts), _MERGED_AT_ONCE)]
        return parts[0].compute()

    def take(self, rows: np.ndarray, read: Step) -> np.ndarray:
        """Some sorted rows on the host. ``read`` sees every piece, and so can check them all."""
        return np.concatenate(self.fold(partial(_take, rows, read)))

    def refusal(self, what: str, advice: str) -> Exception:
        """The error for work that needs all rows at once."""
        if self.on_dask:
            reason = "and these are in a Dask array"
            return TypeError(f"{what} needs every row in one process, {reason}. {advice}")
        return MemoryError(f"{what} needs every row in memory, and these do not fit. {advice}")

    def _on_blocks(self, work: Step, dtype: Any, tail: tuple[int, ...]) -> Any:
        import dask

        heights = self.source.chunks[0]
        # As a node of the graph, a model travels once a worker and outlives any of them.
        shared = dask.delayed(
            (work, np.cumsum([0, *heights])), name=f"gpuens-model-{uuid4().hex}", traverse=False
        )
        return self.source.map_blocks(
            _run_block,
            shared,
            name=f"gpuens-rows-{uuid4().hex}",
            chunks=(heights, *((width,) for width in tail)),
            drop_axis=[] if tail else [1],
            meta=np.empty((0, *tail), dtype),
        )


def _run_block(block: Any, shared: tuple[Step, np.ndarray], block_id: Any = None) -> Any:
    work, starts = shared
    return work(block, int(starts[block_id[0]]))


def _pieces(block: Any, extra_items: int) -> Generator[tuple[slice, Any], None, None]:
    n_rows, width = block.shape[0], block.shape[1] + extra_items
    wanted = min(n_rows * width, 4 * backend.active().CHUNK_ITEMS)
    items = room_for(wanted * _PIECE_BYTES_PER_ITEM) // _PIECE_BYTES_PER_ITEM
    with progress("Rows", n_rows, "rows") as advance:
        for rows in slices(n_rows, max(1, items // width)):
            yield rows, getattr(block, "iloc", block)[rows]
            advance(rows.stop - rows.start)


def _map_pieces(
    step: Step, extra_items: int, dtype: np.dtype, tail: tuple[int, ...], block: Any, start: int
) -> np.ndarray:
    n_rows = block.shape[0]
    what, advice = f"The result for {n_rows:,} rows", "Use a Dask array, in chunks that fit."
    require_memory(n_rows * math.prod(tail) * dtype.itemsize, what, advice, on_host=True)
    out = np.empty((n_rows, *tail), dtype)
    with closing(_pieces(block, extra_items)) as pieces:
        for rows, piece in pieces:
            result = step(piece, start + rows.start)
            if len(result) == len(out):
                return result
            out[rows] = result
    return out


def _fold_pieces(
    step: Step, extra_items: int, merge: Callable[[Any, Any], Any], block: Any, start: int
) -> Any:
    with closing(_pieces(block, extra_items)) as pieces:
        return reduce(merge, (step(piece, start + rows.start) for rows, piece in pieces))


def _take(rows: np.ndarray, read: Step, piece: Any, start: int) -> list[np.ndarray]:
    # A piece on the host need not visit the device for a few of its rows.
    with backend.use_backend(backend.get_backend() if backend.is_on_device(piece) else "numpy"):
        own = rows[rows_within(rows, start, piece.shape[0])] - start
        return [backend.to_host(read(piece, start)[own])]
