"""Where in a text the table starts, and how its lines are cut into cells."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from statistics import mode
from typing import NamedTuple

from gpuens.cli.tables.flags import Flags

# Enough for the table's own lines to outnumber those of a title.
_SNIFFED_LINES = 50
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*')
_DECIMAL_COMMA = re.compile(r"-?\d+,\d+\s*")
_QUOTED = re.compile(r'(?<![^\s,;|])"([^"]|"")*"')


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Text:
    content: bytes
    """The file as UTF-8, which pandas reads fastest."""
    start: int
    """The number of the first line to read."""
    separator: str = ","

    def stream(self) -> io.BytesIO:
        stream = io.BytesIO(self.content)
        for _ in islice(stream, self.start - 1):
            pass
        return stream

    def lines(self) -> Iterator[str]:
        return map(bytes.decode, self.stream())

    def rows(self) -> Iterator[Row]:
        """Slow, but it knows the line of each row, which pandas does not tell."""
        lines = map(str.strip, self.lines()) if self.separator == " " else self.lines()
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True)
        line = self.start
        try:
            for cells in reader:
                yield Row(line, list(map(str.strip, cells)) or [""])
                line = self.start + reader.line_num
        except csv.Error as error:
            raise ValueError(
                f"Line {line} has a stray quote ({error}). Mend it, or name the separator with "
                f"--sep."
            ) from error


def find_table(content: str, flags: Flags) -> Text:
    """The text between any opening comments and the footer."""
    if "\0" in content:
        raise ValueError("The file is not UTF-8 text. If it is UTF-16, add --encoding utf-16-le.")
    for _ in range(flags.skip_footer or 0):
        content = "".join(content.rstrip(" \t\n,;|").rpartition("\n")[:2])
    text = Text(content.encode(), flags.skip_rows + 1)

    def filled() -> Iterator[tuple[int, str]]:
        return (each for each in enumerate(text.lines(), text.start) if each[1].strip())

    number, first = next(filled(), (0, ""))
    hint = _EXCEL_HINT.fullmatch(first)
    if hint:
        text = replace(text, start=number + 1)
    sample = list(islice((line for _, line in filled() if line[0] != "#"), _SNIFFED_LINES))
    sample = sample or [line for _, line in islice(filled(), _SNIFFED_LINES)]
    if not sample:
        raise ValueError("The file is empty.")
    separator = flags.sep or (hint[1] if hint else _find_separator(sample))
    width = mode(_width(line, separator) for line in sample)

    # "#OTU ID" opens a header and "#1" is an id: a comment also lacks the table's shape.
    def is_comment(line: str) -> bool:
        return line[0] == "#" and (width == 1 or _width(line, separator) != width)

    start = next((number for number, line in filled() if not is_comment(line)), None)
    if start is None:
        raise ValueError("The file has only comments.")
    return Text(text.content, start, separator)


def _width(line: str, separator: str) -> int:
    if '"' in line:
        line = _QUOTED.sub("cell", line)
    return len(line.split()) if separator == " " else line.count(separator) + 1


def _find_separator(lines: list[str]) -> str:
    """The one that cuts the lines most evenly. A comma may be a decimal mark, so it loses ties."""
    fits = {}
    for separator in "\t;|,":
        first, *rest = widths = [_width(line, separator) for line in lines]
        width = mode(widths[::-1])
        if width > 1:
            fits[separator] = all(each == width for each in rest), first == width
    if not fits:
        return " " if mode(_width(line, " ") for line in lines[::-1]) > 1 else "\t"
    best = max(fits, key=fits.__getitem__)
    if best == "," and best not in lines[0] and all(map(_DECIMAL_COMMA.fullmatch, lines[1:])):
        raise ValueError(
            f"{lines[1].strip()!r} could be one number or two cells. "
            f"Add --sep ';' for one number, or --sep ',' for two cells."
        )
    return best
