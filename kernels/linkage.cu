// Agglomerative clustering, in place on a symmetric similarity matrix.
//
// A round is three launches: `plan_round` finds all reciprocal nearest pairs (a thread a row),
// `merge_pairs` folds each pair's higher row and column into the lower (a block a stretch of columns),
// and `scan_rows` finds nearest neighbours anew (a block a row). Merging never raises a similarity,
// so the pairs are those that one merge at a time would reach.
//
// A row whose neighbour merged goes stale. It is rescanned at once a few times, and later only when a
// fresh row points at it; otherwise one hub would cost a pass over the matrix for every merge.
// Ties go to the smallest row XOR column, which both ends agree on, so pointers never form a long cycle.

constexpr int THREADS = 1024;
constexpr int EAGER_SCANS = 12;
enum Rule { AVERAGE, SINGLE, COMPLETE, WARD };
enum State { STALE, FRESH, GONE };
enum Counter { PAIRS, SCANS };

// `partner` names the other half of a row's pair in this round, or is -1.
__global__ void plan_round(int n, int round, const int* state, const int* nearest, const int* scans_done,
                           int* queued_in, int* partner, int* pairs, int* queue, int* counters) {
    const int64 row = global_thread();
    if (row >= n || state[row] == GONE) return;
    auto enqueue = [&](int wanted) {
        if (queued_in[wanted] != round && atomicExch(queued_in + wanted, round) != round)
            queue[atomicAdd(counters + SCANS, 1)] = wanted;
    };
    partner[row] = -1;
    if (state[row] == STALE) {
        if (scans_done[row] < EAGER_SCANS) enqueue(row);
        return;
    }
    const int other = nearest[row];
    if (other < 0) return;
    if (state[other] == STALE) {
        enqueue(other);
    } else if (nearest[other] == row) {
        partner[row] = other;
        if (row < other) {
            pairs[atomicAdd(counters + PAIRS, 1)] = row;
            enqueue(row);
        }
    }
}

// The similarity of a cluster of that `size` to a merged pair, from those to its two sides.
__device__ __forceinline__ float blend(int rule, float a, float size_a, float b, float size_b, float between, float size) {
    const float low = fminf(a, b), high = fmaxf(a, b);
    if (rule == WARD)
        return fminf(high, a + ((b - a) * (size_b + size) + (a - between) * size) / (size_a + size_b + size));
    if (rule != AVERAGE) return rule == SINGLE ? high : low;
    return fminf(high, fmaxf(low, a + (b - a) * (size_b / (size_a + size_b))));
}

// One thread writes both mirror entries, so the matrix stays exactly symmetric.
__global__ void merge_pairs(float* matrix, int n, int rule, const float* sizes, const int* nearest,
                            const float* best, const int* partner, const int* pairs,
                            const int* counters, int* state) {
    const int64 stretches = (n + blockDim.x - 1) / blockDim.x;
    for (int64 job = blockIdx.x; job < counters[PAIRS] * stretches; job += gridDim.x) {
        const int64 a = pairs[job / stretches], b = partner[a];
        const int64 column = job % stretches * blockDim.x + threadIdx.x;
        if (column >= n || state[column] == GONE) continue;
        const int64 twin = partner[column];
        if (twin >= 0 && (twin < column || column <= a)) continue;
        auto merged_at = [&](int64 at) {
            return blend(rule, matrix[a * n + at], sizes[a], matrix[b * n + at], sizes[b], best[a], sizes[at]);
        };
        float value = merged_at(column);
        if (twin >= 0)
            value = blend(rule, value, sizes[column], merged_at(twin), sizes[twin], best[column], sizes[a] + sizes[b]);
        else if (nearest[column] == a || nearest[column] == b || value >= best[column])
            state[column] = STALE;
        matrix[a * n + column] = matrix[column * n + a] = value;
    }
}

// Also records each merge under the row that leaves: whom it joined, how alike they were, and when.
__global__ void __launch_bounds__(THREADS)
scan_rows(const float* __restrict__ matrix, int n, int round, const int* __restrict__ partner,
          const int* queue, const int* counters, float* sizes, int* state, int* nearest, float* best,
          int* scans_done, int* merged_in) {
    __shared__ float warp_value[THREADS / WARP];
    __shared__ int warp_key[THREADS / WARP];
    for (int job = blockIdx.x; job < counters[SCANS]; job += gridDim.x) {
        const int row = queue[job];
        float value = FAR;
        int key = 0x7fffffff;
#pragma unroll 8
        for (int column = threadIdx.x; column < n; column += THREADS) {
            // A row that has left keeps its lower partner for good.
            const bool leaves = (unsigned)partner[column] < (unsigned)column;
            const float negated = -matrix[(int64)row * n + column];
            if (!leaves && column != row && (negated < value || (negated == value && (row ^ column) < key))) {
                value = negated;
                key = row ^ column;
            }
        }
        warp_argmin(value, key);
        if (threadIdx.x % WARP == 0) {
            warp_value[threadIdx.x / WARP] = value;
            warp_key[threadIdx.x / WARP] = key;
        }
        __syncthreads();
        if (threadIdx.x < WARP) {
            value = warp_value[threadIdx.x];
            key = warp_key[threadIdx.x];
            warp_argmin(value, key);
        }
        if (threadIdx.x == 0) {
            const int leaver = partner[row];
            if (leaver >= 0) {
                sizes[row] += sizes[leaver];
                state[leaver] = GONE;
                merged_in[leaver] = round;
            }
            nearest[row] = value < FAR ? row ^ key : -1;
            best[row] = -value;
            state[row] = FRESH;
            ++scans_done[row];
        }
        __syncthreads();
    }
}
