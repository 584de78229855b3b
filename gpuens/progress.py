"""Progress bars: shown on long work in a terminal or a notebook, and nowhere else."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from time import monotonic
from typing import Any

QUIET_SECONDS = 2.0
_verbose: ContextVar[Any] = ContextVar("gpuens_verbose", default="auto")


@contextmanager
def verbosity(verbose: Any) -> Iterator[None]:
    """Inside the block, bars show always (True), never (False) or on long work (``"auto"``)."""
    if verbose != "auto" and not isinstance(verbose, int):
        raise ValueError(f"verbose must be True, False or 'auto', not {verbose!r}.")
    token = _verbose.set(_verbose.get() if verbose == "auto" else verbose)
    try:
        yield
    finally:
        _verbose.reset(token)


def _is_watched() -> bool:
    return "ipykernel.zmqshell" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


@contextmanager
def progress(description: str, total: int, unit: str) -> Iterator[Callable[[int], None]]:
    """Yields a function that advances a bar. Work inside the block shows no bar of its own."""
    verbose = _verbose.get()
    wanted = _is_watched() if verbose == "auto" else verbose
    due = monotonic() + (QUIET_SECONDS if verbose == "auto" else 0)
    bar, done = None, 0

    def advance(steps: int) -> None:
        nonlocal bar, done
        done += int(steps)
        if bar is not None:
            bar.update(int(steps))
        elif wanted and monotonic() >= due:
            # The text bar also works in notebooks, and needs no widget package there.
            from tqdm import tqdm

            bar = tqdm(desc=description, total=total, initial=done, unit=f" {unit}")

    try:
        with verbosity(False):
            yield advance
    finally:
        if bar is not None:
            bar.close()
