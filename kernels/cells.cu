// Nearest points within listed cells.
//
// A warp takes 32 queries that visit the same cell past its points, 32 at a time. Tensor cores give
// a lower bound of each distance, in half precision. Both sides are taken relative to the cell's
// first point, which keeps the bound tight however far the cell lies from the origin. Each lane then
// measures, by plain differences, the points that could enter its own query's list. So the tensor
// cores decide only what is skipped, and never what is returned.

constexpr int THREADS = 128;
constexpr int PANEL = 16;  // points
constexpr int GROUP = 8;   // vectors in a fragment
constexpr int DEPTH = 16;  // features in a fragment
constexpr int NO_POINT = 0x7fffffff;
// Rounding both sides to half precision moves 2 q.p by at most 2^-10 (|q|^2 + |p|^2). The rest of
// this margin, and the allowance, are for the float32 sums and for halves that are subnormal.
constexpr float TRUSTED = 1 - 1.f / 256;
constexpr float ALLOWANCE_A_FEATURE = 1e-9f;

// A lane's four features of a vector, less the origin's, as halves. Adds their squares to `norm`.
// The vector's features lie `stride` apart. The origin is the first point of a panel.
__device__ __forceinline__ void to_fragment(const float* vector, int stride, const float* origin, int d,
                                            int step, unsigned (&words)[2], float& norm) {
    unsigned halves[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) {
        const int64 f = step * DEPTH + threadIdx.x % 4 * 4 + i;
        const float value = f < d ? vector[f * stride] - origin[f * PANEL] : 0.f;
        norm = fmaf(value, value, norm);
        halves[i] = float_to_half(value);
    }
    words[0] = halves[0] | halves[1] << 16;
    words[1] = halves[2] | halves[3] << 16;
}

// A warp packs a panel. fragments[panel][step][lane] is two words for each of its groups.
// `origins` gives each panel the first panel of its cell. Padding gets an infinite norm.
__global__ void pack_cells(const float* __restrict__ panels, const int* __restrict__ names,
                           const int* __restrict__ origins, int n_panels, int d, unsigned* fragments,
                           float* norms) {
    const int64 panel = global_thread() / WARP;
    if (panel >= n_panels) return;
    const int lane = threadIdx.x % WARP, steps = (d + DEPTH - 1) / DEPTH;
    const float* origin = panels + (int64)origins[panel] * d * PANEL;
    for (int group = 0; group < 2; ++group) {
        const int slot = group * GROUP + lane / 4;
        const bool is_padding = names[panel * PANEL + slot] == NO_POINT;
        float norm = 0;
        for (int step = 0; step < steps; ++step) {
            unsigned words[2];
            to_fragment(panels + panel * d * PANEL + slot, PANEL, origin, d, step, words, norm);
            for (int i = 0; i < 2; ++i)
                fragments[((panel * steps + step) * WARP + lane) * 4 + group * 2 + i] = is_padding ? 0 : words[i];
        }
        norm = lane_sum<4>(norm);
        if (lane % 4 == 0) norms[panel * PANEL + slot] = norm;
    }
}

// A bit for each point of the two panels from `first` that may be within `limit` of the lane's query.
// If the cell ends after one panel, `second` is the same panel again. Lane 4 r + g owns the query that
// is row r of group g, so the four lanes of a fragment's row share their four queries.
__device__ __forceinline__ unsigned within_reach(const float* const (&rows)[4], float limit, const float* origin,
                                                 int d, const unsigned* fragments, const float* norms,
                                                 int first, int second) {
    const int lane = threadIdx.x % WARP, quarter = lane % 4, steps = (d + DEPTH - 1) / DEPTH;
    float dots[4][2][4] = {}, own_norms[4] = {};  // dots[group of points][pair of query groups]
    for (int step = 0; step < steps; ++step) {
        unsigned x[4][2];
#pragma unroll
        for (int g = 0; g < 4; ++g) to_fragment(rows[g], 1, origin, d, step, x[g], own_norms[g]);
#pragma unroll
        for (int side = 0; side < 2; ++side) {
            unsigned y[4];
            load4(fragments + (((int64)(side ? second : first) * steps + step) * WARP + lane) * 4, y);
#pragma unroll
            for (int group = 0; group < 2; ++group)
#pragma unroll
                for (int pair = 0; pair < 2; ++pair)
                    multiply_tiles(dots[2 * side + group][pair], x[2 * pair][0], x[2 * pair + 1][0],
                                   x[2 * pair][1], x[2 * pair + 1][1], y[2 * group], y[2 * group + 1]);
        }
    }
    unsigned own_hits = 0;
#pragma unroll
    for (int g = 0; g < 4; ++g) {
        const float norm = lane_sum<4>(own_norms[g]);
        const float reach = __shfl_sync(ALL_LANES, limit, lane - quarter + g) + d * ALLOWANCE_A_FEATURE;
        unsigned hits = 0;
#pragma unroll
        for (int i = 0; i < 8; ++i) {
            const int point = i / 2 * GROUP + 2 * quarter + i % 2;
            const float dot = dots[i / 2][g / 2][g % 2 * 2 + i % 2];
            const float other = norms[(int64)(i < 4 ? first : second) * PANEL + point % PANEL];
            // A coordinate that overflows half precision leaves no finite product, and so no bound.
            const bool is_beyond = fabsf(dot) < FAR && TRUSTED * (norm + other) - 2 * dot > reach;
            hits |= (unsigned)!is_beyond << point;
        }
        hits = lane_sum<4>(hits);  // the four lanes' bits do not overlap
        if (g == quarter) own_hits = hits;
    }
    return first == second ? own_hits & 0xffff : own_hits;
}

__device__ __forceinline__ void insert(int64* list, int k, int64 entry) {
    int slot = k - 1;
    if (entry >= list[slot]) return;
    for (; slot > 0 && entry < list[slot - 1]; --slot) list[slot] = list[slot - 1];
    list[slot] = entry;
}

// Each query visits the one cell that `probes` names, so no two lanes share a list. `order` sorts
// the queries by that cell, and a warp whose queries name several cells takes those in turn.
__global__ void __launch_bounds__(THREADS, 2)
scan_cells(const float* __restrict__ panels, const int* __restrict__ names, const int* __restrict__ starts,
           const unsigned* __restrict__ fragments, const float* __restrict__ norms, int d,
           const float* __restrict__ queries, int n_queries, const int* __restrict__ probes,
           const int* __restrict__ order, int k, int64* lists) {
    const int lane = threadIdx.x % WARP;
    const bool is_present = global_thread() < n_queries;
    const int query = order[is_present ? global_thread() : 0];
    const int own_cell = is_present ? probes[query] : NO_POINT;
    const float* const own = queries + (int64)query * d;
    int64* const list = lists + (int64)query * k;
    const float* rows[4];
#pragma unroll
    for (int g = 0; g < 4; ++g) rows[g] = queries + (int64)__shfl_sync(ALL_LANES, query, lane / 4 * 4 + g) * d;

    unsigned waiting = __ballot_sync(ALL_LANES, own_cell != NO_POINT);
    while (waiting) {
        const int cell = __shfl_sync(ALL_LANES, own_cell, __ffs(waiting) - 1);
        const bool is_visiting = own_cell == cell;
        waiting &= ~__ballot_sync(ALL_LANES, is_visiting);
        const int start = starts[cell], stop = starts[cell + 1];
        for (int first = start; first < stop; first += 2) {
            const float limit = is_visiting ? __uint_as_float(list[k - 1] >> 32) : 0.f;
            unsigned hits = within_reach(rows, limit, panels + (int64)start * d * PANEL, d, fragments, norms,
                                         first, min(first + 1, stop - 1));
            while (is_visiting && hits) {
                const int64 slot = (int64)first * PANEL + pop_lane(hits);
                const float* point = panels + slot / PANEL * d * PANEL + slot % PANEL;
                float distance = 0;
#pragma unroll 4
                for (int f = 0; f < d; ++f) {
                    const float gap = own[f] - point[(int64)f * PANEL];
                    distance = fmaf(gap, gap, distance);
                }
                insert(list, k, (int64)__float_as_uint(distance) << 32 | names[slot]);
            }
            __syncwarp();
        }
    }
}
