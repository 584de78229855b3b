"""NumPy, Parquet, AnnData and Excel files, each through its usual library."""

import csv
import io
import warnings
from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpuens.cli.messages import listed
from gpuens.cli.tables.cells import Cells
from gpuens.cli.tables.source import TOP_ROWS, Column, Source, Table, columns_of, named


def _read_npy(file: Any, _source: Source) -> Table:
    values = np.lib.format.read_array(file, allow_pickle=False)
    values = values[:, None] if values.ndim == 1 else values
    if values.ndim != 2 or values.dtype.kind not in "biufU":
        raise ValueError(f"The array must be a table, not {values.shape} of {values.dtype}.")
    matrix = None if values.dtype.kind == "U" else values
    cells = values if matrix is None else values[:TOP_ROWS].astype(np.float64)
    return Table(columns_of([pa.chunked_array([each]) for each in cells.T]), matrix=matrix)


def _read_parquet(file: Any, _source: Source) -> Table:
    return _from_arrow(import_module("pyarrow.parquet").ParquetFile(file).read())


def _read_h5ad(file: Any, source: Source) -> Table:
    """Only the part that is wanted is read, since the others may be far larger."""
    read = _library("anndata.io").read_elem
    with _library("h5py").File(file) as store:
        parts = {key: store[key] for key in ("X", "obs") if key in store}
        for group in "layers", "obsp", "obsm":
            parts.update(store.get(group, {}))
        key = source.matrix or ("obs" if source.holds == "labels" else "X")
        if key not in parts:
            raise ValueError(f"There is no {key}. Add --matrix with one of {listed(parts, 20)}.")
        values, ids = read(parts[key]), read(store["obs"]).index.astype(str).tolist()
        if hasattr(values, "columns"):
            return replace(_from_arrow(pa.table(values.reset_index(drop=True))), ids=ids)
        columns = [Column(at, None, Cells([])) for at in range(values.shape[1])]
        if not parts[key].name.startswith("/obs"):
            named(columns, read(store["var"]).index.astype(str))
    return Table(columns, ids, values, [f"matrix {key}"])


def sheet_as_csv(file: Any, name: str | None) -> bytes:
    """A sheet is laid out as freely as text, so it is read as text, a line for each row."""
    # It warns of styles and drawings that it cannot keep, and only values matter here.
    with warnings.catch_warnings(action="ignore"):
        book = _library("openpyxl").load_workbook(file, read_only=True, data_only=True)
        for sheet in book:
            sheet.reset_dimensions()  # Some programs state a wrong size.
        shown = [s.title for s in book if s.sheet_state == "visible" and any(map(any, s.values))]
        if name not in book.sheetnames and (name or len(shown) != 1):
            raise ValueError(f"Add --sheet with one of {listed(map(repr, book.sheetnames), 20)}.")
        rows = list(book[name or shown[0]].values)
    text, width = io.StringIO(), max(map(len, rows), default=0)
    for row in rows:
        cells = [" ".join(cell.splitlines()) if isinstance(cell, str) else cell for cell in row]
        csv.writer(text, lineterminator="\n").writerow(cells + [None] * (width - len(row)))
    return text.getvalue().encode()


def _from_arrow(table: pa.Table) -> Table:
    """pandas's index comes first. Vectors, such as embeddings, become a column for each place."""
    index, arrays = (table.schema.pandas_metadata or {}).get("index_columns", []), {}
    for name in sorted(table.column_names, key=lambda name: name not in index):
        cells = table[name]
        if not (pa.types.is_nested(cells.type) or pa.types.is_binary(cells.type)):
            arrays["" if name == "__index_level_0__" else name] = cells
        elif "list" in str(cells.type) and len(pc.list_value_length(cells).unique()) == 1:
            places = range(len(cells[0]))
            arrays |= {f"{name}_{at}": pc.list_element(cells, at) for at in places}
        else:
            arrays[name] = pa.chunked_array([pa.repeat("[…]", len(cells))])
    return Table(named(columns_of([*arrays.values()]), [*arrays]))


def _library(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError as error:
        raise ImportError(f'{error}. This file needs the io extra: pip install ".[io]".') from error


READERS = {".npy": _read_npy, ".parquet": _read_parquet, ".h5ad": _read_h5ad}
