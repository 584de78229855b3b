"""Reading a .npy file."""

from argparse import Namespace
from pathlib import Path

import numpy as np

from gpuens.cli.tables.cells import Cells
from gpuens.cli.tables.columns import Column, assign_roles
from gpuens.cli.tables.samples import Samples

_TOP_CELLS = 100_000


def read_array(path: Path, options: Namespace, holds_labels: bool) -> Samples:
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
    top = values[: max(20, _TOP_CELLS // values.shape[1])].T.tolist()
    columns = [Column(at, None, Cells(list(map(str, cells)))) for at, cells in enumerate(top)]
    roles = assign_roles(columns, options, holds_labels)
    ids = None
    if roles.ids:
        ids = [str(cell) for cell in values[:, roles.ids.position].tolist()]
        if values.dtype.kind == "f":
            ids = [cell.removesuffix(".0") for cell in ids]
    if len(roles.data) < len(columns):
        values = values[:, [column.position for column in roles.data]]
    if options.transpose:
        return Samples(values.T, None, roles.notes)
    return Samples(values, ids, roles.notes)
