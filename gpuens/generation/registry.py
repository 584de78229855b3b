"""The bases by name.

A base is a function ``(data, plan, rng) -> (group, labels)`` under `register`. It takes the rows
that it fits on from its `Data`, and each member's k, seed and masks from its `Plan`. It returns the
fitted `Group`, and int32 labels on the back end, members by all the data's rows. It labels the
rows that a member's mask leaves out too: the pipeline blanks those. A base with more to
tell, such as its members' weights, returns a `Fitted`.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from gpuens.backend import Array
from gpuens.generation.data import Data
from gpuens.generation.external import fit_external_members, is_clusterer
from gpuens.generation.members import Fitted, Group
from gpuens.generation.plan import Plan

Base: TypeAlias = Callable[[Data, Plan, np.random.Generator], Fitted | tuple[Group, Array]]

BASES: dict[str, Base] = {}


def register(base: Base) -> Base:
    """Offer a function to ``base=`` under its own name."""
    BASES[base.__name__] = base
    return base


def check_base(base: Any) -> list[Any]:
    """The names and clusterers in ``base=``, as a list."""
    bases = list(base) if isinstance(base, list | tuple) else [base]
    for each in bases or [base]:
        if not (each in BASES if isinstance(each, str) else is_clusterer(each)):
            raise ValueError(
                f"base must be {', '.join(map(repr, sorted(BASES)))}, an instance of a "
                f"scikit-learn clusterer, or a list of these; got {each!r}."
            )
    return bases


def base_for(base: Any) -> Base:
    """The function behind one checked name or clusterer."""
    return BASES[base] if isinstance(base, str) else partial(fit_external_members, base)


def name_of(base: Any) -> str:
    return base if isinstance(base, str) else type(base).__name__
