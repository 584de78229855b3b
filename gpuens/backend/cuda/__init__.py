"""The CUDA back end: launchers for the kernels. `interface.Backend` documents each name."""

import cupy as xp

from gpuens.backend.cuda.cells import exact_search_is_cheap, nearest_in_cells
from gpuens.backend.cuda.cluster_matrices import jaccard, overlap, sum_triples
from gpuens.backend.cuda.coassociation import best_matches, match_share
from gpuens.backend.cuda.kmeans import assigner, seed_centres
from gpuens.backend.cuda.leiden import leiden
from gpuens.backend.cuda.linkage import agglomerate
from gpuens.backend.cuda.neighbours import nearest_neighbours
from gpuens.backend.cuda.products import sparse_product, sum_over_clusters, sum_over_samples
from gpuens.backend.cuda.rows import enter_frame, hash_rows
from gpuens.backend.cuda.runtime import (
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
