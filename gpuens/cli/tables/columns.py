"""Which column holds the ids, and which columns are not data."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from itertools import chain

from gpuens.cli.messages import listed
from gpuens.cli.tables.cells import LOOSE_ID_NAME, Cells, names_an_index, names_ids
from gpuens.cli.tables.source import Column, Source, Table

_PADDED = re.compile(r"0\d+")
_MEASUREMENT = re.compile(r"-?\d+[.,]\d+\s?[^\d\s]*")
# With fewer rows than this, measurements often count up or all differ by chance.
_TELLING_COUNT, _TELLING_DISTINCT = 5, 100


def assign_roles(table: Table, source: Source) -> tuple[Column | None, list[Column]]:
    """The column of ids, and those of data."""
    columns, dropped = table.columns, matching(table.columns, "--drop", source.drop)
    kept = [column for column in columns if column not in dropped]
    wanted = {each for each in columns if each.key in source.wanted and not source.transpose}
    chosen = wanted or matching(columns, "--keep", source.keep) or set(kept)
    # A column that is asked for by its own name is data, whatever it looks like.
    free = [each for each in kept if each not in wanted and each.name not in source.keep]
    free = [] if source.no_id_column or table.ids else free
    likely = [each for each in free if _is_id(each, columns[0])]
    # A row counter serves only if nothing better names the rows.
    telling = sorted((each for each in likely if not _is_row_counter(each)), key=_may_be_data)
    unnamed = (each for each in free if each not in likely and _reads_as_ids(each))
    usual = (each for each in free if each.key == source.usual_id_column)
    stated = matching(columns, "--id-column", filter(None, [source.id_column]))
    if len(stated) > 1 or (stated and table.matrix is not None and table.ids):
        raise ValueError(f"--id-column {source.id_column} must be one column of a plain table.")
    ids = next(chain(stated, usual, telling, unnamed, likely), None)
    spare = [each for each in likely if each is not ids and not _may_be_data(each)]
    data = [each for each in kept if each in chosen and each is not ids and each not in spare]
    for column in [ids, *data] if ids else data:
        if column.top.distinct == {""} and (column is ids or names_ids(column.name)):
            raise ValueError(
                f"There are no ids in {column}: it is empty. Fill it in, or leave it out with "
                f"--drop {column.argument}."
            )
    if not data:
        raise ValueError(
            "No column of data is left beside the ids. If the cells were not told apart, name the "
            "separator with --sep; if there are no ids, add --no-id-column."
        )
    if source.id_column is None:
        _refuse_suspects(sorted({*data} & {*free}, key=lambda each: each.at), likely, ids, source)
    if ids:
        table.notes.append(f"names in {ids}" if source.transpose else f"ids from {ids}")
    table.notes.extend(f"left out {column}, which also holds ids" for column in spare)
    return ids, data


def matching(columns: list[Column], flag: str, wanted: Iterable[str]) -> set[Column]:
    """Each of ``wanted`` is a name, or else a position from 1, or else a pattern."""
    found = set()
    for word in wanted:
        fitting = [each for each in columns if each.name == word.strip()]
        fitting = fitting or [each for each in columns if str(each.at + 1) == word]
        fitting = fitting or [each for each in columns if fnmatchcase(each.name or "", word)]
        if not fitting:
            raise ValueError(
                f"{flag} {word}: no column has that name. Give a name, a pattern or a position "
                f"from 1; the columns are {listed([column.argument for column in columns], 8)}."
            )
        found.update(fitting)
    return found


def _is_row_counter(column: Column) -> bool:
    """Also the counter of a table that was then filtered or sorted."""
    return bool(column.top.whole_numbers) if names_an_index(column.name) else column.top.count_up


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
    columns: list[Column], likely: list[Column], ids: Column | None, source: Source
) -> None:
    whole = [each for each in columns if each.top.mostly_differ and each.top.whole_numbers]
    few_are_whole = len(whole) <= (len(columns) + 1) // 2
    unnamed_rows = ids is None or _is_row_counter(ids)
    for column in columns:
        top, leads = column.top, column is columns[0]
        if column in likely:
            reason = "is named like an id, but another column names the rows"
        elif names_ids(column.name) and not (top.are_text or source.holds == "labels"):
            reason = "is named like an id, but holds repeats or fractions"
        elif len(top) < _TELLING_COUNT or not (top.all_differ and top.whole_numbers):
            continue
        elif top.count_up and (leads or len(top) >= 2 * _TELLING_COUNT):
            reason = "counts the rows"
        elif unnamed_rows and (
            (leads and (top.rise or len({*map(len, top.cells)}) == 1 or few_are_whole))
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
