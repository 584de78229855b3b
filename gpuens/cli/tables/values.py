"""Turning a block of cells into numbers, or into labels."""

import csv
import io
import re
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from gpuens.cli.tables.cells import MISSING, is_text
from gpuens.cli.tables.records import CELL


class CellError(Exception):
    """What is wrong with the cell at `index` of a block. The caller knows its line and column."""

    def __init__(self, index: int, problem: str, advice: str = "") -> None:
        self.index, self.problem, self.advice = index, problem, advice


def _parse(block: str, **options: Any) -> Any:
    """All cells as one column, so that 30,000 columns cost no more a cell than 30."""
    return pd.read_csv(
        io.BytesIO((block + CELL).encode()),
        sep="\x1e",
        lineterminator=CELL,
        quoting=csv.QUOTE_NONE,
        names=["cell"],
        na_filter=False,
        skip_blank_lines=False,
        low_memory=False,
        **options,
    )["cell"]


class Numbers:
    """Reads features. The first block that has a decimal mark decides it for the file."""

    def __init__(self, separator: str, decimal: str | None, thousands: str | None) -> None:
        self._usual = "," if separator == ";" else "."
        self._decimal = decimal or {",": ".", ".": ","}.get(thousands or "")
        self._thousands = thousands

    @property
    def decimal(self) -> str:
        return self._decimal or "."

    def adopt(self, values: np.ndarray) -> np.ndarray | None:
        """Numbers that pandas parsed, or None if their text must be looked at."""
        mark_is_known = self._decimal is not None or values.dtype.kind == "i"
        return values.astype(np.float64) if mark_is_known and np.isfinite(values).all() else None

    def __call__(self, block: str) -> np.ndarray:
        if not block.isascii():
            block = block.replace("−", "-").replace("\xa0", " ").replace("\u202f", " ")
        if self._thousands:
            block = re.sub(rf"(?<=\d){re.escape(self._thousands)}(?=\d{{3}}(?!\d))", "", block)
        self._decimal = self._decimal or self._find_decimal(block)
        try:
            values = _parse(block, dtype=np.float64, decimal=self.decimal).to_numpy()
        except ValueError:
            raise self._first_bad_cell(block) from None
        if not np.isfinite(values).all():
            raise self._first_bad_cell(block)
        return values

    def _find_decimal(self, block: str) -> str | None:
        marks = [mark for mark in ".," if mark in block]
        if len(marks) != 1:
            return max(marks, key=block.count, default=None)
        mark = marks[0]
        if mark != self._usual:
            grouped = re.compile(rf"\s*[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+\s*")
            marked = [(at, cell) for at, cell in enumerate(block.split(CELL)) if mark in cell]
            if all(grouped.fullmatch(cell) for _, cell in marked):
                raise CellError(
                    marked[0][0],
                    f"the {mark!r} in {marked[0][1].strip()!r} could mark decimals or thousands",
                    f"Add --decimal '{mark}' or --thousands '{mark}'.",
                )
        return mark

    def _first_bad_cell(self, block: str) -> CellError:
        decimal = self.decimal
        number = re.compile(rf"[-+]?(\d+\{decimal}?\d*|\{decimal}\d+)([eE][-+]?\d+)?", re.ASCII)
        for at, padded in enumerate(block.split(CELL)):
            cell = padded.strip(" \t")
            if cell in MISSING:
                return CellError(at, f"the value is missing ({cell or 'an empty cell'})")
            if not (number.fullmatch(cell) and np.isfinite(float(cell.replace(",", ".")))):
                return CellError(
                    at, f"{cell[:40]!r} is not a finite number", _advise(cell, decimal)
                )
        return CellError(0, "a cell here or soon after is not a number")


def _advise(cell: str, decimal: str) -> str:
    if grouped := re.fullmatch(r"[-+]?\d{1,3}([.,' ])\d{3}(\1\d{3})*([.,]\d+)?", cell):
        return f'If {grouped[1]!r} marks thousands, add --thousands "{grouped[1]}".'
    if re.fullmatch(r"[-+]?\d*[.,]\d+", cell):
        return (
            f"The decimal mark was taken to be {decimal!r}; use one throughout, or set --decimal."
        )
    return "" if is_text(cell) else "Write it as a plain number, such as -1234.5."


class Labels:
    """Reads labels as small integers, -1 for none. 2, 2.0 and 2e0 are one label."""

    decimal = "."
    _NUMBER = re.compile(r"[-+]?\d+([.,]\d*)?([eE][-+]?\d{1,3})?")
    # A spreadsheet's errors and accountants' negative numbers would pass for names of clusters.
    _MISHAP = re.compile(r"#[A-Z/0]+[!?]|-?[iI]nf|\(\d+\)|\d+-")

    def __init__(self) -> None:
        self._codes: dict[str | Decimal, int] = {}
        self.has_empty_cells = False

    def adopt(self, values: np.ndarray) -> np.ndarray | None:
        """The labels of numbers that pandas parsed, or None if their text must be looked at."""
        if values.dtype.kind != "i":
            return None
        which, distinct = pd.factorize(values.ravel("F"))
        codes = np.array([self._code(str(value)) for value in distinct.tolist()], np.int32)
        return codes[which].reshape(values.shape, order="F")

    def __call__(self, block: str) -> np.ndarray:
        which, distinct = pd.factorize(_parse(block, dtype=object))
        codes = [self._code(text.strip()) for text in distinct.tolist()]
        if None not in codes:
            return np.array(codes, np.int32)[which]
        at = int(np.argmax(np.array([code is None for code in codes])[which]))
        cell = distinct[which[at]].strip()
        if self._MISHAP.fullmatch(cell):
            raise CellError(at, f"{cell!r} is not a cluster label", "For no label, write NA or -1.")
        raise CellError(
            at,
            f"{cell} is a fraction, not a cluster label",
            "For a table of features use `gpuens cluster`; to leave a column out, --drop.",
        )

    def _code(self, text: str) -> int | None:
        if text in MISSING:
            self.has_empty_cells |= not text
            return -1
        if self._MISHAP.fullmatch(text):
            return None
        label: str | Decimal = text
        if self._NUMBER.fullmatch(written := text.replace("−", "-")):
            label = Decimal(written.replace(",", "."))
            if label != label.to_integral_value():
                return None
            if label < 0:
                return -1
        return self._codes.setdefault(label, len(self._codes))
