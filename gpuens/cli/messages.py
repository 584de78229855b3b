"""What goes to standard error."""

import sys
from collections.abc import Iterable


def tell(message: str) -> None:
    """Always one line, whatever a library or a cell of the input put in it."""
    print(" ".join(message.splitlines()), file=sys.stderr, flush=True)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(words: Iterable[str], limit: int = 12) -> str:
    """The first few, and how many others there are."""
    words = list(words)
    return ", ".join(words[:limit]) + f" and {len(words) - limit:,} more" * (len(words) > limit)
