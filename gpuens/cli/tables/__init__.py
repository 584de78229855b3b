"""Reading the tables that R, pandas, spreadsheets and single-cell tools write.

`binary`, or `text` and then `header`, turn a file into a `Table`. `columns` finds its ids, and
`values` converts the rest. What could be read in two ways raises a ValueError that names a flag.
"""

import sys
import warnings
import zlib
from dataclasses import replace
from zipfile import BadZipFile

from gpuens.cli.tables import binary, text
from gpuens.cli.tables.columns import assign_roles
from gpuens.cli.tables.header import lay_out
from gpuens.cli.tables.source import Samples, Source, Table, numbered
from gpuens.cli.tables.values import read_features, read_labels, refuse_totals

# The libraries raise these on a file that is damaged, or is not what its name says.
_SIGNS_OF_DAMAGE = (ValueError, EOFError, KeyError, SyntaxError, OSError, BadZipFile, zlib.error)


def read_samples(source: Source) -> Samples:
    """The features, or the labels, in a file."""
    piped, suffix = str(source.file) == "-", source.file.suffix.lower()
    with open(sys.stdin.fileno() if piped else source.file, "rb") as file:
        try:
            if suffix in binary.READERS:
                return _interpret(binary.READERS[suffix](file, source), source)
            if suffix == ".xlsx":
                data, source = binary.sheet_as_csv(file, source.sheet), replace(source, sep=",")
            else:
                data = text.decode(file, source.encoding, is_packed=suffix == ".gz")
            data, source = text.unwrap(data, source)
            return _interpret(lay_out(*text.parse(data, source), source), source)
        except _SIGNS_OF_DAMAGE as error:
            raise ValueError(f"{'standard input' if piped else source.file}: {error}") from error


def _interpret(table: Table, source: Source) -> Samples:
    naming, data = assign_roles(table, source)
    ids = naming.text().fill_null("").to_numpy().tolist() if naming else table.ids
    if (values := table.matrix) is not None:
        ids = [str(cell).removesuffix(".0") for cell in values[:, naming.at]] if naming else ids
        values = values if data == table.columns else values[:, [column.at for column in data]]
    elif source.holds == "labels":
        values = read_labels(table, data, source, has_ids=bool(ids))
    else:
        values, data = read_features(table, data, source, has_ids=bool(ids))
    if data[0].lines is not None and source.skip_footer is None:
        refuse_totals(values, ids, data[0].lines[-1])
    if table.blank_line and not (ids or source.transpose) and table.blank_line < data[0].lines[-1]:
        message = "is empty and was skipped; the output numbers only full rows."
        warnings.warn(f"Line {table.blank_line} {message}", stacklevel=1)
    is_named = data[0].name is not None
    if source.transpose:
        header = [column.name or "" for column in data] if is_named else None
        names = ids and numbered(ids)
        return Samples(values.T, names, header, table.notes, lambda i, j: data[i].place(j))
    names = [column.key for column in data] if is_named else None
    id_name = naming.name if naming else None
    return Samples(values, names, ids, table.notes, lambda i, j: data[j].place(i), id_name)
