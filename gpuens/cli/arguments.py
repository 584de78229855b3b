"""The commands and their flags. Nothing heavy is imported here, so that help comes at once."""

import argparse
import io
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from gpuens import __version__

_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_METRICS = ("euclidean", "cosine", "correlation", "spearman", "gower", "precomputed")
_COLUMNS: dict[str, Any] = {"action": "append", "default": [], "metavar": "COLUMN"}
_OUTLIER_SCORES = "add a column from 0 to 1; higher is further from every cluster"
_Add = Callable[..., object]


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # An abbreviation in someone's script would break when a new flag makes it ambiguous.
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message}. See {self.prog} --help.\n")


def build_parser() -> argparse.ArgumentParser:
    """Each command is run by the function of its name in the module of its name."""
    parser = _Parser(prog="gpuens", description="Clustering ensembles, fast.")
    parser.add_argument("--version", action="version", version=f"gpuens {__version__}")
    commands = parser.add_subparsers(title="commands", dest="command", required=True)

    def command(name: str, summary: str, usage: str = "") -> argparse.ArgumentParser:
        usage = f"%(prog)s {usage}"
        return commands.add_parser(name, help=summary, description=summary, usage=usage)

    usage = "FILE [-k K] [-o FILE] [options]"
    cluster = command("cluster", "Cluster a table of samples by features.", usage)
    _add_consensus(cluster)
    cluster.add_argument("--members", type=_count(1), metavar="N", help="size of the ensemble")
    cluster.add_argument(
        "--outliers", choices=["assign", "noise"], help="noise puts outliers in cluster -1"
    )
    _add_features(cluster)
    add = _add_output(cluster, "standard output", "the co-association heatmap")
    add("--outlier-scores", action="store_true", help=_OUTLIER_SCORES)
    add("--levels", action="store_true", help="add columns of coarser and finer, nested clusters")
    add("--save", type=Path, metavar="FILE", help="the model, for gpuens predict")
    _add_numbers(_add_input(cluster))

    predict = command("predict", "Label new samples with a saved model.", "MODEL FILE [options]")
    add = predict.add_argument
    add("model", type=Path, metavar="MODEL", help="from cluster --save, or from gpuens.save")
    add("--missing", choices=["impute", "drop"], help="default: as when the model was fitted")
    add = _add_output(predict, "standard output")
    add("--outlier-scores", action="store_true", help=_OUTLIER_SCORES)
    _add_numbers(_add_input(predict))

    combine = command("combine", "Fuse a table of labelings, one a column, into one.", usage)
    _add_consensus(combine)
    _add_output(combine, "standard output", "the co-association heatmap")
    add = _add_input(combine)
    add("--empty-rows", choices=["skip", "keep"], help="keep: they are samples with no labels")

    choose = command(
        "choose-k", "Find how many clusters there are, if any.", "FILE [-k 2-10] [options]"
    )
    add = choose.add_argument
    add("-k", type=_k_values, help="those to try, as 2-10 or 3,5,8 (default: 2 to at most 10)")
    add("--resamples", type=_count(2), metavar="N", help="subsamples at each k")
    _add_seed(choose)
    _add_features(choose)
    add = _add_output(choose, "not written", "the CDFs, their change in area, PAC and the heatmap")
    add("--at", type=_k_values, metavar="K", help="the k for -o, or several (default: the best)")
    add("--table", type=Path, metavar="FILE", help="save the evidence for each k")
    _add_numbers(_add_input(choose))

    command("demo", "Cluster scikit-learn's digits, beside plain k-means.")
    command("info", "Print versions, the back end, and why it was chosen.")
    return parser


def given(**parameters: Any) -> dict[str, Any]:
    """Those that the user set, so that the others keep the library's defaults."""
    return {name: value for name, value in parameters.items() if value is not None}


def _add_consensus(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-k", type=_count(1), help="number of clusters (default: chosen for you)")
    parser.add_argument(
        "--method", default="auto", help="consensus function, such as lwgp, lmcla or eac"
    )
    _add_seed(parser)


def _add_seed(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seed", type=_count(0), metavar="N", help="makes the result repeatable")


def _add_features(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--base", type=_base, help="members' algorithm, such as kmeans or spectral")
    add = parser.add_argument_group("features").add_argument
    about = f"{', '.join(_METRICS)}; gower takes text and missing values (default: euclidean)"
    add("--metric", choices=_METRICS, metavar="NAME", help=about)
    add("--scale", action="store_true", help="give each feature mean 0 and variance 1 first")
    add(
        "--missing",
        choices=["impute", "drop", "drop-features"],
        help="fill in each feature's median, or leave out the samples or features that lack values",
    )
    add("--top-variable", type=_count(1), metavar="N", help="keep the N most variable features")


def _add_output(parser: argparse.ArgumentParser, default: str, picture: str = "") -> _Add:
    add = parser.add_argument_group("output").add_argument
    about = f"for id, cluster and confidence, as .csv, .tsv or .parquet (default: {default})"
    add("-o", "--output", type=Path, metavar="FILE", help=about)
    add("-q", "--quiet", action="store_true", help="print only warnings and errors beside results")
    add(
        "--id-style",
        choices=["safe", "exact", "spreadsheet"],
        default="safe",
        help="safe (default) puts ' before an id that would run as a formula; exact changes none; "
        'spreadsheet writes ="007", which a spreadsheet shows unchanged',
    )
    if picture:
        add("--plot", type=Path, metavar="FILE", help=f"save {picture} as .png, .pdf or .svg")
        about = "save one HTML page that says what was found, and how far to trust it"
        add("--report", dest="page", type=Path, metavar="FILE", help=about)
    return add


def _add_input(parser: argparse.ArgumentParser) -> _Add:
    formats = "CSV, TSV, GCT or GEO series matrix (also .gz), .parquet, .xlsx, .h5ad, .npy"
    parser.add_argument(
        "file", type=Path, metavar="FILE", help=f"{formats}, or - for standard input"
    )
    table = parser.add_argument_group(
        "input",
        "The layout is worked out unless these state it. COLUMN is a name, a position from 1, or "
        "a pattern such as 'PC_*'.",
    )
    add, either = table.add_argument, argparse.BooleanOptionalAction
    add("--transpose", action=either, help="samples are columns, as in a gene-by-sample file")
    add("--header", action=either, help="whether the first row holds names")
    ids = table.add_mutually_exclusive_group()
    ids.add_argument("--id-column", metavar="COLUMN", help="it names the rows")
    ids.add_argument("--no-id-column", action="store_true", help="every column is data")
    add("--keep", **_COLUMNS, help="use only these, and the ids; repeatable")
    add("--drop", **_COLUMNS, help="leave these out; repeatable")
    add("--skip-rows", type=_count(0), default=0, metavar="N", help="lines above the table")
    add("--skip-footer", type=_count(0), metavar="N", help="lines below it, such as totals")
    add("--sep", type=_separator, metavar="CHAR", help="a character, 'tab' or 'space'")
    add("--encoding", type=_encoding, default="utf-8-sig", metavar="NAME", help="default: UTF-8")
    add("--sheet", metavar="NAME", help="of an .xlsx file that has several")
    add(
        "--matrix", metavar="KEY", help="of an .h5ad file: X, obs, or a key of obsm, obsp or layers"
    )
    return add


def _add_numbers(add: _Add) -> None:
    add("--drop-text", action="store_true", help="leave out every column of text")
    add("--category", **_COLUMNS, help="under gower, these hold codes, not amounts; repeatable")
    add("--decimal", choices=[".", ","], metavar="MARK", help="'.' or ','")
    add("--thousands", choices=[".", ",", " ", "'"], metavar="MARK", help="',' for 1,234.5")


def _base(name: str) -> str:
    from gpuens.generation.registry import BASES

    if name not in BASES:
        raise argparse.ArgumentTypeError(f"needs one of {', '.join(sorted(BASES))}, not {name!r}")
    return name


def _count(minimum: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.isdecimal() or int(text) < minimum:
            raise argparse.ArgumentTypeError(f"needs a whole number from {minimum}, not {text!r}")
        return int(text)

    return parse


def _k_values(text: str) -> list[int]:
    parts = [re.fullmatch(r"(\d{1,5})(?:[-:](\d{1,5}))?", part.strip()) for part in text.split(",")]
    spans = [range(int(part[1]), int(part[2] or part[1]) + 1) if part else () for part in parts]
    values = sorted(set().union(*spans))
    if not all(spans) or values[0] < 1 or values[-1] < 2:
        raise argparse.ArgumentTypeError(f"needs values such as 2-10 or 3,5,8, not {text!r}")
    return values


def _separator(text: str) -> str:
    separator = _SEPARATORS.get(text, text)
    if len(separator.encode()) != 1 or separator in '"\r\n':
        raise argparse.ArgumentTypeError(
            f"needs one ASCII character, 'tab' or 'space', not {text!r}"
        )
    return separator


def _encoding(name: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), name)
    except LookupError:
        raise argparse.ArgumentTypeError(f"there is no text encoding called {name!r}") from None
    return "utf-8-sig" if name.lower() in ("utf8", "utf-8") else name
