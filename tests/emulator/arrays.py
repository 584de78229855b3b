"""NumPy arrays in a wrapper that is as strict as CuPy about mixing host and device."""

from collections import Counter

import numpy as np

traffic = Counter()
"""Bytes moved "up" to the device and "down" from it."""


def wrap(value):
    if isinstance(value, np.ndarray | np.generic):
        return DeviceArray(np.asarray(value))
    if isinstance(value, tuple | list):
        return tuple(map(wrap, value))
    return value


def unwrap(value, host_allowed=False):
    if isinstance(value, DeviceArray):
        return value.storage
    if isinstance(value, np.ndarray) and value.ndim and not host_allowed:
        raise TypeError("A NumPy array was used where CuPy needs a device array.")
    if isinstance(value, tuple | list):
        return type(value)(unwrap(item, host_allowed) for item in value)
    return value


def on_device(function):
    def call(*arguments, **keywords):
        keywords = {name: unwrap(value) for name, value in keywords.items()}
        with np.errstate(all="ignore"):
            return wrap(function(*unwrap(arguments), **keywords))

    return call


class DeviceArray:
    __array_ufunc__ = None
    __cuda_array_interface__ = "emulated"
    __hash__ = None

    def __init__(self, storage):
        self.storage = storage

    def __array__(self, *arguments, **keywords):
        raise TypeError("Implicit conversion of a device array to NumPy is not allowed.")

    def __reduce__(self):
        raise TypeError("A pickled device array would not open without a GPU.")

    def get(self):
        traffic["down"] += self.storage.nbytes
        return self.storage.copy()

    def __getattr__(self, name):
        if name.startswith("__") or name == "data":
            raise AttributeError(name)
        value = getattr(self.storage, name)
        if name in ("tolist", "item"):
            return getattr(self.get(), name)
        return on_device(value) if callable(value) else wrap(value) if name == "T" else value

    def __getitem__(self, index):
        return wrap(self.storage[unwrap(index, host_allowed=True)])

    def __setitem__(self, index, value):
        self.storage[unwrap(index, host_allowed=True)] = unwrap(value)

    def __iter__(self):
        return map(wrap, self.storage)

    def __repr__(self):
        return f"DeviceArray({self.storage!r})"


def _forward(name):
    method = on_device(getattr(np.ndarray, name))
    setattr(DeviceArray, name, lambda *arguments: method(*arguments))


for _name in "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift".split():  # noqa: SIM905
    for _form in "", "r", "i":
        _forward(f"__{_form}{_name}__")
for _name in "lt le gt ge eq ne neg abs invert bool int float len".split():  # noqa: SIM905
    _forward(f"__{_name}__")
