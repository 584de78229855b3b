"""What ``cluster``, ``combine`` and ``choose-k`` tell the user, and the files that they write."""

import sys
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from gpuens.cli import figures, results
from gpuens.cli.destinations import check_destinations, write_all
from gpuens.cli.messages import counted, tell
from gpuens.cli.tables.samples import Samples
from gpuens.progress import verbosity

# About as many sizes as fit on one line of a terminal.
_LISTED_SIZES = 12


@dataclass
class Report:
    """Making one checks where the results will go, so make it before reading the input."""

    source: Path
    output: Path | None
    """None is standard output."""
    plot: Path | None
    id_style: str
    quiet: bool
    table: Path | None = None

    def __post_init__(self) -> None:
        self.output = None if str(self.output) == "-" else self.output
        named = {"-o": self.output, "--table": self.table}
        paths = {flag: path for flag, path in named.items() if path}
        for flag, path in paths.items():
            results.check_table_name(flag, path)
        if self.plot:
            figures.check_figure_name(self.plot)
            paths["--plot"] = self.plot
        check_destinations(self.source, paths)

    def say(self, message: str) -> None:
        if not self.quiet:
            tell(message)

    def progress(self) -> Any:
        return verbosity(False if self.quiet else "auto")

    def announce(self, samples: Samples, column: str, k: int | None = None) -> None:
        """Say what was read, with a word for what a column is, and check it against -k."""
        n, width = samples.values.shape
        shape = f"{counted(n, 'sample')}, {counted(width, column)}"
        self.say(f"Read {'; '.join([shape, *samples.notes])}.")
        if samples.ids and len(set(samples.ids)) < len(samples.ids):
            name, count = Counter(samples.ids).most_common(1)[0]
            message = f"Some ids repeat, such as {name!r} ({count:,} times). Every sample is kept."
            warnings.warn(message, stacklevel=1)
        if k is not None and k > n:
            raise ValueError(
                f"-k {k} is more than the {counted(n, 'sample')}. Lower it, or check "
                f"whether samples are rows, or columns as --transpose takes them."
            )

    def clusters(
        self, ids: Sequence[str] | None, labels: np.ndarray, confidence: np.ndarray
    ) -> bytes:
        sizes = np.bincount(labels + 1)
        listed = ", ".join(map(str, sizes[1 : _LISTED_SIZES + 1]))
        listed += ", …" * (len(sizes) > _LISTED_SIZES + 1)
        unlabelled = f"; cluster -1 holds {sizes[0]:,} with no label" if sizes[0] else ""
        self.say(f"Found {counted(len(sizes) - 1, 'cluster')} of {listed} samples{unlabelled}.")
        separator = results.separator_for(self.output)
        return results.format_clusters(ids, labels, confidence, self.id_style, separator)

    def deliver(self, result: Any, contents: dict[Path | None, bytes]) -> None:
        """Write the files, and the plot of the result. The key None is standard output."""
        files = {path: content for path, content in contents.items() if path}
        if self.plot:
            files[self.plot] = figures.render(result, self.plot)
        write_all(files)
        remaining = memoryview(contents.get(None, b""))
        while remaining:
            # A pipe that closes midway takes a part without an error; the next write has it.
            remaining = remaining[sys.stdout.buffer.write(remaining) :]
