"""Which column holds the ids, and which columns are not data."""

import re
import shlex
from argparse import Namespace
from dataclasses import dataclass
from itertools import chain

from gpuens.cli.tables.cells import LOOSE_ID_NAME, Cells, names_an_index, names_ids

_PADDED = re.compile(r"0\d+")
_MEASUREMENT = re.compile(r"-?\d+[.,]\d+\s?[^\d\s]*")
# With fewer rows than this, measurements often count up or all differ by chance.
_TELLING_COUNT = 5
_TELLING_DISTINCT = 100


@dataclass(frozen=True)
class Column:
    position: int
    name: str | None
    """None if the table has no header."""
    top: Cells

    def __str__(self) -> str:
        return f"column {self.name!r}" if self.name else f"column {self.position + 1}"

    @property
    def argument(self) -> str:
        """How to name it on the command line."""
        return shlex.quote(self.name) if self.name else str(self.position + 1)


@dataclass(frozen=True)
class Roles:
    ids: Column | None
    data: list[Column]
    notes: list[str]


def assign_roles(columns: list[Column], options: Namespace, holds_labels: bool) -> Roles:
    dropped = {_find(columns, "--drop", wanted).position for wanted in options.drop}
    kept = [column for column in columns if column.position not in dropped]
    likely = [] if options.no_id_column else [each for each in kept if _is_id(each, columns[0])]
    if options.id_column is not None:
        ids: Column | None = _find(columns, "--id-column", options.id_column)
    elif options.no_id_column:
        ids = None
    else:
        # A row counter serves only if nothing better names the rows.
        telling = sorted((each for each in likely if not _is_row_counter(each)), key=_may_be_data)
        unnamed = (each for each in kept if each not in likely and _reads_as_ids(each))
        ids = next(chain(telling, unnamed, likely), None)
    spare = [each for each in likely if each is not ids and not _may_be_data(each)]
    data = [each for each in kept if each is not ids and each not in spare]
    for column in [ids, *data] if ids else data:
        if not any(column.top.cells) and (column is ids or names_ids(column.name)):
            raise ValueError(
                f"There are no ids in {column}: it is empty. Fill it in, or leave it out with "
                f"--drop {column.argument}."
            )
    if options.id_column is None and not options.no_id_column:
        _refuse_suspects(data, likely, ids, holds_labels)
    if not data:
        raise ValueError(
            "No column of data is left beside the ids. If the cells were not told apart, name the "
            "separator with --sep; if there are no ids, add --no-id-column."
        )
    notes = [f"names in {ids}" if options.transpose else f"ids from {ids}"] if ids else []
    notes += [f"left out {column}, which also holds ids" for column in spare]
    return Roles(ids, data, notes)


def _find(columns: list[Column], flag: str, wanted: str) -> Column:
    found = [column for column in columns if column.name == wanted.strip()]
    found = found or [column for column in columns if str(column.position + 1) == wanted]
    if len(found) == 1:
        return found[0]
    listing = ", ".join(column.argument for column in columns[:8]) + ", …" * (len(columns) > 8)
    raise ValueError(
        f"{flag} {wanted}: {'several columns have' if found else 'no column has'} that name. "
        f"Give a name or a position from 1; the columns are {listing}."
    )


def _is_row_counter(column: Column) -> bool:
    """Also the counter of a table that was then filtered or sorted."""
    if names_an_index(column.name):
        return column.top.whole_numbers is not None
    return column.top.count_up


def _is_id(column: Column, first: Column) -> bool:
    top = column.top
    if names_an_index(column.name):
        return column is first or bool(column.name)
    if names_ids(column.name):
        return top.mostly_differ and not _holds_fractions(top)
    # "X" is what R calls row names that were read as a column.
    unnamed = column is first and column.name in (None, "X")
    return unnamed and len(top) >= _TELLING_COUNT and top.count_up


def _may_be_data(column: Column) -> bool:
    """Whether a likely column of ids could be a quantity, as one named "cell_number" could."""
    named_loosely = bool(LOOSE_ID_NAME.fullmatch(column.name or ""))
    return named_loosely and not (column.top.count_up or _reads_as_ids(column))


def _holds_fractions(top: Cells) -> bool:
    """Whole numbers may be written bare among fractions, but not among fractions with units."""
    matches = map(_MEASUREMENT.fullmatch, top.cells)
    return all(matches) if top.are_text else any(matches)


def _reads_as_ids(column: Column) -> bool:
    top = column.top
    if not top.mostly_differ:
        return False
    if top.are_text:
        return not _holds_fractions(top)
    return top.whole_numbers is not None and any(map(_PADDED.fullmatch, top.cells))


def _refuse_suspects(
    columns: list[Column], likely: list[Column], ids: Column | None, holds_labels: bool
) -> None:
    whole = [each for each in columns if each.top.mostly_differ and each.top.whole_numbers]
    unnamed_rows = ids is None or _is_row_counter(ids)
    for column in columns:
        top, leads = column.top, column is columns[0]
        if column in likely:
            reason = "is named like an id, but another column names the rows"
        elif names_ids(column.name) and not (top.are_text or holds_labels):
            reason = "is named like an id, but holds repeats or fractions"
        elif len(top) < _TELLING_COUNT or not (top.all_differ and top.whole_numbers):
            continue
        elif top.count_up and (leads or len(top) >= 2 * _TELLING_COUNT):
            reason = "counts the rows"
        elif unnamed_rows and (
            (leads and (top.rise or top.are_equally_long or len(whole) <= (len(columns) + 1) // 2))
            or (len(whole) == 1 and len(top) >= _TELLING_DISTINCT)
        ):
            reason = "has another whole number in each row, as ids do"
        else:
            continue
        keep = f"--id-column {ids.argument}" if ids else "--no-id-column"
        raise ValueError(
            f"The values in {column} may be ids: it {reason}. Add --id-column {column.argument} if "
            f"they are, --drop {column.argument} to leave them out, or {keep} if they are data."
        )
