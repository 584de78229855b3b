"""States as JSON and arrays. Decoding makes only the types that are listed here.

None, booleans, numbers, text and lists stand for themselves. Anything else is a JSON object with
one key, which says what it is.
"""

import math
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from gpuens.storage.state import Stored, blank, public_class

# These keep only plain values and arrays once fitted, and making one runs none of its state.
SKLEARN_CLASSES = {
    "cluster": (
        "AffinityPropagation", "AgglomerativeClustering", "DBSCAN", "HDBSCAN", "KMeans",
        "MeanShift", "MiniBatchKMeans", "OPTICS", "SpectralClustering",
    ),
    "decomposition": ("PCA", "TruncatedSVD"),
    "mixture": ("BayesianGaussianMixture", "GaussianMixture"),
    "pipeline": ("Pipeline",),
    "preprocessing": (
        "MaxAbsScaler", "MinMaxScaler", "Normalizer", "RobustScaler", "StandardScaler",
    ),
}  # fmt: skip
_BIT_GENERATORS = {
    name: getattr(np.random, name) for name in ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")
}


def _sklearn_class(name: str) -> type | None:
    for module, names in SKLEARN_CLASSES.items():
        if name in names:
            return getattr(import_module(f"sklearn.{module}"), name)
    return None


class Encoder:
    """It lists each array and object once, however many others hold it."""

    def __init__(self) -> None:
        self.arrays: list[np.ndarray] = []
        self.objects: list[dict[str, Any]] = []
        """Each comes after those that it holds."""
        # The values stay here beside their references, so that no id is used again.
        self._listed: dict[int, tuple[Any, dict[str, Any]]] = {}

    def encode(self, value: Any, where: str) -> Any:
        """``where`` says how the value is reached, for the error if it cannot be saved."""
        kind = type(value)
        if value is None or kind in (bool, int, str):
            return value
        if kind is float:
            return value if math.isfinite(value) else {"float": str(value)}
        if kind in (list, tuple):
            items = [self.encode(item, f"{where}[{i}]") for i, item in enumerate(value)]
            return items if kind is list else {"tuple": items}
        if kind is dict:
            return {"dict": [self._pair(key, item, where) for key, item in value.items()]}
        if isinstance(value, np.generic):
            return {"scalar": self.encode(np.asarray(value), where)}
        if kind is np.random.Generator:
            return {"generator": self.encode(value.bit_generator.state, where)}
        if kind is np.random.RandomState:
            return {"random_state": self.encode(value.get_state(legacy=False), where)}
        if id(value) not in self._listed:
            is_array = kind in (np.ndarray, np.memmap)
            reference = self._array(value, where) if is_array else self._object(value, where)
            self._listed[id(value)] = value, reference
        return self._listed[id(value)][1]

    def _pair(self, key: Any, item: Any, where: str) -> list[Any]:
        inner = where if key == "attributes" else f"{where}.{key}"
        return [self.encode(key, where), self.encode(item, inner)]

    def _array(self, array: np.ndarray, where: str) -> dict[str, Any]:
        if array.dtype.hasobject:
            return {"object_array": self.encode([array.shape, array.ravel().tolist()], where)}
        self.arrays.append(array)
        return {"array": len(self.arrays) - 1}

    def _object(self, value: Any, where: str) -> dict[str, Any]:
        kind = type(value)
        if isinstance(value, Stored) and kind is public_class(value):
            library = "gpuens"
        elif kind is _sklearn_class(kind.__name__):
            library = "sklearn"
        else:
            raise TypeError(
                f"{where} is a {kind.__module__}.{kind.__qualname__}, which gpuens.save cannot "
                f"store, because opening the file would have to run that code. Use pickle or "
                f"joblib, which keep it whole."
            )
        state = self.encode(value.__getstate__(), where)
        self.objects.append({"library": library, "class": kind.__name__, "state": state})
        return {"object": len(self.objects) - 1}


def decode_objects(encoded: list[dict[str, Any]], read_array: Callable[[int], Any]) -> list[Any]:
    """The inverse of `Encoder.objects`."""
    objects: list[Any] = []
    readers: dict[str, Callable[[Any], Any]] = {
        "float": float,
        "tuple": tuple,
        "dict": dict,
        "scalar": lambda array: array[()],
        "generator": lambda state: np.random.Generator(_bit_generator(state)),
        "random_state": _random_state,
        "object_array": lambda pair: np.fromiter(pair[1], object).reshape(pair[0]),
        "array": cache(read_array),
        "object": objects.__getitem__,
    }

    def decode(value: Any) -> Any:
        if isinstance(value, list):
            return [decode(item) for item in value]
        if not isinstance(value, dict):
            return value
        ((tag, content),) = value.items()
        return readers[tag](decode(content))

    for entry in encoded:
        made = {"gpuens": blank, "sklearn": _blank_of_sklearn}[entry["library"]](entry["class"])
        made.__setstate__(decode(entry["state"]))
        objects.append(made)
    return objects


def _blank_of_sklearn(name: str) -> Any:
    if (kind := _sklearn_class(name)) is None:
        raise ValueError(f"{name!r} is not among the scikit-learn classes that a file may hold")
    return object.__new__(kind)


def _bit_generator(state: dict[str, Any]) -> np.random.BitGenerator:
    bits = _BIT_GENERATORS[state["bit_generator"]]()
    bits.state = state
    return bits


def _random_state(state: dict[str, Any]) -> np.random.RandomState:
    legacy = np.random.RandomState(_bit_generator(state))
    legacy.set_state(state)
    return legacy
