"""Working through rows in pieces, so that temporary arrays stay small."""

from collections.abc import Iterator

from gpuens import backend


def row_chunks(n_rows: int, items_per_row: int, min_rows: int = 1) -> Iterator[slice]:
    """Consecutive slices whose temporaries suit the back end's caches and memory."""
    step = max(min_rows, backend.active().CHUNK_ITEMS // max(1, int(items_per_row)))
    for start in range(0, n_rows, step):
        yield slice(start, min(start + step, n_rows))
