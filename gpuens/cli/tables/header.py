"""Telling a row of names from a row of data."""

from gpuens.cli.tables.cells import MISSING, Cells, is_text, names_an_index, names_ids

# Fewer numbers than this are in order by chance too often.
_TELLING_RUN = 7


def is_header(first: list[str], rows: list[list[str]]) -> bool | None:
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
        or (_holds_ids(side) and not _has_digit(corner) and all(map(_has_digit, side.cells)))
    )
    return None if stands_out else False


def _holds_ids(column: Cells) -> bool:
    return column.mostly_differ and column.are_text


def _lacks_fractions(row: Cells) -> bool:
    return not any(("." in cell or "," in cell) and cell not in MISSING for cell in row.cells)


def _has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))
