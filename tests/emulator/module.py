"""Building CUDA source with g++, and launching it on guarded copies of its arrays."""

import ctypes
import hashlib
import itertools
import mmap
import os
import re
import subprocess
from pathlib import Path

import numpy as np

from tests.emulator.arrays import DeviceArray

_FLAGS = [
    "-std=c++17", "-O1", "-shared", "-fPIC", "-fno-strict-aliasing", "-fno-gnu-unique",
    "-fcf-protection=none", "-fsanitize=undefined", "-fsanitize-undefined-trap-on-error",
]  # fmt: skip
_GUARD = 64 * mmap.PAGESIZE
_CANARY = 0xA5
_flush_with_end = itertools.cycle([True, True, False])


class KernelError(RuntimeError):
    pass


class RawModule:
    """Stands in for ``cupy.RawModule``."""

    build_folder = None

    def __init__(self, *, code, name_expressions, options=()):
        self._names = list(name_expressions)
        code = re.sub(
            r"__shared__ ([^;\[]* (\w+)(?:\[[^;]*)?);",
            r"static \1; emulator::poison(&\2, sizeof \2);",
            code,
        )
        exports = [f"EXPORT_KERNEL({i}, {name})" for i, name in enumerate(self._names)]
        source = "\n".join([Path(__file__).with_name("cuda.h").read_text(), code, *exports])
        digest = hashlib.sha256((source + str(_FLAGS)).encode()).hexdigest()
        library = self.build_folder / f"{digest}.so"
        if not library.exists():
            # Parallel test workers may build the same file.
            draft = library.with_suffix(f".{os.getpid()}")
            command = ["g++", *_FLAGS, "-x", "c++", "-", "-o", draft]
            built = subprocess.run(command, input=source, text=True, capture_output=True)
            if built.returncode:
                raise KernelError(built.stderr)
            draft.replace(library)
        self._library = ctypes.CDLL(str(library))

    def get_function(self, name):
        number = self._names.index(name)
        describe, launch = (self._library[f"{kind}_{number}"] for kind in ("signature", "launch"))
        describe.restype = launch.restype = ctypes.c_char_p
        parameters = describe().decode().split()

        def run(grid, block, arguments):
            copies = {}
            values = [_value(*pair, copies) for pair in zip(parameters, arguments, strict=True)]
            addresses = (ctypes.c_void_p * len(values))(*(value.ctypes.data for value in values))
            failure = launch(*(*grid, 1)[:2], *block, addresses)
            if failure:
                raise KernelError(f"{name}: {failure.decode()}")
            if not all(copy.write_back() for copy in copies.values()):
                raise KernelError(f"{name}: out-of-bounds write")

        return run


def _value(parameter, argument, copies):
    """The bytes that the kernel receives, if the argument is what the C++ signature wants."""
    dtype = np.dtype(parameter.lstrip("*"))
    if not parameter.startswith("*"):
        if isinstance(argument, np.generic) and argument.dtype == dtype:
            return np.array(argument)
    elif isinstance(argument, np.uint64) and not argument:
        return np.array(argument)
    elif isinstance(argument, DeviceArray) and argument.dtype == dtype:
        array = argument.storage
        key = array.ctypes.data, array.nbytes
        copies[key] = copies.get(key) or _GuardedCopy(array)
        return np.array(copies[key].address, np.uint64)
    raise KernelError(f"The kernel takes {parameter}, but was given {argument!r}.")


class _GuardedCopy:
    """An array between unmapped pages. It touches one of them, and canaries fill the other gap."""

    def __init__(self, array):
        assert array.flags.c_contiguous
        self._original = array.reshape(-1).view(np.uint8)
        room = (array.nbytes // mmap.PAGESIZE + 1) * mmap.PAGESIZE
        whole = np.frombuffer(mmap.mmap(-1, room + 2 * _GUARD), np.uint8)
        for guard in whole.ctypes.data, whole.ctypes.data + _GUARD + room:
            assert not ctypes.CDLL(None).mprotect(ctypes.c_void_p(guard), _GUARD, 0)
        self._room = whole[_GUARD:-_GUARD]
        start = (room - array.nbytes) // 16 * 16 if next(_flush_with_end) else 0
        self._span = slice(start, start + array.nbytes)
        self._room[:] = _CANARY
        self._room[self._span] = self._original
        self.address = self._room.ctypes.data + start

    def write_back(self):
        """Returns whether the canaries live."""
        if self._original.flags.writeable:
            self._original[:] = self._room[self._span]
        self._room[self._span] = _CANARY
        return (self._room == _CANARY).all()
