"""ConsensusClustering on a local Dask cluster, over data that is generated lazily.

python -m benchmarks.distributed
"""

from collections.abc import Iterator
from time import perf_counter
from typing import Any

import numpy as np

from benchmarks.common import ari, duration, print_table, run_sections
from gpuens import ConsensusClustering

N_FEATURES = 16
N_BLOBS = 10
CENTRES = np.random.default_rng(0).uniform(-10, 10, (N_BLOBS, N_FEATURES)).astype(np.float32)


def _scatter(classes: np.ndarray, block_id: Any = None) -> np.ndarray:
    rng = np.random.default_rng([1, block_id[0]])
    return CENTRES[classes] + rng.standard_normal((len(classes), N_FEATURES), np.float32)


def _blobs(n: int, chunk: int) -> tuple[Any, Any]:
    """Lazy points and their classes. Rows are sorted by class, so no chunk resembles the whole."""
    import dask.array as da

    classes = (da.arange(n, chunks=chunk) * N_BLOBS // n).astype(np.int8)
    chunks, meta = (classes.chunks[0], (N_FEATURES,)), np.empty((0, 0), np.float32)
    return classes.map_blocks(_scatter, new_axis=1, chunks=chunks, meta=meta), classes


def _peak_gigabytes() -> float:
    """Read from /proc, since ``ru_maxrss`` starts at the peak of the parent process."""
    try:
        with open("/proc/self/status", encoding="ascii") as lines:
            return next(int(line.split()[1]) for line in lines if "VmHWM" in line) * 1024 / 1e9
    except OSError:
        return float("nan")


def _fit(n: int, chunk: int) -> tuple[float, float]:
    """The time until every row's label and confidence is in the workers' memory, and the ARI."""
    X, classes = _blobs(n, chunk)
    start = perf_counter()
    model = ConsensusClustering(N_BLOBS, random_state=0, verbose=False).fit(X)
    time = perf_counter() - start
    return time, ari(classes.compute(), model.labels_.astype(np.int8).compute())


def scaling(options: Any) -> None:
    """One-thread workers limited to 1 GB each, on 16 float32 features in 10 blobs"""
    from distributed import Client, LocalCluster

    small, large, chunk = (1_000, 4_000, 500) if options.quick else (2_000_000, 20_000_000, 250_000)
    times = {}

    def rows() -> Iterator[list[Any]]:
        for workers, sizes in (2, [small, large]), (1, [large]):
            with (
                LocalCluster(
                    n_workers=workers,
                    threads_per_worker=1,
                    memory_limit="1GB",
                    host="127.0.0.1",
                    dashboard_address=None,
                ) as cluster,
                Client(cluster) as client,
            ):
                _fit(small // 20, small // 160)  # each worker loads the compiled loops
                for n in sizes:
                    times[workers, n], score = _fit(n, chunk)
                    peak = max(client.run(_peak_gigabytes).values())
                    yield [f"{n:,}", workers, duration(times[workers, n]), score, peak]

    print_table(["rows", "workers", "fit", "ARI", "peak GB of a worker"], rows())
    print(f"\n{large // small}× the rows take {times[2, large] / times[2, small]:.2f}× the time.")
    print(f"Two workers are {times[1, large] / times[2, large]:.2f}× as fast as one.")


if __name__ == "__main__":
    run_sections(__doc__, [scaling])
