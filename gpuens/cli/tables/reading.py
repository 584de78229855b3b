"""From the file that the command line names to its samples."""

import gzip
import re
import sys
import warnings
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from gpuens.cli.messages import counted
from gpuens.cli.tables.body import read_body
from gpuens.cli.tables.cells import Cells
from gpuens.cli.tables.columns import Column, assign_roles
from gpuens.cli.tables.flags import Flags
from gpuens.cli.tables.layout import find_layout, n_top_rows
from gpuens.cli.tables.text import Text, find_table

_NOT_TEXT = {".xlsx", ".xls", ".ods", ".parquet", ".h5ad", ".h5", ".rds", ".npz", ".mtx", ".zip"}
_GENES = re.compile(r"(gene|probe|symbol|id_ref).*|ENS[A-Z]*G\d+.*", re.IGNORECASE)


@dataclass(frozen=True)
class Samples:
    values: np.ndarray
    """Samples by features, or by members."""
    ids: list[str] | None
    notes: list[str]
    """How the file was understood, and what was left out."""


def read_samples(path: Path, flags: Flags, holds_labels: bool = False) -> Samples:
    """The features, or the labels, in a file. The path "-" is standard input."""
    suffix, piped = path.suffix.lower(), str(path) == "-"
    try:
        if suffix in _NOT_TEXT:
            raise ValueError(f"Cannot read {suffix} files. Save the table as CSV, TSV or .npy.")
        if suffix == ".npy":
            return _read_array(path, flags, holds_labels)
        opener: Any = gzip.open if suffix == ".gz" else open
        with opener(sys.stdin.fileno() if piped else path, "rt", encoding=flags.encoding) as file:
            return _read_text(find_table(file.read(), flags), flags, holds_labels)
    except UnicodeError as error:
        raise ValueError(
            f"{path}: The file is not {flags.encoding.removesuffix('-sig')} text. Name its "
            f"encoding, such as --encoding cp1252 for Excel's CSV or --encoding utf-16 for its "
            f"Unicode Text."
        ) from error
    except (ValueError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{'standard input' if piped else path}: {error}") from error


def _read_text(text: Text, flags: Flags, holds_labels: bool) -> Samples:
    layout = find_layout(text, flags, holds_labels)
    values, ids, empty_lines = read_body(layout, flags, holds_labels)
    header, roles = layout.header, layout.roles
    notes = [f"header on line {header.line}" if header else "no header", *roles.notes]
    if empty_lines:
        first = empty_lines[0]
        notes.append(f"skipped {counted(len(empty_lines), 'empty row')}, first on line {first}")
        if ids is None and not flags.transpose and first < layout.line_of_last_row():
            message = f"Line {first} is empty and was skipped; the output numbers only full rows."
            warnings.warn(message, stacklevel=1)
    if flags.transpose:
        names = [column.name or "" for column in roles.data] if header else None
        return Samples(values.T, names, notes)
    if roles.ids and _GENES.fullmatch(roles.ids.name or roles.ids.top.cells[0]):
        notes.append("the rows look like genes: to cluster the columns, add --transpose")
    return Samples(values, ids, notes)


def _read_array(path: Path, flags: Flags, holds_labels: bool) -> Samples:
    with path.open("rb") as file:
        try:
            values = np.lib.format.read_array(file, allow_pickle=False)
        except ValueError as error:
            raise ValueError(f"This is not a plain array from numpy.save ({error}).") from error
    if values.ndim == 1:
        values = values[:, None]
    if values.ndim != 2 or not values.size or values.dtype.kind not in "biufU":
        raise ValueError(
            f"The array must be a table of real numbers or text, not {values.shape} of "
            f"{values.dtype}."
        )
    top = values[: n_top_rows(values.shape[1])].T.tolist()
    columns = [Column(at, None, Cells(list(map(str, cells)))) for at, cells in enumerate(top)]
    roles = assign_roles(columns, flags, holds_labels)
    ids = None
    if roles.ids:
        ids = [str(cell) for cell in values[:, roles.ids.position].tolist()]
        if values.dtype.kind == "f":
            ids = [cell.removesuffix(".0") for cell in ids]
    if len(roles.data) < len(columns):
        values = values[:, [column.position for column in roles.data]]
    if flags.transpose:
        return Samples(values.T, None, roles.notes)
    return Samples(values, ids, roles.notes)
