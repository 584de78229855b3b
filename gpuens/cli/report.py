"""What the commands tell the user, and the files that they write."""

import re
import sys
import warnings
from argparse import Namespace
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

import numpy as np

from gpuens.cli import figures, results
from gpuens.cli.destinations import check_destinations, write_all
from gpuens.cli.messages import counted, listed, tell
from gpuens.cli.tables import Samples
from gpuens.progress import verbosity

_GENES = re.compile(r"(gene|probe|symbol|id_ref).*|ENS[A-Z]*G\d+.*", re.IGNORECASE)


@dataclass
class Report:
    """Making one checks where the results will go, so make it before reading the input."""

    file: Path
    output: Path | None
    """None is standard output."""
    id_style: str
    quiet: bool
    model: Path | None = None
    page: Path | None = None
    plot: Path | None = None
    table: Path | None = None
    save: Path | None = None

    @classmethod
    def of(cls, options: Namespace) -> Self:
        names = {field.name for field in fields(cls)}
        return cls(**{name: value for name, value in vars(options).items() if name in names})

    def __post_init__(self) -> None:
        self.output = None if str(self.output) == "-" else self.output
        named = {"-o": self.output, "--table": self.table}
        paths = {flag: path for flag, path in named.items() if path}
        for flag, path in paths.items():
            results.check_table_name(flag, path)
        if self.plot:
            figures.check_figure_name(self.plot)
            paths["--plot"] = self.plot
        if self.page:
            if self.page.suffix.lower() not in (".html", ".htm"):
                raise ValueError(f"--report {self.page}: end the name in .html.")
            paths["--report"] = self.page
        if self.save:
            paths["--save"] = self.save
        inputs = {"the input": Path("/dev/stdin") if str(self.file) == "-" else self.file}
        check_destinations(inputs | ({"the model": self.model} if self.model else {}), paths)

    def say(self, message: str) -> None:
        if not self.quiet:
            tell(message)

    def progress(self) -> Any:
        return verbosity(False if self.quiet else "auto")

    def announce(self, samples: Samples, column: str, k: int | None = None) -> None:
        """Say what was read, with a word for what a column is, and check it against -k."""
        n, width = samples.values.shape
        shape = f"{counted(n, 'sample')}, {counted(width, column)}"
        notes = [shape, *samples.notes]
        if samples.ids and _GENES.fullmatch(samples.id_column or samples.ids[0]):
            notes.append("the rows look like genes: to cluster the columns, add --transpose")
        self.say(f"Read {'; '.join(notes)}.")
        if samples.ids and len(set(samples.ids)) < len(samples.ids):
            name, count = Counter(samples.ids).most_common(1)[0]
            message = f"Some ids repeat, such as {name!r} ({count:,} times). Every sample is kept."
            warnings.warn(message, stacklevel=1)
        if k is not None and k > n:
            raise ValueError(
                f"-k {k} is more than the {counted(n, 'sample')}. Lower it, or check "
                f"whether samples are rows, or columns as --transpose takes them."
            )

    def summarise(self, labels: np.ndarray, n_known: int | None = None) -> None:
        """``n_known`` is the number of clusters of the model that predicted these labels."""
        outside, *sizes = np.bincount(labels + 1, minlength=(n_known or 0) + 1)
        clusters, each = counted(len(sizes), "cluster"), listed(map(str, sizes))
        found = (
            f"Found {clusters} of {each}"
            if n_known is None
            else f"The model's {clusters} got {each}"
        )
        self.say(
            f"{found} samples{f'; cluster -1 holds {outside:,} with no label' * bool(outside)}."
        )

    def table_of(self, ids: Sequence[str] | None, columns: dict[str, np.ndarray]) -> bytes:
        return results.format_clusters(ids, columns, self.id_style, self.output)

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
