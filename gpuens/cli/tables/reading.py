"""Opening the input and handing it to its reader."""

import gzip
import sys
import zlib
from argparse import Namespace
from pathlib import Path

from gpuens.cli.tables.array import read_array
from gpuens.cli.tables.samples import Samples
from gpuens.cli.tables.text import read_text

_NOT_TEXT = {".xlsx", ".xls", ".ods", ".parquet", ".h5ad", ".h5", ".rds", ".npz", ".mtx", ".zip"}


def read_samples(options: Namespace, holds_labels: bool = False) -> Samples:
    """The features, or the labels, in the file that the command line names."""
    path: Path = options.file
    suffix, piped = path.suffix.lower(), str(path) == "-"
    try:
        if suffix in _NOT_TEXT:
            raise ValueError(f"Cannot read {suffix} files. Save the table as CSV, TSV or .npy.")
        if suffix == ".npy":
            return read_array(path, options, holds_labels)
        if suffix == ".gz":
            with gzip.open(path, "rt", encoding=options.encoding) as text:
                return read_text(text, options, holds_labels)
        with open(sys.stdin.fileno() if piped else path, encoding=options.encoding) as text:
            return read_text(text, options, holds_labels)
    except UnicodeError as error:
        raise ValueError(
            f"{path}: The file is not {options.encoding.removesuffix('-sig')} text. Name its "
            f"encoding, such as --encoding cp1252 for Excel's CSV or --encoding utf-16 for its "
            f"Unicode Text."
        ) from error
    except (ValueError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{'standard input' if piped else path}: {error}") from error
