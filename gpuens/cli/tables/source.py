"""What goes into the reader, what passes between its steps, and what comes out."""

import shlex
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any, Literal

import pyarrow as pa
import pyarrow.compute as pc

from gpuens.cli.tables.cells import Cells

# The layout is judged on this many rows, or fewer in a wide table.
TOP_ROWS, _MIN_TOP_ROWS, _TOP_CELLS = 1000, 20, 100_000


@dataclass(frozen=True)
class Source:
    """A file, and what is known of it. Most fields are the flags of the same name."""

    file: Path
    holds: Literal["numbers", "mixed", "labels"] = "numbers"
    transpose: bool | None = None
    header: bool | None = None
    id_column: str | None = None
    no_id_column: bool = False
    keep: Sequence[str] = ()
    drop: Sequence[str] = ()
    drop_text: bool = False
    category: Sequence[str] = ()
    skip_rows: int = 0
    skip_footer: int | None = None
    empty_rows: str | None = None
    sep: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    encoding: str = "utf-8-sig"
    sheet: str | None = None
    matrix: str | None = None
    wanted: Mapping[str, bool] = field(default_factory=dict)
    """A saved model's features, and whether each holds categories."""
    usual_id_column: str | None = None


@dataclass(eq=False)
class Column:
    at: int
    cells: Any
    top: Cells
    lines: Any = None
    """The line of each cell, if the file is text."""
    name: str | None = None
    key: str = ""
    """The name, made unique."""

    def __str__(self) -> str:
        return f"column {self.name!r}" if self.name else f"column {self.at + 1}"

    @property
    def argument(self) -> str:
        """How to name it on the command line."""
        return shlex.quote(self.name) if self.name else str(self.at + 1)

    def place(self, row: int) -> str:
        return f"Row {row + 1}, {self}" if self.lines is None else f"Line {self.lines[row]}, {self}"

    def text(self) -> Any:
        return pc.utf8_trim_whitespace(self.cells.cast(pa.string()))


@dataclass
class Table:
    columns: list[Column]
    ids: list[str] | None = None
    """If the format keeps them apart from the columns."""
    matrix: Any = None
    """The values, if the file holds them as one array. The columns then lack them."""
    notes: list[str] = field(default_factory=list)
    usual_decimal: str = "."
    blank_line: int | None = None
    """The first empty row that was skipped and could have been a sample."""


@dataclass(frozen=True)
class Samples:
    values: Any
    """Samples by features or labelings: an array, a sparse matrix, or with text a DataFrame."""
    names: list[str] | None
    ids: list[str] | None
    notes: list[str]
    """How the file was understood, and what was left out."""
    place: Callable[[int, int], str]
    """Where in the file a sample has a feature."""
    id_column: str | None = None


def columns_of(arrays: Sequence[Any], lines: Any = None) -> list[Column]:
    """From chunked Arrow arrays. Their tops are converted together, as there may be very many."""
    n_top = min(TOP_ROWS, max(_MIN_TOP_ROWS, _TOP_CELLS // max(len(arrays), 1)))
    tops = [piece for each in arrays for piece in each[:n_top].chunks]
    tops = [top if top.type == pa.string() else top.cast(pa.string()) for top in tops]
    if not any(map(len, tops)):
        raise ValueError("The file has no rows of data.")
    text = pc.utf8_trim_whitespace(pa.chunked_array(tops)).fill_null("").to_numpy()
    rows = text.reshape(len(arrays), -1).tolist()
    return [Column(at, arrays[at], Cells(top), lines) for at, top in enumerate(rows)]


def named(columns: list[Column], names: Sequence[str]) -> list[Column]:
    for column, name, key in zip(columns, names, numbered(names), strict=True):
        column.name, column.key = name, key
    return columns


def numbered(names: Sequence[str]) -> list[str]:
    """A name that repeats gets .1, .2 and so on, as it does from pandas.read_csv."""
    seen: defaultdict[str, count[int]] = defaultdict(count)
    return [f"{name}.{n}" if (n := next(seen[name])) else name for name in names]
