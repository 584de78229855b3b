"""Device memory, and compiling and launching the files in ``kernels/``."""

import re
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import cupy
import cupyx
import numpy as np

from gpuens.backend.interface import Array

CHUNK_ITEMS = 1 << 26
COMPILE_OPTIONS = ("--std=c++17",)
_C_TYPES = {
    "bool": np.bool_,
    "int": np.int32,
    "unsigned": np.uint32,
    "int64": np.int64,
    "float": np.float32,
    "double": np.float64,
}


def describe() -> str:
    return cupy.cuda.runtime.getDeviceProperties(cupy.cuda.Device().id)["name"].decode()


def to_device(array: Any, dtype: Any = None) -> Array:
    return cupy.asarray(array, dtype=dtype)


def to_host(array: Array) -> np.ndarray:
    return cupy.asnumpy(array)


def total_bytes() -> int:
    return cupy.cuda.Device().mem_info[1]


def free_bytes() -> int:
    return cupy.cuda.Device().mem_info[0] + cupy.get_default_memory_pool().free_bytes()


def synchronize() -> None:
    cupy.cuda.Device().synchronize()


def side_by_side(task: Callable[[Any], Any], items: Sequence[Any], work: float) -> list[Any]:
    """One after another: the launches would only queue for the interpreter."""
    return [task(item) for item in items]


def eigh(matrix: Array) -> tuple[Array, Array]:
    # cuSOLVER needs milliseconds to start, which is longer than LAPACK takes on a small matrix.
    if len(matrix) <= 128:
        values, vectors = np.linalg.eigh(to_host(matrix))
        return to_device(values), to_device(vectors)
    with cupyx.errstate(linalg="raise"):
        return cupy.linalg.eigh(matrix)


def dense(array: Any, dtype: Any) -> Array:
    """A C-contiguous device array of the given type."""
    if isinstance(array, np.ndarray):
        array = np.asarray(array, dtype, "C")
    return cupy.asarray(array, dtype=dtype, order="C")


def blocks(items: int, per_block: int) -> int:
    return -(-int(items) // per_block)


def multiprocessors() -> int:
    return _multiprocessors(cupy.cuda.runtime.getDevice())


@cache
def _multiprocessors(device: int) -> int:
    return cupy.cuda.Device().attributes["MultiProcessorCount"]


@cache
def kernel_source(file: str) -> str:
    """A kernel file behind the headers. CuPy's cache would miss a change to an ``#include``."""
    package = Path(str(files("gpuens")))
    folder = package / "_kernels"
    if not folder.is_dir():
        folder = package.parent / "kernels"
    paths = [*sorted(folder.glob("*.cuh")), folder / file]
    return "\n".join(f'#line 1 "{path.name}"\n{path.read_text("utf-8")}' for path in paths)


class _Parameter(NamedTuple):
    name: str
    dtype: Any
    is_pointer: bool


class Kernel:
    """One instantiation of a kernel, compiled on first use.

    CuPy passes arguments unchecked, so `launch` holds them to the signature in the source.
    """

    def __init__(self, file: str, name: str) -> None:
        self.file, self.name = file, name
        KERNELS.append(self)

    @cached_property
    def _parameters(self) -> list[_Parameter]:
        function = self.name.partition("<")[0]
        (signature,) = re.findall(
            rf"__global__ void\s+(?:__launch_bounds__\(.*\)\s+)?{function}\(([^)]*)\)",
            kernel_source(self.file),
        )
        declared = re.findall(r"(\w+)(\*?) (?:__restrict__ )?(\w+)(?:,|$)", signature)
        return [_Parameter(name, _C_TYPES[kind], bool(star)) for kind, star, name in declared]

    def launch(self, grid: int | tuple[int, int], threads: int, *arguments: Any) -> None:
        """Queue the kernel. None stands for a null pointer, and an empty grid does nothing."""
        checked = tuple(
            self._check(parameter, argument)
            for parameter, argument in zip(self._parameters, arguments, strict=True)
        )
        shape = grid if isinstance(grid, tuple) else (grid,)
        if 0 not in shape:
            _function(self, cupy.cuda.runtime.getDevice())(shape, (threads,), checked)

    def _check(self, parameter: _Parameter, argument: Any) -> Any:
        if not parameter.is_pointer:
            # Going through a Python number makes NumPy refuse one that does not fit.
            return parameter.dtype(argument.item() if hasattr(argument, "item") else argument)
        if argument is None:
            return np.uint64(0)
        if not (
            isinstance(argument, cupy.ndarray)
            and argument.dtype == parameter.dtype
            and argument.flags.c_contiguous
        ):
            raise TypeError(
                f"{self.name}: {parameter.name} must be a C-contiguous device array of "
                f"{parameter.dtype.__name__}."
            )
        return argument


KERNELS: list[Kernel] = []


@cache
def _module(file: str) -> Any:
    names = [kernel.name for kernel in KERNELS if kernel.file == file]
    return cupy.RawModule(code=kernel_source(file), options=COMPILE_OPTIONS, name_expressions=names)


@cache
def _function(kernel: Kernel, device: int) -> Any:
    return _module(kernel.file).get_function(kernel.name)
