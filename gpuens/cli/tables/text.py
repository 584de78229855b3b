"""Reading a text table."""

import re
from argparse import Namespace
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from gpuens.cli.messages import counted
from gpuens.cli.tables.layout import Layout, find_layout, wrong_width
from gpuens.cli.tables.records import CELL, Line, read_records
from gpuens.cli.tables.samples import Samples
from gpuens.cli.tables.values import CellError, Labels, Numbers

_BLOCK_CELLS = 1 << 17
_SUMMARY = re.compile(r"((grand )?totals?|sum|mean|average):?", re.IGNORECASE)
_GENES = re.compile(r"(gene|probe|symbol|id_ref).*|ENS[A-Z]*G\d+.*", re.IGNORECASE)


def read_text(text: Iterable[str], options: Namespace, holds_labels: bool) -> Samples:
    lines: Iterator[Line] = islice(enumerate(text, 1), options.skip_rows, None)
    if options.skip_footer:
        lines = _without_last(lines, options.skip_footer)
    records, separator = read_records(lines, options.sep)
    layout, records = find_layout(records, options, holds_labels)
    convert = Labels() if holds_labels else Numbers(separator, options.decimal, options.thousands)
    body = _Body(layout, keeps_empty_rows=holds_labels and options.empty_rows == "keep")
    blocks = []
    for numbers, block in body.blocks(records):
        try:
            blocks.append(convert(block).reshape(len(numbers), -1))
        except CellError as error:
            raise _locate(error, numbers, layout) from None
    values, names = np.concatenate(blocks), body.ids if layout.roles.ids else None

    if options.skip_footer is None:
        _refuse_totals(values, names, body.last_line, holds_labels)
    unsettled = holds_labels and options.empty_rows is None and names is None
    if unsettled and body.empty_lines and isinstance(convert, Labels) and convert.has_empty_cells:
        raise ValueError(
            f"Line {body.empty_lines[0]} could be a blank row or a sample with no labels. "
            f"Add --empty-rows skip or --empty-rows keep."
        )
    notes = [f"header on line {layout.header[0]}" if layout.header else "no header"]
    notes += layout.roles.notes
    if empty := body.empty_lines:
        notes.append(f"skipped {counted(len(empty), 'empty row')}, first on line {empty[0]}")
    if options.transpose:
        header = [column.name or "" for column in layout.roles.data] if layout.header else None
        return Samples(values.T, header, notes)
    if (ids := layout.roles.ids) and (_GENES.fullmatch(ids.name or body.ids[0])):
        notes.append("the rows look like genes: to cluster the columns, add --transpose")
    return Samples(values, names, notes)


class _Body:
    """Checks each row's width, and parts its id from its data."""

    def __init__(self, layout: Layout, keeps_empty_rows: bool) -> None:
        self._layout, self._keeps_empty_rows = layout, keeps_empty_rows
        self.ids: list[str] = []
        self.empty_lines: list[int] = []
        self.last_line = 0

    def blocks(self, records: Iterator[Line]) -> Iterator[tuple[list[int], str]]:
        """Some rows' line numbers, and their cells of data in one string."""
        while chunk := list(islice(records, max(1, _BLOCK_CELLS // self._layout.width))):
            if rows := self._full_rows(chunk):
                self.last_line = rows[-1][0]
                yield [line for line, _ in rows], CELL.join(self._data(rows))

    def _full_rows(self, chunk: list[Line]) -> list[Line]:
        width, header = self._layout.width, self._layout.header
        rows = []
        for record in chunk:
            line, text = record
            found = text.count(CELL) + 1
            if (not text or text.isspace()) and not (found == width and self._keeps_empty_rows):
                if found > 1:
                    self.empty_lines.append(line)
            elif found != width:
                raise wrong_width(line, found, width)
            elif header and text == header[1] and re.search("[A-Za-z]", text):
                raise ValueError(f"Line {line} repeats the header. Delete it.")
            else:
                rows.append(record)
        return rows

    def _data(self, rows: list[Line]) -> Iterator[str]:
        layout, ids = self._layout, self._layout.roles.ids
        aside = sorted(set(range(layout.width)) - {each.position for each in layout.roles.data})
        if not aside:
            yield from (text for _, text in rows)
            return
        for line, text in rows:
            # With the ids in front, as is usual, the rest of the row stays in one piece.
            cells = text.split(CELL, aside[-1] + 1)
            if ids:
                self.ids.append(cells[ids.position].strip())
            for at in layout.margins:
                if cells[at].strip():
                    raise ValueError(
                        f"Line {line} has a value in column {at + 1}, which has no name and was "
                        f"empty until then. Name the column in a header, or delete the value."
                    )
            for at in reversed(aside):
                del cells[at]
            yield CELL.join(cells)


def _without_last(lines: Iterator[Line], count: int) -> Iterator[Line]:
    """All but the last few lines that hold something."""
    held: deque[Line] = deque()
    n_filled = 0
    for line in lines:
        held.append(line)
        n_filled += bool(line[1].strip(" \t\n,;|"))
        while n_filled > count:
            n_filled -= bool(held[0][1].strip(" \t\n,;|"))
            yield held.popleft()


def _locate(error: CellError, lines: list[int], layout: Layout) -> ValueError:
    row, at = divmod(error.index, len(layout.roles.data))
    column = layout.roles.data[at]
    advice = f"Mend it, or leave the column out with --drop {column.argument}"
    if column.top.are_text or layout.roles.ids is None:
        advice += f"; if it holds the ids, add --id-column {column.argument}"
    return ValueError(
        f"Line {lines[row]}, {column}: {error.problem}. {error.advice or advice + '.'}"
    )


def _refuse_totals(
    values: np.ndarray, ids: list[str] | None, line: int, holds_labels: bool
) -> None:
    last = values[-1]
    adds_up = (
        not holds_labels
        and len(values) > 4
        and np.count_nonzero(last) > 1
        and np.allclose(values[:-1].sum(axis=0), last, rtol=1e-6, atol=0)
    )
    if adds_up or (ids and _SUMMARY.fullmatch(ids[-1])):
        raise ValueError(
            f"Line {line} looks like a row of totals. Add --skip-footer 1 to leave it out, or "
            f"--skip-footer 0 if it is data."
        )
