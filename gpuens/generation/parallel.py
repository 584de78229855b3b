"""Running clusterers that fit one problem a call, in parallel through joblib."""

from collections.abc import Iterable
from typing import Any

from joblib import Parallel

from gpuens.progress import progress


def fit_in_parallel(calls: Iterable[Any], n_members: int, n_jobs: int | None) -> list[Any]:
    """A result for each member, from delayed calls that each give a list for the next few."""
    results = []
    with progress("Members", n_members, "members") as advance:
        for some in Parallel(n_jobs, return_as="generator")(calls):
            results += some
            advance(len(some))
    return results
