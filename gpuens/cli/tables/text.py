"""Reading a text table."""

import re
import warnings
from argparse import Namespace
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice

import numpy as np

from gpuens.cli.messages import counted
from gpuens.cli.tables.body import Body
from gpuens.cli.tables.layout import find_layout
from gpuens.cli.tables.records import Line, find_table, split
from gpuens.cli.tables.samples import Samples
from gpuens.cli.tables.values import Labels, Numbers

_SUMMARY = re.compile(r"((grand )?totals?|sum|mean|average):?", re.IGNORECASE)
_GENES = re.compile(r"(gene|probe|symbol|id_ref).*|ENS[A-Z]*G\d+.*", re.IGNORECASE)


def read_text(text: Iterable[str], options: Namespace, holds_labels: bool) -> Samples:
    lines: Iterator[Line] = islice(enumerate(text, 1), options.skip_rows, None)
    if options.skip_footer:
        lines = _without_last(lines, options.skip_footer)
    lines, separator = find_table(lines, options.sep)
    seen: list[Line] = []
    layout = find_layout(split(_noted(lines, seen), separator), options, holds_labels)
    top = iter(seen)
    if layout.header:
        next(record for record in split(top, separator) if record == layout.header)
    convert = Labels() if holds_labels else Numbers(separator, options.decimal, options.thousands)
    body = Body(layout, separator, convert, holds_labels and options.empty_rows == "keep")
    values, names = body.read(chain(top, lines)), body.ids if layout.roles.ids else None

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
        if names is None and not options.transpose and empty[0] < body.last_line:
            message = (
                f"Line {empty[0]} is empty and was skipped; the output numbers only full rows."
            )
            warnings.warn(message, stacklevel=1)
    if options.transpose:
        header = [column.name or "" for column in layout.roles.data] if layout.header else None
        return Samples(values.T, header, notes)
    if (ids := layout.roles.ids) and (_GENES.fullmatch(ids.name or body.ids[0])):
        notes.append("the rows look like genes: to cluster the columns, add --transpose")
    return Samples(values, names, notes)


def _noted(lines: Iterator[Line], seen: list[Line]) -> Iterator[Line]:
    for line in lines:
        seen.append(line)
        yield line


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
