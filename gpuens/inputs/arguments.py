"""Checks on the arguments that users pass, made before any long work."""

import warnings
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning


def check_count(name: str, value: Any, minimum: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be a whole number, not {value!r}.")
    if int(value) < minimum:
        raise ValueError(f"{name} must be at least {minimum}, not {value}.")
    return int(value)


def check_n_clusters(value: Any, n_samples: int, name: str = "n_clusters") -> int:
    n_clusters = check_count(name, value)
    if n_clusters > n_samples:
        raise ValueError(
            f"{name}={n_clusters} is more than the number of samples (n_samples={n_samples})."
        )
    return n_clusters


def check_number(
    name: str, value: Any, low: float, high: float, *, open_low: bool = False
) -> float:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}.")
    if not low <= float(value) <= high or (open_low and value == low):
        raise ValueError(
            f"{name} must be in {'(' if open_low else '['}{low}, {high}], not {value}."
        )
    return float(value)


def check_choice(name: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")
    return value


def recorded_seed(random_state: Any) -> dict[str, int]:
    """``random_state`` as a parameter to keep with a result, if it is a plain seed."""
    return {"random_state": int(random_state)} if isinstance(random_state, Integral) else {}


def check_random_state(random_state: Any) -> np.random.Generator:
    """A generator from None, a seed, or either kind of NumPy generator."""
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**31, size=4))
    if random_state is None or isinstance(random_state, np.random.Generator):
        return np.random.default_rng(random_state)
    return np.random.default_rng(check_count("random_state", random_state, 0))


def warn_if_too_few_rows(found: int, wanted: int, where: str, stacklevel: int) -> None:
    """As scikit-learn does when there are fewer distinct rows than clusters."""
    if found < wanted:
        warnings.warn(
            f"{where} has only {found} distinct rows, so there are that many clusters and not "
            f"n_clusters={wanted}.",
            ConvergenceWarning,
            stacklevel=stacklevel + 1,
        )
