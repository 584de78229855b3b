"""The ``gpuens`` command."""

import os
import re
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from gpuens.cli.arguments import build_parser
from gpuens.cli.messages import tell

# As a shell reports a process that SIGINT or SIGPIPE ended.
_INTERRUPTED, _PIPE_CLOSED = 130, 141
_METRIC_IN_PYTHON = re.compile(r"metric='(\w+)'(?: to ConsensusClustering, generate or choose_k)?")


def main(arguments: Sequence[str] | None = None) -> None:
    options = build_parser().parse_args(arguments)
    options.words = ["gpuens", *(sys.argv[1:] if arguments is None else arguments)]
    name = options.command.replace("-", "_")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: tell(f"gpuens: warning: {message}")
            getattr(import_module(f"gpuens.cli.{name}"), name)(options)
        sys.stdout.flush()
    except KeyboardInterrupt:
        tell("gpuens: interrupted")
        sys.exit(_INTERRUPTED)
    except BrokenPipeError:
        _abandon_stdout()
        sys.exit(_PIPE_CLOSED)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        tell(f"gpuens: error: {place}{error.strerror or error}")
        _abandon_stdout()
        sys.exit(1)
    except (ValueError, MemoryError, ImportError, RuntimeError) as error:
        message = _METRIC_IN_PYTHON.sub(r"--metric \1", str(error))
        tell(f"gpuens: error: {message or type(error).__name__}")
        sys.exit(1)


def _abandon_stdout() -> None:
    """If it cannot take what is left, keep Python from trying again, aloud, at exit."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
