"""How fast the command line reads a table, beside pandas.read_csv."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.common import duration, print_table, run_sections, seconds
from gpuens.cli.tables import Source, read_samples

_DISTINCT_CELLS = 1_000_000


def _write(path: Path, command: str, n: int, width: int, quote: str, gaps: float) -> None:
    """Rows repeat under new ids, since writing them takes far longer than reading them."""
    rng = np.random.default_rng(0)
    shape = min(n, _DISTINCT_CELLS // width), width
    values = (
        rng.normal(size=shape).round(6) if command == "cluster" else rng.integers(20, size=shape)
    )
    frame = pd.DataFrame(values).mask(rng.random(shape) < gaps) if gaps else pd.DataFrame(values)
    rows = frame.to_csv(header=False, index=False).splitlines()
    with path.open("w", encoding="utf-8") as file:
        file.write(",".join(["id", *(f"x{at}" for at in range(width))]) + "\n")
        file.writelines(f"{quote}s{at}{quote},{rows[at % len(rows)]}\n" for at in range(n))


def _measure(command: str, n: int, width: int, quote: str = "", gaps: float = 0) -> tuple[str, ...]:
    with TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        _write(path, command, n, width, quote, gaps)
        source = Source(path, "labels" if command == "combine" else "numbers")
        ours = seconds(lambda: read_samples(source), 3, warm_up=False)
        theirs = seconds(lambda: pd.read_csv(path, index_col=0).to_numpy(), 3, warm_up=False)
        kind = "labels" if command == "combine" else "features"
        kind += ", quoted ids" * bool(quote) + f", {gaps:.0%} missing" * bool(gaps)
        size = f"{path.stat().st_size / 1e6:.0f} MB"
        return f"{n:,} × {width:,} {kind}", size, duration(ours), duration(theirs)


def reading(options: Namespace) -> None:
    """Reading a CSV file with a header and ids into an array"""
    shrink = 1000 if options.quick else 1

    def rows() -> Iterator[tuple[str, ...]]:
        yield _measure("cluster", 100_000 // shrink, 32)
        yield _measure("cluster", 1_000_000 // shrink, 32)
        yield _measure("cluster", 1_000_000 // shrink, 32, quote='"')
        yield _measure("cluster", 1_000_000 // shrink, 32, gaps=0.02)
        yield _measure("cluster", 500, 20_000 // shrink)
        yield _measure("combine", 1_000_000 // shrink, 32)

    print_table(["table", "size", "gpuens", "pandas.read_csv"], rows())


if __name__ == "__main__":
    run_sections(__doc__, [reading])
