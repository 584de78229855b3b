"""Turning columns of cells into numbers, categories or labels."""

import re
import unicodedata
import warnings
from contextlib import suppress
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gpuens.cli.messages import counted, listed
from gpuens.cli.tables.cells import MISSING
from gpuens.cli.tables.columns import matching
from gpuens.cli.tables.source import Column, Source, Table

_NUMBER = re.compile(r"^[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d{1,3})?$")
_MARKED = re.compile(r"[-+−]?[\d' ]*[.,][\d.,]+(?:[eE][-+]?\d+)?")
_GROUPED = re.compile(r"[-+−]?[1-9]\d{0,2}([.,'\s])\d{3}(\1\d{3})*([.,]\d+)?")
# A spreadsheet's errors and accountants' negative numbers would pass for names of clusters.
_MISHAP = re.compile(r"#[A-Z/0]+[!?]|-?[iI]nf|\(\d+\)|\d+-")
_SUMMARY = re.compile(r"((grand )?totals?|sum|mean|average):?", re.IGNORECASE)


def read_features(
    table: Table, columns: list[Column], source: Source, has_ids: bool
) -> tuple[Any, list[Column]]:
    """An array, or a DataFrame with categories, with NaN for what is missing; and its columns."""
    decimal = source.decimal or {",": ".", ".": ","}.get(source.thousands or "")
    decimal = decimal or _decimal_mark(columns, table.usual_decimal)
    stated, takes_text = matching(columns, "--category", source.category), source.holds == "mixed"
    numbers = {}
    for each in columns:
        is_coded = each in stated or (takes_text and pa.types.is_dictionary(each.cells.type))
        if not source.wanted.get(each.key, is_coded):
            numbers[each] = _numbers(each, decimal, source)
    text = [each for each in columns if numbers.get(each) is None]
    names = listed([each.argument for each in text], 20)
    if text and takes_text and not (source.drop_text or source.transpose):
        table.notes.append(f"text in {names}")
        read = [as_categories(each.text()) if each in text else numbers[each] for each in columns]
        return pd.DataFrame(dict(enumerate(read))), columns
    if text and not (source.drop_text and len(text) < len(columns)):
        ids = [each.argument for each in text if each.top.mostly_differ and not has_ids]
        raise ValueError(
            f"There is text in {counted(len(text), 'column')}: {names}. Add --drop-text to leave "
            f"all out, --drop {text[0].argument} for one, or --metric gower to use them as "
            f"categories{f'; or --id-column {ids[0]} if those are ids' if ids else ''}."
        )
    table.notes.extend([f"left out the text in {names}"] * bool(text))
    kept = [each for each in columns if numbers.get(each) is not None]
    return np.array([numbers[each] for each in kept]).T, kept


def as_categories(cells: Any) -> np.ndarray:
    """From an Arrow array or a Series to text, and None for what is missing."""
    which, distinct = pd.factorize(np.asarray(cells, object))
    # pandas writes the codes 1 and 2 as 1.0 and 2.0 if there is a gap among them.
    names = [re.sub(r"^(-?\d+)\.0$", r"\1", _tidied(str(cell))) for cell in distinct]
    return np.array([None if name in MISSING else name for name in names] + [None])[which]


def _tidied(cell: str) -> str:
    """Text that looks the same is the same, however its accents and spaces are stored."""
    return " ".join(unicodedata.normalize("NFC", cell).split())


def _decimal_mark(columns: list[Column], usual: str) -> str:
    other = "." if usual == "," else ","
    holders = (each for each in columns if other in "".join(each.top.cells))
    tops = ((each, row, cell) for each in holders for row, cell in enumerate(each.top.cells))
    marked = [place for place in tops if other in place[2] and _MARKED.fullmatch(place[2])]
    usual_ones = (cell for each in columns for cell in each.top.cells if usual in cell)
    if not marked or len(marked) <= len([*filter(_MARKED.fullmatch, usual_ones)]):
        return usual
    if all(re.fullmatch(rf"[-+−]?[1-9]\d?\d?(\{other}\d{{3}})+", cell) for *_, cell in marked):
        column, row, cell = marked[0]
        raise ValueError(
            f"{column.place(row)}: the {other!r} in {cell!r} could mark decimals or thousands. "
            f"Add --decimal '{other}' or --thousands '{other}'."
        )
    return other


def _numbers(column: Column, decimal: str, source: Source) -> Any:
    """None if the column holds text."""
    if (cells := column.cells).type == pa.float32():
        return cells.to_numpy()
    if cells.type == pa.string() and decimal == ",":
        cells = pa.chunked_array([_with_marks_swapped(chunk) for chunk in cells.chunks])
    # Each step takes about as long as the conversion, so a column gets only those that it needs.
    with suppress(pa.ArrowException):
        return cells.cast(pa.float64(), safe=False).to_numpy()
    with suppress(pa.ArrowException):
        return _present(cells).cast(pa.float64()).to_numpy()
    cells = _present(pc.utf8_trim_whitespace(cells.cast(pa.string())))
    if {cell.lower() for cell in column.top.distinct - MISSING} <= {"true", "false"}:
        with suppress(pa.ArrowInvalid):
            return cells.cast(pa.bool_()).cast(pa.float64()).to_numpy()
    if column.key not in source.wanted and column.top.are_text:
        return None
    cells = pc.replace_substring(cells, "−", "-")
    if source.thousands:
        mark = {" ": r"\pZ", ".": ","}.get(source.thousands, source.thousands)
        grouped = pc.match_substring_regex(cells, rf"^[-+]?\d+({mark}\d{{3}})+(\.\d*)?$")
        cells = pc.if_else(grouped, pc.replace_substring_regex(cells, mark, ""), cells)
    with suppress(pa.ArrowInvalid):
        return cells.cast(pa.float64()).to_numpy()
    is_plain = pc.match_substring_regex(cells, r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$")
    row = pc.index(is_plain, False).as_py()
    cell, flag = column.text()[row].as_py(), "--category" if source.holds == "mixed" else "--drop"
    advice = f"Mend it, or add {flag} {column.argument}."
    if found := _GROUPED.fullmatch(cell):
        advice = f'If its digits are grouped, add --thousands "{found[1].strip() or " "}".'
    elif _NUMBER.match(cell):
        advice = f"The decimal mark was taken to be {decimal!r}; use only one, or set --decimal."
    raise ValueError(f"{column.place(row)}: {cell[:40]!r} is not a finite number. {advice}")


def _present(cells: Any) -> Any:
    """Null where a value is missing. A lone point is that, and may have become a comma."""
    return pc.if_else(pc.is_in(cells, pa.array([*MISSING, ","])), None, cells)


def _with_marks_swapped(cells: Any) -> Any:
    """Points for commas and commas for points, in all the cells' bytes at once."""
    *layout, text = cells.buffers()
    text = pa.py_buffer(text.to_pybytes().translate(bytes.maketrans(b",.", b".,")))
    return pa.Array.from_buffers(cells.type, len(cells), [*layout, text], offset=cells.offset)


def read_labels(table: Table, columns: list[Column], source: Source, has_ids: bool) -> np.ndarray:
    """As small integers, -1 for none. 2, 2.0 and 2e0 are one label."""
    codes: dict[Any, int] = {None: -1}
    result, wrong = np.empty((len(columns), n := len(columns[0].cells)), np.int32), []
    limit = n if source.keep or source.transpose else max(4, 2 * n**0.5)
    for at, column in enumerate(columns):
        if any(map(_is_fraction, map(_label, column.top.distinct))):
            wrong.append(f"{column.argument} (fractions)")
            continue  # Reading every distinct value would be slow.
        encoded = column.cells.cast(pa.string()).fill_null("").dictionary_encode().combine_chunks()
        which, cells = encoded.indices.to_numpy(), [*map(_tidied, encoded.dictionary.tolist())]
        if mishap := next(filter(_MISHAP.fullmatch, cells), None):
            place = column.place(int(np.argmax(which == cells.index(mishap))))
            raise ValueError(f"{place}: {mishap!r} is not a label. For no label, write NA or -1.")
        if "" in cells and table.blank_line and not (has_ids or source.empty_rows):
            raise ValueError(
                f"Line {table.blank_line} could be a blank row or a sample with no labels. "
                f"Add --empty-rows skip or --empty-rows keep."
            )
        labels = [*map(_label, cells)]
        numbers = {label for label in labels if isinstance(label, Decimal)}
        # Clusters are few beside the samples, or else numbered from 0 or 1 with few gaps.
        are_odd = numbers and (min(numbers) > 1 or max(numbers) > 2 * len(numbers))
        if any(map(_is_fraction, numbers)):
            wrong.append(f"{column.argument} (fractions)")
        elif are_odd and len(numbers) > limit:
            wrong.append(f"{column.argument} (counts up to {max(numbers)})")
        result[at] = np.array([codes.setdefault(label, len(codes) - 1) for label in labels])[which]
        _warn_of_twins([label for label in labels if isinstance(label, str)])
    if wrong:
        raise ValueError(
            f"Not every column holds labels: {listed(wrong)}. Name those that do with --keep, or "
            f"the others with --drop. For a table of features, use `gpuens cluster`."
        )
    return result.T


def _label(cell: str) -> str | Decimal | None:
    if not _NUMBER.match(written := re.sub("[−－]", "-", cell)):
        return None if cell in MISSING else cell
    number = Decimal(written.replace(",", "."))
    return None if number < 0 and not _is_fraction(number) else number


def _is_fraction(label: object) -> bool:
    return isinstance(label, Decimal) and label != int(label)


def _warn_of_twins(labels: list[str]) -> None:
    """Only the user knows whether "T cell" and "t cell." in one column are one cluster."""
    spellings: dict[str, str] = {}
    for label in labels:
        if (twin := spellings.setdefault(label.casefold().rstrip("."), label)) != label:
            message = f"The labels {twin!a} and {label!a} look alike, but are two clusters."
            return warnings.warn(message, stacklevel=1)


def refuse_totals(values: Any, ids: list[str] | None, line: int) -> None:
    numbers = values if isinstance(values, np.ndarray) else values.select_dtypes(float).to_numpy()
    adds_up = numbers.dtype.kind == "f" and len(numbers) > 4 and np.count_nonzero(numbers[-1]) > 1
    adds_up = adds_up and np.allclose(numbers[:-1].sum(axis=0), numbers[-1], rtol=1e-6, atol=0)
    if adds_up or (ids and _SUMMARY.fullmatch(ids[-1])):
        raise ValueError(
            f"Line {line} looks like a row of totals. Add --skip-footer 1 to leave it out, or "
            f"--skip-footer 0 if it is data."
        )
