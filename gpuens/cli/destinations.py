"""Files that are checked before the work, and replaced only once it has all succeeded."""

import os
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path

from gpuens.storage.drafts import drafted


def check_destinations(inputs: Mapping[str, Path], by_flag: Mapping[str, Path]) -> None:
    taken = dict(inputs)
    for flag, path in by_flag.items():
        for role, other in taken.items():
            if _are_same_file(path, other):
                raise ValueError(f"{flag} {path} is also {role}. Choose another name.")
        taken[f"the file for {flag}"] = path
        if path.is_dir():
            raise ValueError(f"{flag} {path} is a folder. Give the name of a file.")
        if path.exists() and not os.access(path, os.W_OK):
            raise ValueError(f"{flag} {path} is read-only. Choose another name.")
        if not _is_stream(path):
            try:
                with _staged(path, b""):
                    pass
            except OSError as error:
                raise ValueError(f"{flag} {path} cannot be written: {error.strerror}.") from error


def write_all(contents: Mapping[Path, bytes]) -> None:
    """No file is replaced until every one is on the disk in full."""
    with ExitStack() as stack:
        drafts = []
        for path, content in contents.items():
            if _is_stream(path):
                with path.open("ab") as stream:
                    stream.write(content)
            else:
                drafts.append(stack.enter_context(_staged(path, content)))
        for put_in_place in drafts:
            put_in_place()


def _are_same_file(path: Path, other: Path) -> bool:
    if path.exists() and other.exists():
        return path.is_file() and path.samefile(other)
    return os.path.realpath(path) == os.path.realpath(other)


def _is_stream(path: Path) -> bool:
    """A device or a pipe, which is written to and never replaced."""
    return path.parent in (Path("/dev"), Path("/dev/fd")) or (path.exists() and not path.is_file())


def _staged(path: Path, content: bytes) -> AbstractContextManager[Callable[[], object]]:
    return drafted(path, lambda file: file.write(content))
