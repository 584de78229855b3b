"""What goes to standard error."""

import sys


def tell(message: str) -> None:
    """Always one line, whatever a library or a cell of the input put in it."""
    print(" ".join(message.splitlines()), file=sys.stderr, flush=True)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
