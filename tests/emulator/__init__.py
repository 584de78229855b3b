"""Runs the real CUDA back end, kernels included, with no GPU. It says nothing about speed."""

import importlib
import sys
from contextlib import nullcontext, suppress
from types import ModuleType, SimpleNamespace

import numpy as np

import gpuens.backend
from tests.emulator.arrays import DeviceArray, on_device, traffic
from tests.emulator.module import RawModule

real_cupy = None
with suppress(ImportError):
    import cupy as real_cupy

DEVICE_BYTES = 1 << 31


def _asarray(array, dtype=None, order=None):
    if isinstance(array, DeviceArray):
        return DeviceArray(np.asarray(array.storage, dtype, order))
    uploaded = np.array(array, dtype, order=order or "K")
    traffic["up"] += uploaded.nbytes
    return DeviceArray(uploaded)


def _empty(shape, dtype=float):
    garbage = np.empty(shape, dtype)
    garbage.reshape(-1).view(np.uint8)[:] = 0x7E
    return DeviceArray(garbage)


def _look_up(name):
    """NumPy's function of that name, provided that CuPy has it too."""
    if real_cupy is not None:
        getattr(real_cupy, name)
    function = getattr(np, name)
    wrapped = on_device(function)
    if isinstance(function, np.ufunc):
        wrapped.at = on_device(function.at)
    return wrapped


def _stand_ins():
    device = SimpleNamespace(
        id=0,
        mem_info=(DEVICE_BYTES, DEVICE_BYTES),
        attributes={"MultiProcessorCount": 1},
        synchronize=lambda: None,
    )
    runtime = SimpleNamespace(
        getDevice=lambda: 0, getDeviceProperties=lambda _: {"name": b"CUDA emulator"}
    )
    cupy, cupyx = ModuleType("cupy"), ModuleType("cupyx")
    vars(cupy).update(
        __getattr__=_look_up,
        ndarray=DeviceArray,
        RawModule=RawModule,
        asarray=_asarray,
        asnumpy=lambda array: array.get() if isinstance(array, DeviceArray) else np.asarray(array),
        empty=_empty,
        empty_like=lambda array: _empty(array.shape, array.dtype),
        linalg=SimpleNamespace(eigh=on_device(np.linalg.eigh)),
        cuda=SimpleNamespace(Device=lambda: device, runtime=runtime),
        get_default_memory_pool=lambda: SimpleNamespace(free_bytes=lambda: 0),
    )
    cupyx.errstate = lambda **_: nullcontext()
    return {"cupy": cupy, "cupyx": cupyx}


def load_backend(build_folder):
    """A private copy of ``gpuens.backend.cuda`` that imported the stand-ins for CuPy."""
    RawModule.build_folder = build_folder
    stand_ins = _stand_ins()

    def set_aside():
        names = [n for n in sys.modules if n in stand_ins or n.startswith("gpuens.backend.cuda")]
        vars(gpuens.backend).pop("cuda", None)
        return {name: sys.modules.pop(name) for name in names}

    real = set_aside()
    sys.modules.update(stand_ins)
    try:
        return importlib.import_module("gpuens.backend.cuda")
    finally:
        set_aside()
        sys.modules.update(real)
        if "gpuens.backend.cuda" in real:
            gpuens.backend.cuda = real["gpuens.backend.cuda"]
