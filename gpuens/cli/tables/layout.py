"""The shape of a text table, worked out from its first rows."""

from dataclasses import dataclass, replace
from statistics import mode

from gpuens.cli.messages import counted
from gpuens.cli.tables.cells import Cells, is_text
from gpuens.cli.tables.columns import Column, Roles, assign_roles
from gpuens.cli.tables.flags import Flags
from gpuens.cli.tables.header import is_header
from gpuens.cli.tables.text import Row, Text


@dataclass(frozen=True)
class Layout:
    width: int
    header: Row | None
    top: list[Row]
    """The first rows of data."""
    body: Text
    """The text from the first row of data on."""
    roles: Roles
    margins: list[int]
    """Columns with no name and nothing in them, as a spreadsheet leaves around a table."""

    def line_of_last_row(self) -> int:
        return max(row.line for row in self.body.rows() if any(row.cells))


def n_top_rows(width: int) -> int:
    """Enough rows to judge a column by, and few enough cells to judge in a moment."""
    return min(max(100_000 // width, 20), 1000)


def find_layout(text: Text, flags: Flags, holds_labels: bool) -> Layout:
    top: list[Row] = []
    for row in text.rows():
        if any(row.cells):
            top.append(row)
            if len(top) >= n_top_rows(len(row.cells)):
                break
    if not top:
        raise ValueError("The file has no rows.")
    line, width = top[0].line, mode(len(row.cells) for row in reversed(top))
    below = [row.cells for row in top[1:] if len(row.cells) == width]
    first, lacks_corner = _align(top, below, width, flags.header)
    live = [at for at in range(width) if first[at] or any(row[at] for row in below)]
    if flags.header is None:
        _refuse_title(top, live)
    has_header = lacks_corner or _decide_header(first, below, live, line, flags.header)
    if has_header and not below:
        raise ValueError("The file has a header but no rows of data.")
    if has_header and flags.header is None:
        _refuse_extra_headers(first, below, live, line)
    header = top.pop(0) if has_header else None
    for row in top:
        if len(row.cells) != width:
            raise wrong_width(row.line, len(row.cells), width)

    cells = list(zip(*(row.cells for row in top), strict=True))
    columns = [Column(at, first[at] if header else None, Cells(cells[at])) for at in live]
    if header:
        start = next(row.line for row in text.rows() if row.line > line)
        text = replace(text, start=start)
    margins = sorted(set(range(width)) - set(live))
    return Layout(width, header, top, text, assign_roles(columns, flags, holds_labels), margins)


def wrong_width(line: int, found: int, width: int, advice: str = "") -> ValueError:
    return ValueError(
        f"Line {line} has {counted(found, 'cell')}, but the other rows have {width}. "
        + (advice or "Mend it, skip closing lines with --skip-footer N, or set --sep.")
    )


def _align(
    top: list[Row], below: list[list[str]], width: int, header: bool | None
) -> tuple[list[str], bool]:
    """The first row at the table's width, and whether it is R's header, with no cell over ids."""
    line, first = top[0]
    if len(first) >= width and not any(first[width:]):
        return first[:width], False
    if len(first) == width - 1 and header is not False:
        if not any(row[-1] for row in below):
            return [*first, ""], False
        side = Cells([row[0] for row in below])
        are_names = all(map(is_text, first[1:] or first)) or (
            Cells(first).count_up and len(first) > 2
        )
        if header or (are_names and side.all_differ):
            return ["", *first], True
    start = next(row.line for row in top if len(row.cells) == width)
    advice = f"If the table starts on line {start}, add --skip-rows {start - 1}"
    if len(first) == width - 1:
        advice += f"; if line {line} is its header, add --header"
    raise wrong_width(line, len(first), width, f"{advice}.")


def _refuse_title(top: list[Row], live: list[int]) -> None:
    """A spreadsheet pads a title to the table's width, so it shows only by the header below it."""
    rows = [(line, [row[at] for at in live]) for line, row in top if len(row) > live[-1]]
    start = next((at for at, (_, row) in enumerate(rows) if all(row[1:])), 0)
    if start and len(rows) > start + 1:
        line, names = rows[start]
        if all(map(is_text, names[1:])) and is_header(names, [row for _, row in rows[start + 1 :]]):
            raise ValueError(
                f"The column names seem to be on line {line}, below a title. Add --skip-rows "
                f"{line - 1}, or --header or --no-header if the table starts on line {top[0].line}."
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
