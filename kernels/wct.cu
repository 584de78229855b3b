// Weighted connected triples: out[a][b] = sum over c of weight[c] * min(J[a][c], J[b][c]).
//
// A block owns a 128 x 128 tile on or above the diagonal and walks the centres c, 32 at a time, with
// their rows of J in shared memory. A warp owns 4 rows and a lane 4 columns. J is mostly zeros, so
// the warp votes on which of the 32 centres touch its row and visits only those.

constexpr int TILE = 128;
constexpr int THREADS = 1024;
constexpr int ROWS = TILE / (THREADS / WARP);

__global__ void __launch_bounds__(THREADS, 1)
sum_triples(const float* __restrict__ jaccard, const float* __restrict__ weights, int n,
            float* __restrict__ out) {
    if (blockIdx.x < blockIdx.y) return;
    __shared__ __align__(16) float centres[WARP][TILE];
    const int lane = threadIdx.x % WARP;
    const int top = blockIdx.y * TILE + threadIdx.x / WARP * ROWS, side = blockIdx.x * TILE;
    float sums[ROWS][4] = {};

    for (int first = 0; first < n; first += WARP) {
        // Weights are not negative, so they can move inside the minimum.
        const float weight = first + lane < n ? weights[first + lane] : 0.f;
        const float* own = jaccard + (int64)top * n + first + lane;
        float links[ROWS];
#pragma unroll
        for (int row = 0; row < ROWS; ++row) links[row] = top + row < n && weight > 0 ? weight * own[row * n] : 0.f;
        __syncthreads();
#pragma unroll
        for (int step = 0; step < WARP; step += THREADS / TILE) {
            const int slot = step + threadIdx.x / TILE, column = side + threadIdx.x % TILE;
            centres[slot][threadIdx.x % TILE] = first + slot < n && column < n
                ? weights[first + slot] * jaccard[(int64)(first + slot) * n + column] : 0.f;
        }
        __syncthreads();
#pragma unroll
        for (int row = 0; row < ROWS; ++row)
            for (unsigned touching = __ballot_sync(ALL_LANES, links[row] > 0); touching;) {
                const int slot = pop_lane(touching);
                const float link = __shfl_sync(ALL_LANES, links[row], slot);
                float other[4];
                load4(&centres[slot][lane * 4], other);
#pragma unroll
                for (int j = 0; j < 4; ++j) sums[row][j] += fminf(link, other[j]);
            }
    }

#pragma unroll
    for (int j = 0; j < 4; ++j)
#pragma unroll
        for (int row = 0; row < ROWS; ++row) {
            const int64 a = top + row, b = side + lane * 4 + j;
            if (a >= n || b >= n) continue;
            out[a * n + b] = sums[row][j];
            if (blockIdx.x != blockIdx.y) out[b * n + a] = sums[row][j];
        }
}
