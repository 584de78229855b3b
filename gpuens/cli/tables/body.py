"""The rows below the header. pandas parses them; we read them singly only if one looks odd."""

import re
import warnings
from dataclasses import replace
from itertools import compress, islice

import numpy as np
import pandas as pd

from gpuens.cli.tables.flags import Flags
from gpuens.cli.tables.layout import Layout, wrong_width
from gpuens.cli.tables.values import Labels, Numbers

# pandas is fastest in batches of rows, unless they are so wide that a batch holds few.
_WIDEST_BATCHED = 500
_SUMMARY = re.compile(r"((grand )?totals?|sum|mean|average):?", re.IGNORECASE)


def read_body(
    layout: Layout, flags: Flags, holds_labels: bool
) -> tuple[np.ndarray, list[str] | None, list[int]]:
    """The values, the ids, and the lines of the empty rows that were skipped."""
    kind = Labels(layout) if holds_labels else Numbers(layout, flags)
    data, aside = _parse(layout, kind)
    values, is_empty, is_bad = kind.convert(data)
    ids = aside[layout.roles.ids.position].tolist() if layout.roles.ids else None

    # pandas pads a short row, and reads on past a line's end after a stray quote.
    last = layout.width - 1
    may_be_short = (aside[last] == "").any() if last in aside else is_empty[:, -1].any()
    n_lines = layout.body.content.count(b"\n", 0, -1) + 2 - layout.body.start
    is_irregular = may_be_short or n_lines != len(data) or aside[layout.margins].to_numpy().any()
    empty_lines: list[int] = []
    if is_irregular or is_bad.any() or _header_recurs(layout):
        is_sample, empty_lines = _check_rows(layout, flags.empty_rows == "keep")
        if is_bad[is_sample].any():
            raise _first_bad_cell(layout, kind, is_bad & is_sample[:, None])
        values, ids = values[is_sample], ids and list(compress(ids, is_sample))
        if empty_lines and not (ids or flags.empty_rows) and is_empty[is_sample].any():
            raise ValueError(
                f"Line {empty_lines[0]} could be a blank row or a sample with no labels. "
                f"Add --empty-rows skip or --empty-rows keep."
            )
    if flags.skip_footer is None and _ends_in_totals(values, ids, holds_labels):
        raise ValueError(
            f"Line {layout.line_of_last_row()} looks like a row of totals. Add --skip-footer 1 to "
            f"leave it out, or --skip-footer 0 if it is data."
        )
    return values, ids, empty_lines


def _parse(layout: Layout, kind: Labels | Numbers) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The columns of data, and the others as text. Empty rows are kept, to match `Text.rows`."""
    aside = sorted(set(range(layout.width)) - {column.position for column in layout.roles.data})
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            frame = pd.read_csv(
                layout.body.stream(),
                engine="c",
                sep=r"\s+" if layout.body.separator == " " else layout.body.separator,
                names=range(layout.width),
                converters=dict.fromkeys(aside, str.strip),
                keep_default_na=False,
                skipinitialspace=True,
                skip_blank_lines=False,
                low_memory=layout.width <= _WIDEST_BATCHED,
                **kind.pandas_options,
            )
    except pd.errors.ParserError:
        _check_rows(layout, keeps_empty_rows=False)
        raise
    return frame, pd.DataFrame({at: frame.pop(at) for at in aside})


def _header_recurs(layout: Layout) -> bool:
    """As it does in files that were joined end to end."""
    if not layout.header:
        return False
    above = replace(layout.body, start=layout.header.line).stream()
    return layout.body.content.find(above.readline().strip(), above.tell()) >= 0


def _check_rows(layout: Layout, keeps_empty_rows: bool) -> tuple[np.ndarray, list[int]]:
    """Refuses a malformed row. Returns which rows are samples, and the lines of the empty ones."""
    names = layout.header.cells if layout.header else []
    has_words = any(map(str.isalpha, "".join(names)))
    is_sample, empty_lines = [], []
    for line, cells in layout.body.rows():
        is_sample.append(any(cells) or (keeps_empty_rows and len(cells) == layout.width))
        if not is_sample[-1] and len(cells) <= layout.width:
            # A line with nothing on it is no row, unless a row has only one cell.
            if len(cells) > 1 or layout.width == 1:
                empty_lines.append(line)
        elif len(cells) != layout.width:
            raise wrong_width(line, len(cells), layout.width)
        elif has_words and cells == names:
            raise ValueError(f"Line {line} repeats the header. Delete it.")
        elif filled := [at for at in layout.margins if cells[at]]:
            raise ValueError(
                f"Line {line} has a value in column {filled[0] + 1}, which has no name and was "
                f"empty until then. Name the column in a header, or delete the value."
            )
    return np.array(is_sample), empty_lines


def _first_bad_cell(layout: Layout, kind: Labels | Numbers, is_bad: np.ndarray) -> ValueError:
    row, at = divmod(int(is_bad.argmax()), is_bad.shape[1])
    line, cells = next(islice(layout.body.rows(), row, None))
    column = layout.roles.data[at]
    problem, advice = kind.explain(cells[column.position])
    if not advice:
        advice = f"Mend it, or leave the column out with --drop {column.argument}"
        if column.top.mostly_differ and (column.top.are_text or at == 0) and not layout.roles.ids:
            advice += f"; if it holds the ids, add --id-column {column.argument}"
    return ValueError(f"Line {line}, {column}: {problem}. {advice}.")


def _ends_in_totals(values: np.ndarray, ids: list[str] | None, holds_labels: bool) -> bool:
    last = values[-1]
    adds_up = (
        not holds_labels
        and len(values) > 4
        and np.count_nonzero(last) > 1
        and np.allclose(values[:-1].sum(axis=0), last, rtol=1e-6, atol=0)
    )
    return bool(adds_up or (ids and _SUMMARY.fullmatch(ids[-1])))
