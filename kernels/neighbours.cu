// Exact nearest neighbours, with the distances fused into the selection.
//
// A warp owns 8 queries and takes them past tiles of 256 points, 8 to a lane, so each lane sums an
// 8 x 8 block of squared distances in registers. They come from plain differences, which stay
// accurate however far a group of points lies from the origin. The few that beat a query's k-th best
// so far go into its sorted list. An entry holds the distance's bits above the point's index, so
// entries are totally ordered and the result cannot depend on the order of the visits.

constexpr int THREADS = 128;
constexpr int QUERIES = 8;  // of a warp
constexpr int POINTS = 8;   // of a lane
constexpr int TILE = POINTS * WARP;
constexpr int SHARED_SLOTS = 64;  // longer lists stay in global memory
constexpr int64 VACANT = 0x7f8000007fffffff;  // infinitely far, and after every index

// The whole warp moves the entries above `entry` up by one slot, and drops the last.
__device__ __forceinline__ void insert(int64* list, int k, int64 entry) {
    for (int top = k - 1; top >= 0; top -= WARP) {
        const int slot = top - (int)(threadIdx.x % WARP);
        const int64 here = slot >= 0 ? list[slot] : -1, below = slot > 0 ? list[slot - 1] : -1;
        __syncwarp();
        if (entry < here) list[slot] = max(entry, below);
        if (__ballot_sync(ALL_LANES, below < entry)) break;
    }
    __syncwarp();
}

// `points` is (tile, feature, 256) and `queries` is (warp, feature, 8), both padded. `lists` has a row
// of k entries for every query, padding included. Tiles are visited `stride` apart, which is coprime
// with their number: in sorted data, each tile in turn would otherwise replace the whole list.
template <bool IN_SHARED>
__global__ void __launch_bounds__(THREADS, IN_SHARED ? 3 : 2)
find_neighbours(const float* __restrict__ points, int n, const float* __restrict__ queries,
                int n_queries, int d, int k, bool skip_self, int stride, int64* lists) {
    __shared__ int64 shared_lists[THREADS / WARP][IN_SHARED ? QUERIES * SHARED_SLOTS : 1];
    const int lane = threadIdx.x % WARP, n_tiles = (n - 1) / TILE + 1;
    const int64 first = global_thread() / WARP * QUERIES;
    const int first_excluded = skip_self ? first : -QUERIES;
    const float* own = queries + first * d;
    int64* const own_lists = IN_SHARED ? shared_lists[threadIdx.x / WARP] : lists + first * k;
    // The padding's lists start with entries that nothing beats.
    for (int slot = lane; slot < QUERIES * k; slot += WARP) own_lists[slot] = first + slot / k < n_queries ? VACANT : 0;
    __syncwarp();

    for (int turn = 0, tile = 0; turn < n_tiles; ++turn) {
        // Warps that keep in step share each tile through the L1 cache.
        if (d > 8) __syncthreads();
        const float* others = points + (int64)tile * d * TILE + 4 * lane;
        float distances[QUERIES][POINTS] = {};
#pragma unroll 2
        for (int f = 0; f < d; ++f) {
            float x[2][4], y[2][4];
#pragma unroll
            for (int half = 0; half < 2; ++half) {
                load4(own + (int64)f * QUERIES + 4 * half, x[half]);
                load4(others + (int64)f * TILE + TILE / 2 * half, y[half]);
            }
#pragma unroll
            for (int q = 0; q < QUERIES; ++q)
#pragma unroll
                for (int p = 0; p < POINTS; ++p) {
                    const float gap = x[q / 4][q % 4] - y[p / 4][p % 4];
                    distances[q][p] = fmaf(gap, gap, distances[q][p]);
                }
        }

#pragma unroll
        for (int q = 0; q < QUERIES; ++q) {
            int64* const list = own_lists + q * k;
            const float bound = __uint_as_float(list[k - 1] >> 32);
            bool hopeful = false;
#pragma unroll
            for (int p = 0; p < POINTS; ++p) hopeful |= distances[q][p] <= bound;
            if (!__ballot_sync(ALL_LANES, hopeful)) continue;
#pragma unroll
            for (int p = 0; p < POINTS; ++p) {
                const int index = tile * TILE + p / 4 * (TILE / 2) + 4 * lane + p % 4;
                const int64 entry = (int64)__float_as_uint(distances[q][p]) << 32 | index;
                bool waiting = index < n && index != first_excluded + q;
                while (unsigned lanes = __ballot_sync(ALL_LANES, waiting && entry < list[k - 1])) {
                    const int offering = pop_lane(lanes);
                    insert(list, k, __shfl_sync(ALL_LANES, entry, offering));
                    waiting &= lane != offering;
                }
            }
        }
        tile += stride;
        if (tile >= n_tiles) tile -= n_tiles;
    }

    if (IN_SHARED)
        for (int slot = lane; slot < QUERIES * k; slot += WARP) lists[first * k + slot] = own_lists[slot];
}
