"""The launcher for ``linkage.cu``."""

import cupy
import numpy as np

from gpuens.backend.cuda.runtime import Kernel, blocks, multiprocessors, to_host
from gpuens.backend.interface import MERGE_RULES, Array

_PLAN = Kernel("linkage.cu", "plan_round")
_MERGE = Kernel("linkage.cu", "merge_pairs")
_SCAN = Kernel("linkage.cu", "scan_rows")
_ROUNDS_PER_SYNC = 16


def agglomerate(
    similarity: Array, sizes: Array, rule: str
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    n = len(similarity)
    sizes = sizes.astype(np.float32)
    state, nearest, scans_done, queued_in, partner, pairs, queue, merged_in = cupy.zeros(
        (8, n), np.int32
    )
    best = cupy.zeros(n, np.float32)
    rule_code, units = MERGE_RULES.index(rule), multiprocessors()
    merges = this_round = 0
    while merges < n - 1:
        all_counters = cupy.zeros((_ROUNDS_PER_SYNC, 2), np.int32)
        for counters in all_counters:
            this_round += 1
            _PLAN.launch(
                blocks(n, 256), 256,
                n, this_round, state, nearest, scans_done, queued_in, partner, pairs, queue,
                counters,
            )  # fmt: skip
            _MERGE.launch(
                min(n, 8 * units), 256,
                similarity, n, rule_code, sizes, nearest, best, partner, pairs, counters, state,
            )  # fmt: skip
            _SCAN.launch(
                min(n, 2 * units), 1024,
                similarity, n, this_round, partner, queue, counters, sizes, state, nearest, best,
                scans_done, merged_in,
            )  # fmt: skip
        new_merges, scans = to_host(all_counters).sum(axis=0)
        if not scans:
            raise ValueError("Linkage needs a symmetric matrix of finite similarities.")
        merges += new_merges
    # Row 0 is the one that never leaves.
    leavers = 1 + np.argsort(to_host(merged_in)[1:], kind="stable")
    return to_host(partner)[leavers], leavers, to_host(best)[leavers]
