"""The parameters, the seed and the versions that repeat a run."""

import platform
from importlib.metadata import version
from numbers import Integral
from typing import Any, NamedTuple

from sklearn.base import BaseEstimator

from gpuens import __version__, backend
from gpuens.consensus import Consensus
from gpuens.reporting.subject import Subject
from gpuens.stability.result import KChoice

_LIBRARIES = ("numpy", "scipy", "scikit-learn", "numba", "pandas")


class Provenance(NamedTuple):
    call: str | None
    parameters: dict[str, str]
    has_seed: bool
    versions: dict[str, str]


def provenance_of(subject: Subject) -> Provenance:
    result, call = subject.result, None
    parameters: dict[str, Any] = {}
    if isinstance(result, BaseEstimator):
        parameters, cut = result.get_params(deep=False), ""
        if (seed := getattr(result, "_drawn_seed", None)) is not None:
            parameters["random_state"] = seed
        if fitted_k := getattr(result, "_cut_from", None):
            parameters["n_clusters"], cut = fitted_k[0], f".cut({result.n_clusters})"
        data = "X" if subject.clustering.counts is None else "X, sample_weight=weights"
        call = f"{type(result).__name__}(\n{_arguments(parameters)}).fit({data}){cut}"
    elif isinstance(result, Consensus):
        parameters = {"n_clusters": result.n_clusters, "method": result.method}
    elif isinstance(result, KChoice):
        parameters = {"k_values": result.k_values.tolist()}
    parameters |= getattr(result, "parameters", {})
    has_seed = isinstance(parameters.get("random_state"), Integral)
    has_seed |= isinstance(result, BaseEstimator) and "random_state" not in parameters
    versions = {
        "gpuens": __version__,
        "back end": f"{backend.get_backend()} ({backend.active().describe()})",
        "Python": platform.python_version(),
        **{name: version(name) for name in _LIBRARIES},
    }
    texts = {} if call and not subject.command else {k: repr(v) for k, v in parameters.items()}
    return Provenance(subject.command or call, texts, has_seed or bool(subject.command), versions)


def _arguments(parameters: dict[str, Any]) -> str:
    return "".join(f"    {name}={value!r},\n" for name, value in parameters.items())
