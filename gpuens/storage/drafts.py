"""Writing a file so that a failure leaves the old one whole."""

import os
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def drafted(path: Path, write: Callable[[BinaryIO], object]) -> Iterator[Callable[[], object]]:
    """Write a hidden file beside the real one. Yields a function that puts it in its place.

    That step is atomic. A draft that was not put in place is removed.
    """
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".gpuens-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            write(file)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        yield lambda: draft.replace(target)
    except OSError as error:
        # An error from the caller's other drafts passes through here, and keeps its own name.
        if error.filename in (None, str(draft)):
            error.filename = str(path)
        raise
    finally:
        if draft.exists():
            draft.unlink()
