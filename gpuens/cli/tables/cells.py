"""What a cell, or the top of a column, looks like."""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

MISSING = frozenset(
    ["", ".", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "None", "NULL", "null"]
)
# Loose on purpose: a number in a style that we refuse must not pass for a name or an id.
_NUMBER_LIKE = re.compile(
    r"[-+−(]?[$€£]?(([.,]?\d+([.,'\s]\d+)*\.?)([eE][-+]?\d+)?\s?[-%)€]?|[iI]nf(inity)?)"
)
_WHOLE = re.compile(r"-?\d{1,30}(\.0*)?")
_THING = "(sample|cell|gene|patient|subject|probe|row|case)"
_ID_NAME = re.compile(
    r"(?i:(.*[\s_.#-])?(ids?|names?|barcodes?|accession|identifier)"
    rf"|{_THING}s?(id|names?)|idx|symbol|id_ref)|.*[a-z]I[dD]"
)
# "sample" or "cell_number" may head ids or a quantity. A plural, such as "cases", heads a count.
LOOSE_ID_NAME = re.compile(rf"{_THING}(s?[\s_.]?(no|nr|number))?|index", re.IGNORECASE)
_INDEX_NAME = re.compile(r"(Unnamed: 0(\.\d+)?|\.\.\.1)?")


def is_text(cell: str) -> bool:
    return cell not in MISSING and not _NUMBER_LIKE.fullmatch(cell)


def names_ids(name: str | None) -> bool:
    return bool(name and (_ID_NAME.fullmatch(name) or LOOSE_ID_NAME.fullmatch(name)))


def names_an_index(name: str | None) -> bool:
    """No name, or the one that pandas or readr gives such a column when it is saved again."""
    return name is not None and bool(_INDEX_NAME.fullmatch(name))


class Cells:
    """Some cells of one row or column."""

    def __init__(self, cells: Sequence[str]) -> None:
        self.cells, self.distinct = cells, set(cells)

    def __len__(self) -> int:
        return len(self.cells)

    @cached_property
    def are_text(self) -> bool:
        present = self.distinct - MISSING
        return 2 * sum(map(is_text, present)) >= max(len(present), 1)

    @cached_property
    def whole_numbers(self) -> list[int] | None:
        if not all(map(_WHOLE.fullmatch, self.cells)):
            return None
        return [int(cell.partition(".")[0]) for cell in self.cells]

    @property
    def all_differ(self) -> bool:
        return len(self.distinct) == len(self)

    @property
    def mostly_differ(self) -> bool:
        """Real ids repeat now and then, as gene symbols do."""
        return len(self.distinct) >= 0.9 * len(self)

    @property
    def rise(self) -> bool:
        try:
            return all(a < b for a, b in pairwise(float(c.replace(",", ".")) for c in self.cells))
        except ValueError:
            return False

    @property
    def count_up(self) -> bool:
        """0, 1, 2, … or 1, 2, 3, …"""
        return any(self.whole_numbers == list(range(at, at + len(self))) for at in (0, 1))
