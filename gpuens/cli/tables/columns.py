"""Which column holds the ids, and which columns are not data."""

import re
import shlex
from dataclasses import dataclass

from gpuens.cli.tables.cells import Cells, names_an_index, names_ids
from gpuens.cli.tables.flags import Flags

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


def assign_roles(columns: list[Column], flags: Flags, holds_labels: bool) -> Roles:
    dropped = {_find(columns, "--drop", wanted).position for wanted in flags.drop}
    kept = [column for column in columns if column.position not in dropped]
    certain = [] if flags.no_id_column else [each for each in kept if _is_id(each, columns[0])]
    rest = [column for column in kept if column not in certain]
    if flags.id_column is not None:
        ids: Column | None = _find(columns, "--id-column", flags.id_column)
    elif flags.no_id_column:
        ids = None
    else:
        # A row counter serves only if nothing better names the rows.
        telling = [column for column in certain if not _is_row_counter(column)]
        ids = next(iter(telling or [each for each in rest if _reads_as_ids(each)] or certain), None)
        _refuse_suspects([column for column in rest if column is not ids], ids, holds_labels)
    data = [column for column in rest if column is not ids]
    if not data:
        raise ValueError(
            "No column of data is left beside the ids. If the cells were not told apart, name the "
            "separator with --sep; if there are no ids, add --no-id-column."
        )
    notes = [f"names in {ids}" if flags.transpose else f"ids from {ids}"] if ids else []
    notes += [f"left out {column}, which also holds ids" for column in certain if column is not ids]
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
    if column.name is not None and names_an_index(column.name):
        return column.top.whole_numbers is not None
    return column.top.count_up


def _is_id(column: Column, first: Column) -> bool:
    top = column.top
    if column.name is not None and names_an_index(column.name):
        return column is first or bool(column.name)
    if column.name is not None and names_ids(column.name):
        return top.mostly_differ and not all(map(_MEASUREMENT.fullmatch, top.cells))
    # "X" is what R calls row names that were read as a column.
    unnamed = column is first and column.name in (None, "X")
    return unnamed and len(top) >= _TELLING_COUNT and top.count_up


def _reads_as_ids(column: Column) -> bool:
    top = column.top
    if not top.mostly_differ:
        return False
    if top.are_text:
        return not all(map(_MEASUREMENT.fullmatch, top.cells))
    return top.whole_numbers is not None and any(map(_PADDED.fullmatch, top.cells))


def _refuse_suspects(columns: list[Column], ids: Column | None, holds_labels: bool) -> None:
    whole = [each for each in columns if each.top.whole_numbers and each.top.mostly_differ]
    unnamed_rows = ids is None or _is_row_counter(ids)
    for column in columns:
        top, leads = column.top, column is columns[0]
        if column.name and names_ids(column.name) and not (top.are_text or holds_labels):
            reason = "is named like an id, but holds repeats or fractions"
        elif len(top) < _TELLING_COUNT or not (top.whole_numbers and top.all_differ):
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
