"""The shape of a text table, worked out from its first rows."""

from argparse import Namespace
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import mode

from gpuens.cli.messages import counted
from gpuens.cli.tables.cells import Cells, is_text
from gpuens.cli.tables.columns import Column, Roles, assign_roles
from gpuens.cli.tables.header import is_header
from gpuens.cli.tables.records import CELL, Line

_TOP_ROWS = 1000
_TOP_CELLS = 100_000
_MIN_TOP_ROWS = 20


@dataclass(frozen=True)
class Layout:
    width: int
    header: Line | None
    roles: Roles
    margins: list[int]
    """Columns with no name and nothing in them, as a spreadsheet leaves around a table."""


def find_layout(records: Iterator[Line], options: Namespace, holds_labels: bool) -> Layout:
    top = _top_rows(records)
    if not top:
        raise ValueError("The file has no rows.")
    rows = [[cell.strip() for cell in text.split(CELL)] for _, text in top]
    line, width = top[0][0], mode(map(len, rows[::-1]))
    below = [row for row in rows[1:] if len(row) == width]
    first, lacks_corner = _align(rows[0], below, width, top, options.header)
    live = [at for at in range(width) if first[at] or any(row[at] for row in below)]
    if options.header is None:
        _refuse_title([(line, row) for (line, _), row in zip(top, rows, strict=True)], live)
    if not options.header and not lacks_corner:
        has_header = _decide_header(first, below, live, line, options.header)
    else:
        has_header = True
    if has_header and not below:
        raise ValueError("The file has a header but no rows of data.")
    if has_header and options.header is None:
        _refuse_extra_headers(first, below, live, line)

    cells = list(zip(*(below if has_header else [first, *below]), strict=True))
    columns = [Column(at, first[at] if has_header else None, Cells(cells[at])) for at in live]
    return Layout(
        width,
        top[0] if has_header else None,
        assign_roles(columns, options, holds_labels),
        sorted(set(range(width)) - set(live)),
    )


def wrong_width(line: int, found: int, width: int, advice: str = "") -> ValueError:
    return ValueError(
        f"Line {line} has {counted(found, 'cell')}, but the other rows have {width}. "
        + (advice or "Mend it, skip closing lines with --skip-footer N, or set --sep.")
    )


def _top_rows(records: Iterator[Line]) -> list[Line]:
    top, n_cells = [], 0
    for record in records:
        if record[1].strip():
            top.append(record)
            n_cells += record[1].count(CELL) + 1
        if len(top) >= _TOP_ROWS or (len(top) >= _MIN_TOP_ROWS and n_cells >= _TOP_CELLS):
            break
    return top


def _align(
    first: list[str], below: list[list[str]], width: int, top: list[Line], header: bool | None
) -> tuple[list[str], bool]:
    """The first row at the table's width, and whether it is R's header, with no cell over ids."""
    if len(first) >= width and not any(first[width:]):
        return first[:width], False
    if len(first) == width - 1 and header is not False:
        if not any(row[-1] for row in below):
            return [*first, ""], False
        side = Cells([row[0] for row in below])
        if header or (side.all_differ and all(map(is_text, first[1:] or first))):
            return ["", *first], True
        if Cells(first).count_up and side.all_differ and len(first) > 2:
            return ["", *first], True
    start = next(line for line, text in top if text.count(CELL) + 1 == width)
    advice = f"If the table starts on line {start}, add --skip-rows {start - 1}"
    advice += (
        f"; if line {top[0][0]} is its header, add --header." * (len(first) == width - 1) or "."
    )
    raise wrong_width(top[0][0], len(first), width, advice)


def _refuse_title(top: list[tuple[int, list[str]]], live: list[int]) -> None:
    """A spreadsheet pads a title to the table's width, so it shows only by the header below it."""
    rows = [(line, [row[at] for at in live]) for line, row in top if len(row) > live[-1]]
    start = next((at for at, (_, row) in enumerate(rows) if all(row[1:])), 0)
    if start and len(rows) > start + 1:
        line, names = rows[start]
        if all(map(is_text, names[1:])) and is_header(names, [row for _, row in rows[start + 1 :]]):
            raise ValueError(
                f"The column names seem to be on line {line}, below a title. Add --skip-rows "
                f"{line - 1}, or --header or --no-header if the table starts on line {top[0][0]}."
            )


def _decide_header(
    first: list[str], below: list[list[str]], live: list[int], line: int, given: bool | None
) -> bool:
    if given is None:
        given = is_header([first[at] for at in live], [[row[at] for at in live] for row in below])
    if given is None:
        start = ", ".join(first[at] for at in live[:4]) + ", …" * (len(live) > 4)
        raise ValueError(
            f"Line {line} ({start}) could be column names or data. Add --header or --no-header, "
            f"or --skip-rows {line} if it is a title."
        )
    return given


def _refuse_extra_headers(
    first: list[str], below: list[list[str]], live: list[int], line: int
) -> None:
    second, *rest = below
    worded = {at for at in live if is_text(second[at])}

    def is_numeric(at: int) -> bool:
        return bool(rest) and not any(is_text(row[at]) for row in rest)

    if sum(map(is_numeric, worded)) > 1 and not any(map(is_numeric, set(live) - worded)):
        problem = "is followed by another row of text"
    elif not all(first[at] for at in live[1:]):
        problem = "leaves some columns without a name"
    else:
        return
    raise ValueError(
        f"Line {line} {problem}. Add --skip-rows {line} to start below it, or --header if it is "
        f"the only header."
    )
