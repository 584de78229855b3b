"""The rows below the header, a block at a time."""

import io
import re
from collections.abc import Iterator
from itertools import islice
from operator import itemgetter

import numpy as np
import pandas as pd

from gpuens.cli.tables.layout import Layout, wrong_width
from gpuens.cli.tables.records import CELL, Line, split
from gpuens.cli.tables.values import CellError, Labels, Numbers

_BLOCK_CELLS = 1 << 18
# In fewer rows than this, pandas spends more on each column than on its cells.
_MIN_PLAIN_ROWS = 1000
_LETTER = re.compile("[A-Za-z]")


class Body:
    """Blocks of plain numbers go straight to pandas. Any other is checked line by line."""

    def __init__(
        self, layout: Layout, separator: str, convert: Labels | Numbers, keeps_empty_rows: bool
    ) -> None:
        self._layout, self._separator, self._convert = layout, separator, convert
        self._keeps_empty_rows = keeps_empty_rows
        self._data = [column.position for column in layout.roles.data]
        self._aside = sorted(set(range(layout.width)) - set(self._data))
        self.ids: list[str] = []
        self.empty_lines: list[int] = []
        self.last_line = 0

    def read(self, lines: Iterator[Line]) -> np.ndarray:
        blocks = []
        while block := list(islice(lines, max(1, _BLOCK_CELLS // self._layout.width))):
            values = self._read_plain(block)
            if values is None and (rows := self._full_rows(split(block, self._separator, lines))):
                values = self._read_checked(rows)
            if values is not None:
                blocks.append(values)
        shape = sum(map(len, blocks)), len(self._data)
        return np.concatenate(blocks, out=np.empty(shape, blocks[0].dtype))

    def _read_plain(self, block: list[Line]) -> np.ndarray | None:
        """None unless each line is one full row whose data are all numbers."""
        layout, separator = self._layout, self._separator
        if len(block) < _MIN_PLAIN_ROWS or separator == self._convert.decimal:
            return None
        text = "".join(map(itemgetter(1), block))
        # pandas pads a short row, and refuses a long one unless it is the first.
        gaps = layout.width - 1
        if block[0][1].count(separator) != gaps or text.count(separator) != gaps * len(block):
            return None
        try:
            frame = pd.read_csv(
                io.BytesIO(text.encode()),
                engine="c",
                sep=separator,
                decimal=self._convert.decimal,
                header=None,
                dtype=dict.fromkeys(self._aside, object),
                na_filter=False,
                skipinitialspace=True,
                low_memory=False,
            )
        except ValueError:
            return None
        if frame.shape != (len(block), layout.width) or frame[layout.margins].to_numpy().any():
            return None
        data = frame[self._data]
        if any(dtype.kind not in "if" for dtype in data.dtypes):
            return None
        values = self._convert.adopt(data.to_numpy())
        if values is not None:
            self.last_line = block[-1][0]
            if layout.roles.ids:
                self.ids += map(str.strip, frame[layout.roles.ids.position].tolist())
        return values

    def _full_rows(self, records: Iterator[Line]) -> list[Line]:
        width, header = self._layout.width, self._layout.header
        rows = []
        for record in records:
            line, text = record
            found = text.count(CELL) + 1
            if (not text or text.isspace()) and not (found == width and self._keeps_empty_rows):
                if found > 1 or width == 1:
                    self.empty_lines.append(line)
            elif found != width:
                raise wrong_width(line, found, width)
            elif header and text == header[1] and _LETTER.search(text):
                raise ValueError(f"Line {line} repeats the header. Delete it.")
            else:
                rows.append(record)
        return rows

    def _read_checked(self, rows: list[Line]) -> np.ndarray:
        self.last_line = rows[-1][0]
        cells = CELL.join(map(self._take_data if self._aside else itemgetter(1), rows))
        try:
            return self._convert(cells).reshape(len(rows), len(self._data))
        except CellError as error:
            raise self._locate(error, rows) from None

    def _take_data(self, row: Line) -> str:
        """The row's cells of data; its id is noted."""
        # With the ids in front, as is usual, the rest of the row stays in one piece.
        cells = row[1].split(CELL, self._aside[-1] + 1)
        if ids := self._layout.roles.ids:
            self.ids.append(cells[ids.position].strip())
        for at in self._layout.margins:
            if cells[at].strip():
                raise ValueError(
                    f"Line {row[0]} has a value in column {at + 1}, which has no name and was "
                    f"empty until then. Name the column in a header, or delete the value."
                )
        for at in reversed(self._aside):
            del cells[at]
        return CELL.join(cells)

    def _locate(self, error: CellError, rows: list[Line]) -> ValueError:
        row, at = divmod(error.index, len(self._data))
        column = self._layout.roles.data[at]
        advice = f"Mend it, or leave the column out with --drop {column.argument}"
        if column.top.mostly_differ and (column.top.are_text or at == 0) and not self.ids:
            advice += f"; if it holds the ids, add --id-column {column.argument}"
        advice = error.advice or f"{advice}."
        return ValueError(f"Line {rows[row][0]}, {column}: {error.problem}. {advice}")
