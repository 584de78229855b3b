"""Timing, data and tables for all benchmarks."""

import argparse
import csv
import multiprocessing
import resource
import sys
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import normalize, scale

from gpuens import backend


def run_sections(description: str | None, sections: Sequence[Callable[[Any], None]]) -> None:
    """The command line of a benchmark: it runs the named sections, or all of them."""
    by_name = {section.__name__: section for section in sections}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("sections", nargs="*", help=f"any of: {', '.join(by_name)}")
    parser.add_argument("--data", type=Path, help="the folder that holds sets/ and pools/")
    parser.add_argument("--quick", action="store_true", help="toy sizes, to check that it runs")
    options = parser.parse_args()
    if unknown := set(options.sections) - set(by_name):
        parser.error(f"no such section: {', '.join(sorted(unknown))}")
    print(f"Back end: {backend.get_backend()} ({backend.active().describe()})")
    for name in options.sections or by_name:
        print(f"\n## {by_name[name].__doc__}\n", flush=True)
        by_name[name](options)


def seconds(job: Callable[[], Any], repeats: int = 3, warm_up: bool = True) -> float:
    """The median time of a job, with the device's queue drained."""
    times = []
    for _ in range(repeats + warm_up):
        backend.active().synchronize()
        start = perf_counter()
        job()
        backend.active().synchronize()
        times.append(perf_counter() - start)
    return float(np.median(times[warm_up:]))


def _with_peak(job: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    result = job(*arguments)
    unit = 1 if sys.platform == "darwin" else 1024
    return result, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def in_new_process(job: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    """A module-level function's result, and the peak host memory in GB of a process that ran it."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(_with_peak, job, *arguments).result()


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Markdown, a row at a time as the rows are measured."""
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        cells = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)


def duration(time: float) -> str:
    return f"{time * 1e3:.3g} ms" if time < 0.9995 else f"{time:.3g} s"


def _folder(data: Path | None, name: str) -> Path:
    if data is None or not (data / name).is_dir():
        raise SystemExit(f"This needs --data DIR, where DIR holds {name}/; see docs/benchmarks.md.")
    return data / name


def read_tsv(data: Path | None, folder: str, file: str) -> dict[str, dict[str, str]]:
    """Rows by their first cell."""
    with (_folder(data, folder) / file).open(encoding="utf-8") as lines:
        return {next(iter(row.values())): row for row in csv.DictReader(lines, delimiter="\t")}


def load_set(data: Path | None, name: str, scaled: bool = True) -> tuple[np.ndarray, np.ndarray]:
    """Features and classes, shuffled, since many files are sorted by class."""
    with np.load(_folder(data, "sets") / f"{name}.npz") as file:
        X, y = file["X"].astype(np.float64), file["y"]
    scaling = read_tsv(data, "sets", "index.tsv")[name]["scaling"] if scaled else "none"
    X = {"none": np.asarray, "unit": normalize, "zscore": scale, "log1p": np.log1p}[scaling](X)
    order = np.random.default_rng(0).permutation(len(X))
    return X[order], y[order]


def load_pool(data: Path | None, name: str) -> tuple[np.ndarray, np.ndarray]:
    """100 published k-means members, samples by members, and the classes."""
    with np.load(_folder(data, "pools") / f"{name}.npz") as file:
        return file["members"], file["y"]


def n_classes(y: np.ndarray) -> int:
    return len(np.unique(y[y >= 0]))


def ari(y: np.ndarray, labels: np.ndarray) -> float:
    """Rows of class -1 are noise, and are not scored."""
    return float(adjusted_rand_score(y[y >= 0], labels[y >= 0]))
