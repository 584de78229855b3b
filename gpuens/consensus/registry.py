"""The consensus functions by name, and their options.

A method is a function ``(table, rng, *, option=default, ...) -> Cut`` under `register`. Its table
holds the distinct rows, weighted, in an order that no renaming or reordering of members changes.
It does the work that does not depend on K, and returns a function that cuts at any K. It need not
reach exactly K clusters or number them in any order: `combine` sees to that.
"""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias, TypeVar

import numpy as np

from gpuens.backend import Array
from gpuens.backend.interface import LINKAGE_RULES
from gpuens.inputs.arguments import check_choice, check_count, check_number

Cut: TypeAlias = Callable[[int, np.random.Generator], Array]
"""From K to a label below K for each row of the table, on the host or the back end."""

_Function = TypeVar("_Function", bound=Callable[..., Cut])


@dataclass(frozen=True)
class Method:
    prepare: Callable[..., Cut]
    max_exact: int | None
    """The most distinct rows it takes by default; past that it is given representatives."""


METHODS: dict[str, Method] = {}

# An option means the same in every method that takes it.
OPTION_CHECKS: dict[str, Callable[[str, Any], Any]] = {
    "alpha": partial(check_number, low=0, high=1e6, open_low=True),
    "decay": partial(check_number, low=0, high=1),
    "linkage": partial(check_choice, choices=LINKAGE_RULES),
    "max_exact": partial(check_count, minimum=2),
    "n_neighbors": check_count,
    "restarts": check_count,
    "steps": check_count,
    "theta": partial(check_number, low=0, high=1e6, open_low=True),
}


def register(*, max_exact: int | None = None) -> Callable[[_Function], _Function]:
    """Offer a function to `combine` under its own name."""

    def add(prepare: _Function) -> _Function:
        METHODS[prepare.__name__] = Method(prepare, max_exact)
        return prepare

    return add


def check_method(name: Any, options: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """The method's name and its checked options."""
    check_choice("method", name, sorted(METHODS))
    method = METHODS[name]
    allowed = list(inspect.signature(method.prepare).parameters)[2:]
    if method.max_exact:
        allowed.append("max_exact")
    for option in options:
        if option not in allowed:
            raise TypeError(
                f"Method {name!r} has no option {option!r}. "
                f"It takes: {', '.join(allowed) or 'none'}."
            )
    return name, {option: OPTION_CHECKS[option](option, value) for option, value in options.items()}
