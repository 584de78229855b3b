"""`save` and `load`: a zip archive of one JSON document and the arrays that it names."""

import io
import json
import os
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from numpy.lib.format import read_array, write_array

from gpuens.storage.drafts import drafted
from gpuens.storage.encoding import Encoder, decode_objects
from gpuens.storage.state import Stored
from gpuens.storage.upgrades import FORMAT, NewerFormatError, check_format

_DOCUMENT = "gpuens.json"
# Labels shrink severalfold even at the fastest level, and floats hardly at any.
_COMPRESSION_LEVEL = 1
# What the readers of zip, JSON and .npy raise on bad bytes, and decoding on a wrong structure.
_SIGNS_OF_DAMAGE = (
    BadZipFile, zlib.error, EOFError, OSError, RuntimeError,
    ValueError, LookupError, TypeError, AttributeError,
)  # fmt: skip


def save(obj: Any, path: str | os.PathLike[str]) -> None:
    """Store an estimator or a result in a file that later releases open, and that holds no code.

    If it fails, a file that was already there is left whole.

    Parameters
    ----------
    obj : estimator, Ensemble, Consensus, KMeansResult or KChoice
        An estimator need not be fitted. One with third-party bases can be saved if they are among
        the scikit-learn classes in docs/storage.md; for any other, use pickle.
    path : str or path-like
    """
    if not isinstance(obj, Stored):
        raise TypeError(
            f"save takes one of gpuens's estimators or results, and then a path; "
            f"got a {type(obj).__name__}."
        )
    path = Path(path)
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is a folder or a device. Give the name of a file.")
    with drafted(path, _writer(obj)) as put_in_place:
        put_in_place()


def archived(obj: Stored) -> bytes:
    """What `save` would write, for a caller that replaces several files together."""
    file = io.BytesIO()
    _writer(obj)(file)
    return file.getvalue()


def _writer(obj: Stored) -> Callable[[BinaryIO], None]:
    encoder = Encoder()
    encoder.encode(obj, type(obj).__name__)

    def write(file: BinaryIO) -> None:
        with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=_COMPRESSION_LEVEL) as archive:
            archive.writestr(_DOCUMENT, json.dumps({"format": FORMAT, "objects": encoder.objects}))
            for number, array in enumerate(encoder.arrays):
                with archive.open(f"{number}.npy", "w", force_zip64=True) as entry:
                    write_array(entry, array, allow_pickle=False)

    return write


def load(path: str | os.PathLike[str]) -> Any:
    """Open what `save` stored, in this release or an earlier one. It runs no code from the file.

    Parameters
    ----------
    path : str or path-like

    Returns
    -------
    estimator, Ensemble, Consensus, KMeansResult or KChoice

    Raises
    ------
    ValueError
        If the file is damaged, is not one of ours, or is in the format of a later release.
    """
    with Path(path).open("rb") as file:
        try:
            return _read(file)
        except NewerFormatError:
            raise
        except _SIGNS_OF_DAMAGE as error:
            raise ValueError(
                f"{path} is damaged, or was not written by gpuens.save ({error}). "
                f"If it is a pickle that you trust, open it with pickle or joblib."
            ) from error


def _read(file: BinaryIO) -> Any:
    with ZipFile(file) as archive:
        document = json.loads(archive.read(_DOCUMENT))
        check_format(document["format"])
        if broken := archive.testzip():
            raise BadZipFile(f"{broken} fails its checksum")

        def array(number: int) -> Any:
            with archive.open(f"{number}.npy") as entry:
                return read_array(entry, allow_pickle=False)

        found = decode_objects(document["objects"], array)[-1]
    if not isinstance(found, Stored):
        raise TypeError(f"it holds a {type(found).__name__}")
    return found
