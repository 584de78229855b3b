"""From the cells of a text file to a table: its empty rows and margins, and its header."""

import re
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpuens.cli.messages import counted, listed
from gpuens.cli.tables.cells import MISSING, Cells, is_text, names_an_index, names_ids
from gpuens.cli.tables.source import Column, Source, Table, columns_of, named

# Fewer numbers than this are in order by chance too often.
_TELLING_RUN = 7
_DIGIT = re.compile(r"\d")


def lay_out(cells: pa.Table, lines: np.ndarray, separator: str, source: Source) -> Table:
    is_empty = np.full(len(cells), source.empty_rows != "keep")
    for each in cells.itercolumns():
        if is_empty.any():
            is_empty &= pc.equal(pc.utf8_trim_whitespace(each), "").to_numpy()
    if len(skipped := lines[is_empty]):
        cells, lines = cells.filter(~is_empty), lines[~is_empty]
    columns = columns_of(cells.columns, lines)
    # A spreadsheet leaves empty columns around a table.
    columns = [
        each for each in columns if any(each.top.cells) or pc.max(each.text()).as_py()
    ] or columns
    rows = [list(row) for row in zip(*(column.top.cells for column in columns), strict=True)]
    is_wanted = source.wanted and source.wanted.keys() <= set(rows[0])
    table = Table(columns, notes=["no header"], usual_decimal="," if separator == ";" else ".")
    if source.header or (source.header is None and (is_wanted or _opens_with_names(rows, lines))):
        for each in named(columns, rows[0]):
            each.cells, each.top, each.lines = each.cells[1:], Cells(each.top.cells[1:]), lines[1:]
        _check_header(columns, lines[0], bool(source.header))
        table.notes, skipped = [f"header on line {lines[0]}"], skipped[skipped > lines[0]]
    if len(skipped):
        table.blank_line, rows_gone = skipped[0], counted(len(skipped), "empty row")
        table.notes.append(f"skipped {rows_gone}, first on line {skipped[0]}")
    return table


def _opens_with_names(rows: list[list[str]], lines: np.ndarray) -> bool:
    # A spreadsheet pads a title to the table's width, so it shows only by the header below it.
    start = next((at for at, row in enumerate(rows[:-1]) if all(row[1:])), 0)
    if start and all(map(is_text, rows[start][1:])) and _is_header(rows[start], rows[start + 1 :]):
        raise ValueError(
            f"The column names seem to be on line {lines[start]}, below a title. Add --skip-rows "
            f"{lines[start] - 1}, or --header or --no-header to start on line {lines[0]}."
        )
    if (found := _is_header(rows[0], rows[1:])) is None:
        raise ValueError(
            f"Line {lines[0]} ({listed(rows[0], 4)}) could be column names or data. Add --header "
            f"or --no-header, or --skip-rows {lines[0]} if it is a title."
        )
    return found


def _check_header(columns: list[Column], line: int, is_stated: bool) -> None:
    if not columns[0].top:
        raise ValueError("The file has a header but no rows of data.")
    # Files that were joined end to end repeat their header, which would pass for labels.
    row, *others = {pc.index(each.cells, each.name).as_py() for each in columns[-4:]}
    if row >= 0 and not others and is_text(columns[-1].key):
        raise ValueError(f"Line {columns[0].lines[row]} repeats the header. Delete it.")
    tops = (each.top.cells for each in columns if len(each.top) > 1)
    over_numbers = [*islice((top[0] for top in tops if not any(map(is_text, top[1:]))), 20)]
    is_doubled = len(over_numbers) > 1 and all(map(is_text, over_numbers))
    if not is_stated and (is_doubled or not all(each.name for each in columns[1:])):
        problem = "is followed by another row of text" if is_doubled else "lacks some names"
        raise ValueError(
            f"Line {line} {problem}. Add --skip-rows {line} to start below it, or --header if it "
            f"is the only header."
        )


def _is_header(first: list[str], rows: list[list[str]]) -> bool | None:
    """Whether `first` names the columns of the rows below it; None if it could be either."""
    if not rows:
        return any(map(is_text, first[1:] or first))
    columns = [Cells(column) for column in zip(*rows, strict=True)]
    # An id is as new to its column as a name is, so such columns have no say.
    voters = [at for at, column in enumerate(columns) if not _holds_ids(column)]
    top = Cells([first[at] for at in voters])
    # Files that were joined end to end repeat their header, so a name may recur among numbers.
    repeats = len(first) > 1 and Cells(first).all_differ and first in rows
    named = [
        is_text(first[at])
        and (first[at] not in columns[at].distinct or (repeats and not columns[at].are_text))
        for at in voters
    ]
    corner, side = first[0], columns[0]
    if names_an_index(corner) and (side.count_up or _holds_ids(side) or (named and all(named[1:]))):
        return True
    if names_ids(corner) and corner not in side.distinct:
        return True
    if not voters:
        return None
    if all(named):
        return True
    if any(named):
        recurring = sum(first[at] in columns[at].distinct for at in voters)
        if recurring > sum(named) and all(columns[at].are_text for at in voters):
            return False
        plain = Cells([cell for cell in top.cells if not is_text(cell) and cell not in MISSING])
        return True if 2 * sum(named) > len(named) and plain.whole_numbers is not None else None

    below = [Cells([row[at] for at in voters]) for row in rows]
    has_fractions = not any(map(_lacks_fractions, below))
    if top.count_up and len(top) > 1:
        # The names that pandas gives to the columns of an array.
        unseen = any(first[at] not in columns[at].distinct for at in voters)
        written_as_names = _lacks_fractions(top) and (has_fractions or len(top) >= _TELLING_RUN)
        return True if unseen and written_as_names else None
    stands_out = (
        (has_fractions and top.whole_numbers is not None and top.all_differ)
        or (len(top) >= _TELLING_RUN and top.rise and not all(row.rise for row in below))
        or (_holds_ids(side) and not _DIGIT.search(corner) and all(map(_DIGIT.search, side.cells)))
    )
    return None if stands_out else False


def _holds_ids(column: Cells) -> bool:
    # The first test spares a wide table a look at every cell.
    return any(map(is_text, column.cells[:2])) and column.mostly_differ and column.are_text


def _lacks_fractions(row: Cells) -> bool:
    return not any(("." in cell or "," in cell) and cell not in MISSING for cell in row.cells)
