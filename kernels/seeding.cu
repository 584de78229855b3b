// Greedy k-means++ for many members at once, from random numbers drawn on the host.
//
// A block seeds one member from start to finish. For each centre it draws a few candidates, measures
// them all in one pass over the pool (four points a thread), and keeps the one that lowers the
// potential most. The pool is features by points, padded to whole fours with points of weight 0.

constexpr int THREADS = 512;
constexpr int WARPS = THREADS / WARP;
constexpr int TRIALS = 8;

// Walks `count` masses to the one that holds `target`, and leaves what remains of `target` in it.
// If rounding carries it past the end, the last positive mass is taken.
template <typename Mass>
__device__ __forceinline__ int find_mass(Mass mass, int count, double& target) {
    int found = 0;
    double passed = 0, before_found = 0;
    for (int i = 0; i < count && passed <= target; ++i) {
        const double amount = mass(i);
        if (amount > 0) {
            found = i;
            before_found = passed;
        }
        passed += amount;
    }
    target -= before_found;
    return found;
}

// `scratch` holds, for each member, the squared distances to the nearest centre so far, and then
// what they would become under each candidate.
__global__ void __launch_bounds__(THREADS, 1)
seed_centres(const float* __restrict__ pool, int n, int d, const float* __restrict__ all_weights,
             const bool* __restrict__ features, const int* __restrict__ offsets,
             const int* __restrict__ n_trials, const double* __restrict__ uniforms, float* scratch,
             int* chosen) {
    __shared__ double thread_mass[THREADS];
    __shared__ double warp_mass[WARPS];
    __shared__ double potentials[WARPS][TRIALS];
    __shared__ int candidates[TRIALS];
    const int64 member = blockIdx.x;
    const int warp = threadIdx.x / WARP, lane = threadIdx.x % WARP;
    const float* weights = all_weights + member * n;
    float* closest = scratch + member * (TRIALS + 1) * n;
    float* proposed = closest + n;
    const int span = (n + THREADS - 1) / THREADS;

    for (int centre = offsets[member]; centre < offsets[member + 1]; ++centre) {
        const bool opening = centre == offsets[member];
        const int trials = opening ? 1 : n_trials[member];
        auto mass_of = [&](int i) { return i >= n ? 0.0 : (double)weights[i] * (opening ? 1.f : closest[i]); };

        double mass = 0;
        for (int i = 0; i < span; ++i) mass += mass_of(threadIdx.x * span + i);
        thread_mass[threadIdx.x] = mass;
        mass = lane_sum(mass);
        if (lane == 0) warp_mass[warp] = mass;
        __syncthreads();

        if (threadIdx.x < TRIALS) {
            double total = 0;
            for (int i = 0; i < WARPS; ++i) total += warp_mass[i];
            double target = total * uniforms[(int64)centre * TRIALS + threadIdx.x];
            int at = WARP * find_mass([&](int i) { return warp_mass[i]; }, WARPS, target);
            at = span * (at + find_mass([&](int i) { return thread_mass[at + i]; }, WARP, target));
            at += find_mass([&](int i) { return mass_of(at + i); }, span, target);
            candidates[threadIdx.x] = total > 0 ? at : chosen[offsets[member]];
        }
        __syncthreads();

        double potential[TRIALS] = {};
        for (int i = threadIdx.x * 4; i < n; i += THREADS * 4) {
            float distance[TRIALS][4] = {}, x[4], weight[4], nearest[4] = {FAR, FAR, FAR, FAR};
#pragma unroll 2
            for (int f = 0; f < d; ++f) {
                if (features && !features[member * d + f]) continue;
                const float* feature = pool + (int64)f * n;
                load4(feature + i, x);
#pragma unroll
                for (int trial = 0; trial < TRIALS; ++trial) {
                    const float c = feature[candidates[trial]];
#pragma unroll
                    for (int j = 0; j < 4; ++j) distance[trial][j] = fmaf(x[j] - c, x[j] - c, distance[trial][j]);
                }
            }
            load4(weights + i, weight);
            if (!opening) load4(closest + i, nearest);
#pragma unroll
            for (int trial = 0; trial < TRIALS; ++trial) {
                float sum = 0;
#pragma unroll
                for (int j = 0; j < 4; ++j) {
                    distance[trial][j] = fminf(distance[trial][j], nearest[j]);
                    sum = fmaf(weight[j], distance[trial][j], sum);
                }
                potential[trial] += sum;
                if (trial < trials)
                    *reinterpret_cast<float4*>(proposed + (int64)trial * n + i) = make_float4(
                        distance[trial][0], distance[trial][1], distance[trial][2], distance[trial][3]);
            }
        }
#pragma unroll
        for (int trial = 0; trial < TRIALS; ++trial) {
            const double sum = lane_sum(potential[trial]);
            if (lane == 0) potentials[warp][trial] = sum;
        }
        __syncthreads();

        double total = 0;
        for (int i = 0; i < WARPS; ++i) total += potentials[i][lane % TRIALS];
        float lowest = lane < trials ? total : FAR;
        int winner = lane;
        warp_argmin(lowest, winner);
        for (int i = threadIdx.x; i < n; i += THREADS) closest[i] = proposed[(int64)winner * n + i];
        if (threadIdx.x == 0) chosen[centre] = candidates[winner];
        __syncthreads();
    }
}
