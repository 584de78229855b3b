"""The commands and their flags. Nothing heavy is imported here, so that help comes at once."""

import argparse
import io
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from gpuens import __version__

_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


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
    _add_features(cluster)

    combine = command("combine", "Fuse a table of labelings, one a column, into one.", usage)
    _add_consensus(combine)
    _add_files(combine, "standard output", "the co-association heatmap").add_argument(
        "--empty-rows", choices=["skip", "keep"], help="keep: they are samples with no labels"
    )

    choose = command(
        "choose-k", "Find how many clusters there are, if any.", "FILE [-k 2-10] [options]"
    )
    choose.add_argument(
        "-k", type=_k_values, help="those to try, as 2-10 or 3,5,8 (default: 2 to at most 10)"
    )
    choose.add_argument("--resamples", type=_count(2), metavar="N", help="subsamples at each k")
    choose.add_argument("--table", type=Path, metavar="FILE", help="save the evidence for each k")
    _add_features(choose, "not written", "the CDFs, their change in area, PAC and the heatmap")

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


def _add_features(
    parser: argparse.ArgumentParser,
    default_output: str = "standard output",
    picture: str = "the co-association heatmap",
) -> None:
    parser.add_argument("--base", type=_base, help="members' algorithm, such as kmeans or spectral")
    parser.add_argument(
        "--scale", action="store_true", help="give each feature mean 0 and variance 1 first"
    )
    table = _add_files(parser, default_output, picture)
    table.add_argument("--decimal", choices=[".", ","], metavar="MARK", help="'.' or ','")
    table.add_argument(
        "--thousands", choices=[".", ",", " ", "'"], metavar="MARK", help="',' for 1,234.5"
    )


def _add_files(parser: argparse.ArgumentParser, default_output: str, picture: str) -> Any:
    """Returns the group of flags that describe the input."""
    add: Any = parser.add_argument
    add(
        "file", type=Path, metavar="FILE", help="CSV, TSV (also .gz), .npy, or - for standard input"
    )
    add("--seed", type=_count(0), metavar="N", help="makes the result repeatable")
    add("-q", "--quiet", action="store_true", help="print only warnings and errors beside results")

    add = parser.add_argument_group("output").add_argument
    about = f"for id, cluster and confidence, as .csv or .tsv (default: {default_output})"
    add("-o", "--output", type=Path, metavar="FILE", help=about)
    add("--plot", type=Path, metavar="FILE", help=f"save {picture} as .png, .pdf or .svg")
    add(
        "--id-style",
        choices=["safe", "exact", "spreadsheet"],
        default="safe",
        help="safe (default) puts ' before an id that would run as a formula; exact changes none; "
        'spreadsheet writes ="007", which a spreadsheet shows unchanged',
    )

    table = parser.add_argument_group("input", "The layout is worked out unless these state it.")
    add = table.add_argument
    add("--transpose", action="store_true", help="samples are columns, as in a gene-by-sample file")
    add("--header", action=argparse.BooleanOptionalAction, help="whether the first row holds names")
    ids = table.add_mutually_exclusive_group()
    ids.add_argument("--id-column", metavar="COLUMN", help="a name, or a position from 1")
    ids.add_argument("--no-id-column", action="store_true", help="every column is data")
    add("--drop", action="append", default=[], metavar="COLUMN", help="leave it out; repeatable")
    add("--skip-rows", type=_count(0), default=0, metavar="N", help="lines above the table")
    add("--skip-footer", type=_count(0), metavar="N", help="lines below it, such as totals")
    add("--sep", type=_separator, metavar="CHAR", help="a character, 'tab' or 'space'")
    add("--encoding", type=_encoding, default="utf-8-sig", metavar="NAME", help="default: UTF-8")
    return table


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
    if len(separator) != 1 or separator in '"\r\n':
        raise argparse.ArgumentTypeError(f"needs one character, 'tab' or 'space', not {text!r}")
    return separator


def _encoding(name: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), name)
    except LookupError:
        raise argparse.ArgumentTypeError(f"there is no text encoding called {name!r}") from None
    return "utf-8-sig" if name.lower() in ("utf8", "utf-8") else name
