"""From delimited text to cells. Its top shows the dialect, and Arrow then parses all of it.

A line that is left out is emptied and not removed, so that the others keep their numbers.
"""

import csv
import io
import re
from dataclasses import replace
from gzip import GzipFile
from itertools import dropwhile, islice
from statistics import mode
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow.csv import ConvertOptions, ParseOptions, ReadOptions, read_csv

from gpuens.cli.messages import counted
from gpuens.cli.tables.cells import Cells, is_text
from gpuens.cli.tables.source import Source

_SNIFFED_LINES = 50
# A line, or several if a quote opens a cell that goes on over them.
_ROW = re.compile(rb'(?:[^\n"]+|(?<![^\n\t,;| "])"[^"]*"|")+')
_EXCEL_HINT = re.compile(rb'(\s*)"?sep=([ -~\t])"? *(?=\n)')
_DECIMAL_COMMA = re.compile(r"-?\d+,\d+\s*")
_GCT = re.compile(rb"#1\.[23]\t*\n(\d+)\s+(\d+)(?:\t\d+\t(\d+))?\s*\n(.*)\n")
_GEO = re.compile(rb'"?!(Series|Sample|series_matrix)_')


def decode(file: Any, encoding: str, is_packed: bool) -> bytes:
    """As UTF-8, with one kind of line end."""
    try:
        with io.TextIOWrapper(GzipFile(fileobj=file) if is_packed else file, encoding) as text:
            return text.read().encode()
    except UnicodeError as error:
        raise ValueError(
            f"The file is not {encoding.removesuffix('-sig')} text. Name its encoding, such as "
            f"--encoding cp1252 for Excel's CSV or --encoding utf-16 for its Unicode Text."
        ) from error


def unwrap(data: bytes, source: Source) -> tuple[bytes, Source]:
    """The table alone, and the flags that what was around it implies."""
    if b"\0" in data[:4]:
        raise ValueError("The file is not UTF-8 text. If it is UTF-16, add --encoding utf-16-le.")
    data = _emptied(data, source.skip_rows)
    for _ in range(source.skip_footer or 0):
        data = data.rstrip(b" \t\n,;|").rpartition(b"\n")[0]
    # In GCT and GEO files the samples are the columns.
    turned = source.transpose is not False
    expression = replace(source, sep="\t", header=True, skip_footer=0, transpose=turned)
    if gct := _GCT.match(data):
        # Columns that describe the genes come before the samples; in 1.3, rows precede the genes.
        genes, samples, n_above = (int(size or 0) for size in gct.groups()[:3])
        body, names = _emptied(data[gct.end() :], n_above), _split(gct[4].decode(), "\t")
        if body.strip().count(b"\n") + 1 != genes or len(names) <= samples:
            raise ValueError(f"The table is not {genes} genes by {samples} samples, as it says.")
        drop = [*source.drop, *names[1:-samples]]
        return b"\n\n%s\n%s" % (gct[4], body), replace(expression, drop=drop, id_column=names[0])
    if _GEO.match(data):
        table, end, _ = data.partition(b"!series_matrix_table_end")
        above, begin, _ = table.partition(b"!series_matrix_table_begin")
        if not (begin and end):
            raise ValueError("The series matrix is cut short.")
        return _emptied(table, above.count(b"\n") + 1), replace(expression, id_column="1")
    if hint := _EXCEL_HINT.match(data):
        return hint[1] + data[hint.end() :], replace(source, sep=source.sep or hint[2].decode())
    return data, source


def parse(data: bytes, source: Source) -> tuple[pa.Table, np.ndarray, str]:
    """The cells, all as text; the line of each row; and the separator."""
    if not (top := _top(data, comment="#") or _top(data, comment="")):
        raise ValueError("The file is empty.")
    separator = source.sep or _separator(top)
    is_aligned = separator == " " and any(map(data.__contains__, (b"  ", b"\n ", b" \n")))
    if is_aligned or any(f'{separator} "' in text or text[0] == " " for text in top):
        # Arrow takes each space for a separator, and a quote after a space for part of the cell.
        edge = re.escape(f"\n{separator}")
        spaces = rf'(?m)(?<![^{edge} ])((?:"[^"]*")+)|(?<![^{edge}]) +| +$'
        data = re.sub(spaces.encode(), rb"\1", data)
    rows = [_split(text, separator) for text in top]
    width = mode(map(len, rows[::-1])) or 1
    data, line = _from_first_row(data, separator, width, rows[1:], source.header)
    names = [str(at) for at in range(width)]
    # Arrow pays for each column in each block, so it gets a thousand rows at a time, or more.
    block_size = min(max(1000 * max(map(len, top)), 1 << 20), 1 << 30)
    reading = ReadOptions(column_names=names, block_size=block_size, use_threads=False)
    parsing = ParseOptions(delimiter=separator, invalid_row_handler=lambda _: "skip")
    parsing.newlines_in_values, parsing.ignore_empty_lines = b'"' in data, width > 1
    as_text = ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False)
    try:
        # Arrow's own pool of memory is slower to start, and holds on to what is freed.
        cells = read_csv(pa.py_buffer(data), reading, parsing, as_text, pa.system_memory_pool())
    except pa.ArrowInvalid:
        _number_rows(data, line, separator, -1, width)  # It names the line at fault.
        raise
    return cells, _number_rows(data, line, separator, *cells.shape), separator


def _emptied(data: bytes, n_lines: int) -> bytes:
    pieces = data.split(b"\n", n_lines)
    return b"\n" * (len(pieces) - 1) + b"".join(pieces[n_lines:])


def _top(data: bytes, comment: str) -> list[str]:
    filled = (row[0].decode() for row in _ROW.finditer(data) if not row[0].isspace())
    return [*islice(dropwhile(lambda text: text[0] == comment, filled), _SNIFFED_LINES)]


def _from_first_row(
    data: bytes, separator: str, width: int, below: list[list[str]], header: bool | None
) -> tuple[bytes, int]:
    """The data below any comments, with a first row as wide as the others; and that row's line."""
    start, gap = 0, separator.encode()
    for text in io.BytesIO(data):
        first = _split(text.decode(), separator)
        # "#OTU ID" opens a header and "#1" is an id: a comment also lacks the table's shape.
        if len(first) == width > 1 or text.strip(gap + b" \t\n")[:1] not in b"#":
            break
        start += len(text)
    line, data, excess = data.count(b"\n", 0, start) + 1, data[start:], len(first) - width
    if excess > 0 and not any(first[width:]):
        return data.replace(text, text.rstrip(b"\n").removesuffix(gap * excess) + b"\n", 1), line
    if excess == -1 and not any(any(row[-1:]) for row in below):
        return data.replace(b"\n", gap + b"\n", 1), line
    if excess == -1 and header is None and Cells([r[0] for r in below if r]).all_differ:
        header = all(map(is_text, first[1:] or first)) or (width > 3 and Cells(first).count_up)
    # R's header has no cell over the ids.
    return b'""' + gap + data if header and excess == -1 else data, line


def _number_rows(data: bytes, line: int, separator: str, n_rows: int, width: int) -> np.ndarray:
    """Each row's line. If Arrow skipped or joined some lines, find out whether that was right."""
    ends = np.flatnonzero(np.frombuffer(data, np.uint8)[:-1] == ord("\n"))
    lengths = np.diff(ends, prepend=-1, append=len(data) - 1)
    if len(lines := line + np.flatnonzero((lengths > 1) | (width == 1))) == n_rows:
        return lines
    reader = csv.reader(map(bytes.decode, io.BytesIO(data)), delimiter=separator, strict=True)
    found, at = [], line
    try:
        for row in reader:
            if (len(row) or 1) == width:
                found.append(at)
            elif "".join(row).strip():
                problem = f"Line {at} has {counted(len(row), 'cell')}, but the others have {width}."
                if found:
                    raise ValueError(f"{problem} Mend it, or add --skip-footer N or --sep.")
                skip = next((line + reader.line_num - 2 for r in reader if len(r) == width), at)
                raise ValueError(f"{problem} Add --skip-rows {skip}, or --header if it is that.")
            at = line + reader.line_num
    except csv.Error as error:
        raise ValueError(f"Line {at} has a stray quote ({error}). Mend it, or set --sep.") from None
    return np.array(found)


def _split(text: str, separator: str) -> list[str]:
    options: Any = {"delimiter": separator, "skipinitialspace": True, "strict": True}
    try:
        return next(csv.reader([text.strip(" \n")], **options))
    except csv.Error:
        return []


def _separator(lines: list[str]) -> str:
    """The one that cuts the lines most evenly. A comma may be a decimal mark, so it loses ties."""
    fits = {}
    for separator in filter("".join(lines).__contains__, "\t;|,"):
        first, *rest = widths = [len(_split(text, separator)) for text in lines]
        if (width := mode(widths[::-1])) > 1:
            fits[separator] = all(each == width for each in rest), first == width
    if not fits:
        return " " if mode(len(_split(text, " ")) for text in lines[::-1]) > 1 else "\t"
    best = max(fits, key=fits.__getitem__)
    if best == "," and best not in lines[0] and all(map(_DECIMAL_COMMA.fullmatch, lines[1:])):
        raise ValueError(
            f"{lines[1].strip()!r} could be one number or two cells. "
            f"Add --sep ';' for one number, or --sep ',' for two cells."
        )
    return best
