"""The steps that ``cluster``, ``combine`` and ``choose-k`` share."""

import sys
import warnings
from argparse import Namespace
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.preprocessing import StandardScaler

from gpuens.cli import figures, results
from gpuens.cli.destinations import check_destinations, write_all
from gpuens.cli.messages import counted, tell
from gpuens.cli.tables import read_samples
from gpuens.progress import verbosity

_LISTED_SIZES = 12


class Job:
    """Making one checks where the results will go, and only then reads the input."""

    def __init__(self, options: Namespace, holds_labels: bool = False) -> None:
        self.options = options
        self.output = None if str(options.output) == "-" else options.output
        self._check_destinations()
        samples = read_samples(options, holds_labels)
        self.ids, self.values = samples.ids, samples.values
        n, width = self.values.shape
        shape = (
            f"{counted(n, 'sample')}, {counted(width, 'labeling' if holds_labels else 'feature')}"
        )
        self.say(f"Read {'; '.join([shape, *samples.notes])}.")
        self._warn_of_repeated_ids()
        if isinstance(options.k, int) and options.k > n:
            raise ValueError(
                f"-k {options.k} is more than the {counted(n, 'sample')}. Lower it, or check "
                f"whether samples are rows, or columns as --transpose takes them."
            )
        if not holds_labels and options.scale:
            self.values = StandardScaler().fit_transform(self.values)

    def _check_destinations(self) -> None:
        options = self.options
        named = {"-o": self.output, "--table": getattr(options, "table", None)}
        paths = {flag: path for flag, path in named.items() if path}
        for flag, path in paths.items():
            results.check_table_name(flag, path)
        if options.plot:
            figures.check_figure_name(options.plot)
            paths["--plot"] = options.plot
        check_destinations(options.file, paths)

    def _warn_of_repeated_ids(self) -> None:
        if self.ids and len(set(self.ids)) < len(self.ids):
            name, count = Counter(self.ids).most_common(1)[0]
            message = f"Some ids repeat, such as {name!r} ({count:,} times). Every sample is kept."
            warnings.warn(message, stacklevel=1)

    def say(self, message: str) -> None:
        if not self.options.quiet:
            tell(message)

    def progress(self) -> Any:
        return verbosity(False if self.options.quiet else "auto")

    def given(self, **parameters: Any) -> dict[str, Any]:
        """Those that the user set, so that the others keep the library's defaults."""
        parameters["random_state"] = self.options.seed
        return {name: value for name, value in parameters.items() if value is not None}

    def clusters(self, labels: np.ndarray, confidence: np.ndarray) -> bytes:
        sizes = np.bincount(labels + 1)
        listed = ", ".join(map(str, sizes[1 : _LISTED_SIZES + 1]))
        listed += ", …" * (len(sizes) > _LISTED_SIZES + 1)
        unlabelled = f"; cluster -1 holds {sizes[0]:,} with no label" if sizes[0] else ""
        self.say(f"Found {counted(len(sizes) - 1, 'cluster')} of {listed} samples{unlabelled}.")
        separator = results.separator_for(self.output)
        return results.format_clusters(
            self.ids, labels, confidence, self.options.id_style, separator
        )

    def deliver(self, result: Any, contents: dict[Path | None, bytes]) -> None:
        """Write the files, and the plot of the result. The key None is standard output."""
        files = {path: content for path, content in contents.items() if path}
        if self.options.plot:
            files[self.options.plot] = figures.render(result, self.options.plot)
        write_all(files)
        remaining = memoryview(contents.get(None, b""))
        while remaining:
            # A pipe that closes midway takes a part without an error; the next write has it.
            remaining = remaining[sys.stdout.buffer.write(remaining) :]
