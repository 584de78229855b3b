"""The ``gpuens`` command."""

import argparse
from collections.abc import Sequence

from gpuens import __version__
from gpuens.cli.demo import demo
from gpuens.cli.info import info


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="gpuens", description="Clustering ensembles, fast.")
    parser.add_argument("--version", action="version", version=f"gpuens {__version__}")
    commands = parser.add_subparsers(title="commands", dest="command", required=True)
    for command in demo, info:
        summary = command.__doc__
        commands.add_parser(command.__name__, help=summary, description=summary).set_defaults(
            run=command
        )
    parser.parse_args(arguments).run()
