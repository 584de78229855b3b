"""The choice between the CUDA and the NumPy back end."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

import numpy as np

from gpuens.backend.interface import Array, Backend

__all__ = [
    "Array",
    "Backend",
    "active",
    "choice_reason",
    "get_backend",
    "is_on_device",
    "to_host",
    "use_backend",
]


@cache
def _cuda_obstacle() -> str | None:
    """Why CUDA cannot be used, or None if it can. Creates no CUDA context."""
    try:
        import cupy
    except (ImportError, OSError) as error:  # it makes its cache folder on import
        return f"CuPy cannot be imported ({str(error).strip()})"
    try:
        devices = cupy.cuda.runtime.getDeviceCount()
    except RuntimeError as error:
        return f"CuPy sees no CUDA device ({error})"
    return None if devices else "CuPy sees no CUDA device"


def _resolve(request: str) -> tuple[str, str]:
    """The back end that a request leads to, and why."""
    if request not in ("auto", "cuda", "numpy"):
        raise ValueError(
            f"The back end (GPUENS_BACKEND or use_backend) must be 'auto', 'cuda' or 'numpy', "
            f"not {request!r}."
        )
    if request == "numpy":
        return "numpy", "it was asked for"
    obstacle = _cuda_obstacle()
    if obstacle is None:
        return "cuda", "it was asked for" if request == "cuda" else "CuPy sees a CUDA device"
    if request == "cuda":
        raise RuntimeError(f"The cuda back end was asked for, but {obstacle}.")
    return "numpy", obstacle


_AT_IMPORT = _resolve(os.environ.get("GPUENS_BACKEND") or "auto")
_choice = ContextVar("gpuens_backend", default=_AT_IMPORT)
_importing_process = os.getpid()


def get_backend() -> str:
    """The name of the back end in use: ``"cuda"`` or ``"numpy"``."""
    return _choice.get()[0]


def choice_reason() -> str:
    """Why the back end in use was chosen."""
    return _choice.get()[1]


@contextmanager
def use_backend(name: str) -> Iterator[None]:
    """Switch to ``"cuda"``, ``"numpy"`` or ``"auto"`` inside a ``with`` block, in this thread."""
    token = _choice.set(_resolve(name))
    try:
        yield
    finally:
        _choice.reset(token)


def _load_cuda() -> Backend:
    if os.getpid() != _importing_process:
        raise RuntimeError(
            "The cuda back end does not survive a fork. Start workers with the 'spawn' method, "
            "or call gpuens.use_backend('numpy') in them."
        )
    from gpuens.backend import cuda

    return cuda


def active() -> Backend:
    """The primitives of the back end in use."""
    if get_backend() == "cuda":
        return _load_cuda()
    from gpuens.backend import cpu

    return cpu


def is_on_device(array: Any) -> bool:
    return hasattr(array, "__cuda_array_interface__")


def to_host(array: Any, dtype: Any = None) -> np.ndarray:
    """Any array as NumPy's, whichever back end made it and whichever is in use."""
    if is_on_device(array):
        with use_backend("cuda"):
            array = active().to_host(active().to_device(array))
    return np.asarray(array, dtype=dtype)
