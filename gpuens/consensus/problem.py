"""What was asked of `combine`, and the work done on it so far."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

from gpuens import backend
from gpuens.backend.memory import require_memory
from gpuens.consensus.solution import Solution
from gpuens.ensemble import Ensemble
from gpuens.inputs.arguments import check_random_state
from gpuens.storage import stored_as


@stored_as("consensus problem")
@dataclass(eq=False)
class Problem:
    """Every cut of one consensus shares this. Only the fields are stored, and none of the work."""

    ensemble: Ensemble
    method: str
    options: dict[str, Any]
    seed: int

    def __post_init__(self) -> None:
        self._backend = backend.get_backend()
        self._solution: Solution | None = None

    @classmethod
    def of(
        cls, ensemble: Ensemble, method: str, options: dict[str, Any], random_state: Any
    ) -> Self:
        return cls(ensemble, method, options, int(check_random_state(random_state).integers(2**63)))

    @contextmanager
    def resumed(self) -> Iterator[Solution]:
        """The solution under the back end that began it, whichever is in use now."""
        with backend.use_backend(self._backend):
            if self._solution is None:
                sample = Ensemble(self.ensemble.table.sample())
                n, m = sample.n_samples, sample.n_members
                what = f"A working copy of {m:,} members' labels for {n:,} samples"
                require_memory(4 * n * m, what, "Free some memory, or use fewer members.")
                self._solution = Solution(sample, self.method, self.options, self.seed)
            yield self._solution
