"""What the cells of data mean: numbers, or labels.

`convert` gives the values of the columns that pandas parsed, where they are empty, and where they
are bad. `explain` gives the problem with a bad cell, and any advice that is particular to it.
"""

import math
import re
import unicodedata
import warnings
from decimal import Decimal
from statistics import mode
from typing import Any

import numpy as np
import pandas as pd

from gpuens.cli.tables.cells import MISSING, is_text
from gpuens.cli.tables.flags import Flags
from gpuens.cli.tables.layout import Layout

# The minus sign and the unbreakable spaces of typeset numbers.
_PLAIN = str.maketrans("−\xa0\u202f", "-  ")
_GROUPED = re.compile(r"(?<!\S)[-+−]?[1-9]\d{0,2}([.,])\d{3}(\1\d{3})*(?!\S)")
_DECIMAL_MARK = re.compile(r"[.,](?=\d+(?![\d.,]))")


class Numbers:
    def __init__(self, layout: Layout, flags: Flags) -> None:
        implied = {",": ".", ".": ","}.get(flags.thousands or "")
        self._decimal = mark = flags.decimal or implied or _find_decimal(layout)
        self._thousands = flags.thousands or ""
        digits = rf"\d+(\{self._thousands}\d{{3}})*" if self._thousands else r"\d+"
        number = rf"[-+]?({digits}(\{mark}\d*)?|\{mark}\d+)([eE][-+]?\d+)?"
        self._number = re.compile(number, re.ASCII)
        # pandas is not told of thousands, since it would take 1,5 for 15.
        self.pandas_options: dict[str, Any] = {"decimal": mark, "na_values": [""]}

    def convert(self, frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        for at in [at for at, dtype in frame.dtypes.items() if dtype.kind not in "iuf"]:
            frame[at] = frame[at].map(self._read)
        values = frame.to_numpy(np.float64)
        return values, np.isnan(values), ~np.isfinite(values)

    def _read(self, cell: Any) -> float:
        """A cell of a column that pandas could not read as a whole; NaN if it is no number."""
        if type(cell) in (int, float):
            return cell
        text = str(cell).translate(_PLAIN).strip()
        if not self._number.fullmatch(text):
            return math.nan
        return float(text.replace(self._thousands, "").replace(",", "."))

    def explain(self, cell: str) -> tuple[str, str]:
        if cell in MISSING:
            return f"the value is missing ({cell or 'an empty cell'})", ""
        plain, advice = cell.translate(_PLAIN), ""
        if grouped := re.fullmatch(r"[-+]?\d{1,3}([.,' ])\d{3}(\1\d{3})*([.,]\d+)?", plain):
            advice = f'If {grouped[1]!r} marks thousands, add --thousands "{grouped[1]}"'
        elif re.fullmatch(r"[-+]?\d*[.,]\d+", plain):
            advice = (
                f"The decimal mark was taken to be {self._decimal!r}; use one throughout, or set "
                f"--decimal"
            )
        elif not is_text(cell):
            advice = "Write it as a plain number, such as -1234.5"
        return f"{cell[:40]!r} is not a finite number", advice


def _find_decimal(layout: Layout) -> str:
    """The commoner mark in the first rows, where numbers like 1,234 have no say."""
    usual, unusual = ",." if layout.body.separator == ";" else ".,"
    columns = layout.roles.data
    cells = " ".join(" ".join(column.top.cells) for column in columns)
    if unusual not in cells:
        return usual
    if marks := _DECIMAL_MARK.findall(_GROUPED.sub("", cells)):
        return mode(marks)
    for line, row in layout.top:
        for column in columns:
            if unusual in (cell := row[column.position]) and _GROUPED.fullmatch(cell):
                raise ValueError(
                    f"Line {line}, {column}: the {unusual!r} in {cell!r} could mark decimals or "
                    f"thousands. Add --decimal '{unusual}' or --thousands '{unusual}'."
                )
    return usual


class Labels:
    """Reads labels as small integers, -1 for none. 2, 2.0 and 2e0 are one label."""

    _NONE, _EMPTY, _BAD = -1, -2, -3
    _NUMBER = re.compile(r"[-+]?\d+([.,]\d*)?([eE][-+]?\d{1,3})?")
    # A spreadsheet's errors and accountants' negative numbers would pass for names of clusters.
    _MISHAP = re.compile(r"#[A-Z/0]+[!?]|-?[iI]nf|\(\d+\)|\d+-")

    def __init__(self, layout: Layout) -> None:
        self._codes: dict[str | Decimal, int] = {}
        # Whole numbers are the quickest to parse. The rest stay as they were written.
        as_text = {
            each.position: object for each in layout.roles.data if not each.top.whole_numbers
        }
        self.pandas_options: dict[str, Any] = {"dtype": as_text or None, "na_filter": False}

    def convert(self, frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        # Floats would merge large labels that differ in the last digit.
        cells = frame.to_numpy(np.int64 if (frame.dtypes == np.int64).all() else object)
        which, distinct = pd.factorize(cells.ravel("F"), use_na_sentinel=False)
        codes = np.array([self._code(str(cell).strip()) for cell in distinct], np.int32)
        codes = codes[which].reshape(frame.shape, order="F")
        self._warn_of_misspelling(codes)
        return np.maximum(codes, self._NONE), codes == self._EMPTY, codes == self._BAD

    def _warn_of_misspelling(self, codes: np.ndarray) -> None:
        """Only the user knows whether "T cell" and "t cell." in one column are one cluster."""
        spellings: dict[str, str | Decimal] = {}
        for label, code in self._codes.items():
            plain = unicodedata.normalize("NFKC", str(label)).casefold().rstrip(".")
            twin = spellings.setdefault(plain, label)
            if twin != label and (codes[:, (codes == code).any(axis=0)] == self._codes[twin]).any():
                message = f"The labels {twin!a} and {label!a} look alike, but are two clusters."
                warnings.warn(message, stacklevel=1)
                return

    def _code(self, text: str) -> int:
        if text in MISSING:
            return self._NONE if text else self._EMPTY
        if self._MISHAP.fullmatch(text):
            return self._BAD
        label: str | Decimal = text
        if self._NUMBER.fullmatch(written := text.translate(_PLAIN)):
            label = Decimal(written.replace(",", "."))
            if label != label.to_integral_value():
                return self._BAD
            if label < 0:
                return self._NONE
        return self._codes.setdefault(label, len(self._codes))

    def explain(self, cell: str) -> tuple[str, str]:
        if self._MISHAP.fullmatch(cell):
            return f"{cell!r} is not a cluster label", "For no label, write NA or -1"
        return (
            f"{cell} is a fraction, not a cluster label",
            "For a table of features use `gpuens cluster`; to leave a column out, --drop",
        )
