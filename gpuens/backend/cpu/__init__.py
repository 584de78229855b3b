"""The NumPy back end. `interface.Backend` documents each name."""

import numpy as xp

from gpuens.backend.cpu.cells import exact_search_is_cheap, nearest_in_cells
from gpuens.backend.cpu.cluster_matrices import jaccard, overlap, sum_triples
from gpuens.backend.cpu.coassociation import match_share
from gpuens.backend.cpu.kmeans import assigner
from gpuens.backend.cpu.leiden import leiden
from gpuens.backend.cpu.linkage import agglomerate
from gpuens.backend.cpu.matching import best_matches
from gpuens.backend.cpu.neighbours import nearest_neighbours
from gpuens.backend.cpu.products import sparse_product, sum_over_clusters, sum_over_samples
from gpuens.backend.cpu.rows import enter_frame, hash_rows
from gpuens.backend.cpu.runtime import (
    CHUNK_ITEMS,
    describe,
    eigh,
    free_bytes,
    side_by_side,
    synchronize,
    to_device,
    to_host,
    total_bytes,
)
from gpuens.backend.cpu.seeding import seed_centres
