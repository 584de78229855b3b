"""Cutting lines of text into cells."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain, dropwhile, islice
from statistics import mode
from typing import TypeAlias

CELL = "\x1f"
"""Stands between cells once quotes are resolved. Python counts it as white space."""

Line: TypeAlias = tuple[int, str]
"""A line's number and its text. In a record, the text is cells joined by CELL."""

_SNIFFED_LINES = 50
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*')
_DECIMAL_COMMA = re.compile(r"-?\d+,\d+\s*")
_SPACES = re.compile("  +")


def find_table(lines: Iterator[Line], separator: str | None) -> tuple[Iterator[Line], str]:
    """The lines below any opening comments, and the separator, which is found if not given."""
    lines = dropwhile(lambda line: line[1].isspace(), lines)
    top = list(islice(lines, _SNIFFED_LINES))
    while top and top[-1][1].startswith("#") and len(top) < 1000 and (line := next(lines, None)):
        top += [line, *islice(lines, _SNIFFED_LINES)]
    if top and (hint := _EXCEL_HINT.fullmatch(top[0][1])):
        top, separator = top[1:], separator or hint[1]
    filled = [text for _, text in top if not text.isspace()]
    if not filled:
        raise ValueError("The file is empty.")
    if "\0" in filled[0]:
        raise ValueError("The file is not UTF-8 text. If it is UTF-16, add --encoding utf-16-le.")
    sample = [text for text in filled if not text.startswith("#")] or filled
    separator = separator or _find_separator(sample)
    width = mode(_width(text, separator) for text in sample)

    # "#OTU ID" opens a header and "#1" is an id: a comment also lacks the table's shape.
    def is_comment(line: Line) -> bool:
        text = line[1]
        return text.isspace() or (
            text[0] == "#" and (width == 1 or _width(text, separator) != width)
        )

    return chain(dropwhile(is_comment, top), lines), separator


def split(lines: Iterable[Line], separator: str, later: Iterable[Line] = ()) -> Iterator[Line]:
    """The lines' records. A quoted cell that runs past the last line goes on into `later`."""
    lines = iter(lines)
    for number, text in lines:
        if '"' in text:
            yield number, _unquote(number, text, chain(lines, later), separator)
        elif separator == " ":
            yield number, _SPACES.sub(" ", text.strip()).replace(" ", CELL)
        else:
            yield number, text.rstrip("\n").replace(separator, CELL)


def _unquote(number: int, text: str, later: Iterator[Line], separator: str) -> str:
    if separator == " ":
        text = text.strip()
    quoted: Iterable[str]
    if text.count('"') % 2:
        quoted, plain = chain([text], (line for _, line in later)), ""
    else:
        # R quotes only the id, so most of the line need not go through the csv module.
        end = text.rindex('"') + 1
        quoted, plain = [text[:end]], text[end:].rstrip("\n")
    try:
        cells = next(csv.reader(quoted, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error as error:
        raise ValueError(
            f"Line {number} has a stray quote ({error}). Mend it, or name the separator with --sep."
        ) from error
    if separator == " ":
        plain = _SPACES.sub(" ", plain)
    return CELL.join(cells) + plain.replace(separator, CELL)


def _width(text: str, separator: str) -> int:
    try:
        return next(split([(0, text)], separator))[1].count(CELL) + 1
    except ValueError:
        return 0


def _find_separator(lines: list[str]) -> str:
    """The one that cuts the lines most evenly. A comma may be a decimal mark, so it loses ties."""
    fits = {}
    for separator in "\t;|,":
        first, *rest = widths = [_width(text, separator) for text in lines]
        width = mode(widths[::-1])
        if width > 1:
            fits[separator] = all(each == width for each in rest), first == width
    if not fits:
        return " " if mode(_width(text, " ") for text in lines[::-1]) > 1 else "\t"
    best = max(fits, key=fits.__getitem__)
    if best == "," and best not in lines[0] and all(map(_DECIMAL_COMMA.fullmatch, lines[1:])):
        raise ValueError(
            f"{lines[1].strip()!r} could be one number or two cells. "
            f"Add --sep ';' for one number, or --sep ',' for two cells."
        )
    return best
