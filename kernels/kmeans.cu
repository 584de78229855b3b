// One assignment step of many k-means runs ("members") over the same points.
//
// A warp owns 32 points and takes them past every member's centres, so the points are read once a
// step and no distance is ever stored. Tensor cores score |c|^2 / 2 - x.c with each float split into
// two halves, which keeps about 22 bits. Where the two best scores are too close for that to decide,
// the warp measures the point again by plain differences. Only points that change cluster touch the
// sums. Points lie on a grid that makes those sums exact, so their order cannot matter.

constexpr int THREADS = 128;
constexpr int GROUP = 8;   // vectors in a fragment
constexpr int DEPTH = 16;  // features in a fragment
constexpr int PANEL = 16;  // each member's centres are padded to a multiple of this
constexpr int LEFT_OUT = -1;

// A warp packs 8 vectors. fragments[group][step][lane] is four words: the high halves of 4 features,
// then the low halves. `sources` picks the vectors, with -1 for padding; without it they are in order.
// `by_feature`, if given, receives the vectors transposed.
__global__ void pack_fragments(const float* vectors, const int* sources, int n, int d, int n_slots,
                               float sign, unsigned* fragments, float* half_norms, float* by_feature) {
    const int64 group = global_thread() / WARP;
    if (group * GROUP >= n_slots) return;
    const int lane = threadIdx.x % WARP, steps = (d + DEPTH - 1) / DEPTH;
    const int64 slot = group * GROUP + lane / 4;
    const int64 source = sources ? sources[slot] : slot < n ? slot : -1;
    double norm = 0;
    for (int step = 0; step < steps; ++step) {
        unsigned high[4], low[4];
#pragma unroll
        for (int i = 0; i < 4; ++i) {
            const int feature = step * DEPTH + lane % 4 * 4 + i;
            const float value = source >= 0 && feature < d ? sign * vectors[source * d + feature] : 0.f;
            if (by_feature && source >= 0 && feature < d) by_feature[(int64)feature * n + source] = sign * value;
            norm += value * value;
            high[i] = float_to_half(value);
            low[i] = float_to_half(value - half_to_float(high[i]));
        }
        reinterpret_cast<uint4*>(fragments)[(group * steps + step) * WARP + lane] = make_uint4(
            high[0] | high[1] << 16, high[2] | high[3] << 16, low[0] | low[1] << 16, low[2] | low[3] << 16);
    }
    norm = lane_sum<4>(norm);
    if (lane % 4 == 0) half_norms[slot] = source >= 0 ? norm / 2 : FAR;
}

// The two lowest scores so far, and the centre of the lowest.
struct Ranking {
    float best = FAR, second = FAR;
    int centre = 0;

    __device__ __forceinline__ bool offer(float score, int candidate) {
        const bool wins = score < best;
        second = fminf(second, fmaxf(best, score));
        if (wins) centre = candidate;
        best = fminf(best, score);
        return wins;
    }

    __device__ __forceinline__ void share_with_lane(int distance) {
        const float other_second = __shfl_xor_sync(ALL_LANES, second, distance);
        offer(__shfl_xor_sync(ALL_LANES, best, distance), __shfl_xor_sync(ALL_LANES, centre, distance));
        second = fminf(second, other_second);
    }
};

// Comparing costs more than the tensor cores' products. So a lane ranks only the lowest of its four
// scores in each panel, keeps the winning panel's four, and ranks those at the end.
struct PanelRanking {
    Ranking panels;
    float kept[4] = {FAR, FAR, FAR, FAR};

    __device__ __forceinline__ void offer(const float (&scores)[4], int first_centre) {
        if (panels.offer(fminf(fminf(scores[0], scores[1]), fminf(scores[2], scores[3])), first_centre))
#pragma unroll
            for (int i = 0; i < 4; ++i) kept[i] = scores[i];
    }

    __device__ __forceinline__ Ranking finish(int quarter) const {
        Ranking centres;
#pragma unroll
        for (int i = 0; i < 4; ++i) centres.offer(kept[i], i / 2 * GROUP + i % 2);
        centres.centre += panels.centre + 2 * quarter;
        centres.second = fminf(centres.second, panels.second);
        return centres;
    }
};

// Adds 16 features' worth of products, 32 points by 16 centres. The product of the two low halves is
// below float32's precision.
__device__ __forceinline__ void score_panel(float (&scores)[2][2][4], const uint4 (&x)[4],
                                            const uint4* centres, int steps) {
#pragma unroll
    for (int side = 0; side < 2; ++side) {
        const uint4 c = centres[(int64)side * steps * WARP];
#pragma unroll
        for (int tile = 0; tile < 2; ++tile) {
            const uint4 &top = x[2 * tile], &bottom = x[2 * tile + 1];
            multiply_tiles(scores[side][tile], top.x, bottom.x, top.y, bottom.y, c.x, c.y);
            multiply_tiles(scores[side][tile], top.x, bottom.x, top.y, bottom.y, c.z, c.w);
            multiply_tiles(scores[side][tile], top.z, bottom.z, top.w, bottom.w, c.x, c.y);
        }
    }
}

// The whole warp finds one point's nearest centre. `by_feature` is features by centres.
__device__ __forceinline__ int nearest_by_differences(const float* point, int d, const float* by_feature,
                                                      int stride, int k, const bool* features) {
    constexpr int AT_ONCE = 4;  // centres a lane, so that many loads are in flight
    float best = FAR;
    int nearest = 0;
    for (int first = threadIdx.x % WARP; first < k; first += AT_ONCE * WARP) {
        float distance[AT_ONCE] = {};
#pragma unroll 4
        for (int f = 0; f < d; ++f) {
            // A member's centres are 0 in the features that it does not see.
            const float x = !features || features[f] ? point[f] : 0.f;
#pragma unroll
            for (int i = 0; i < AT_ONCE; ++i) {
                const float gap = x - by_feature[(int64)f * stride + min(first + i * WARP, k - 1)];
                distance[i] = fmaf(gap, gap, distance[i]);
            }
        }
#pragma unroll
        for (int i = 0; i < AT_ONCE; ++i)
            if (distance[i] < best) {
                best = distance[i];
                nearest = min(first + i * WARP, k - 1);
            }
    }
    warp_argmin(best, nearest);
    return nearest;
}

// With RESIDENT steps of 16 features, the points stay in registers. With 0, they stream from cache,
// and each load serves two panels of centres. As many blocks share a multiprocessor as spill nothing.
template <int RESIDENT>
__global__ void __launch_bounds__(THREADS, RESIDENT > 4 || (!RESIDENT && __CUDA_ARCH__ > 900) ? 2 : RESIDENT > 2 ? 3 : 4)
assign(const float* __restrict__ points, const unsigned* __restrict__ point_fragments,
       const float* __restrict__ point_half_norms, const int* __restrict__ weights, int n, int d,
       const float* __restrict__ by_feature, const unsigned* __restrict__ centre_fragments,
       const float* __restrict__ centre_half_norms, const int* __restrict__ offsets,
       const int* __restrict__ padded_offsets, int n_centres, const bool* __restrict__ features,
       const int* __restrict__ members, int n_members, float tolerance, int* labels, double* sums,
       double* counts, int* changed) {
    constexpr int PANELS = RESIDENT ? 1 : 2;
    const int lane = threadIdx.x % WARP, quarter = lane % 4;
    const int64 first = global_thread() - lane;
    if (first >= n) return;
    const int steps = RESIDENT ? RESIDENT : (d + DEPTH - 1) / DEPTH;
    const uint4* own = reinterpret_cast<const uint4*>(point_fragments) + first / GROUP * steps * WARP + lane;
    uint4 x[RESIDENT ? RESIDENT : 1][4];
#pragma unroll
    for (int step = 0; step < RESIDENT; ++step)
#pragma unroll
        for (int group = 0; group < 4; ++group) x[step][group] = own[(group * steps + step) * WARP];

    // The four lanes that rank the same four points each settle one of them.
    auto point_of = [&](int of_lane) { return first + of_lane % 4 * GROUP + of_lane / 4; };
    const int64 point = point_of(lane);
    const float half_norm = point_half_norms[point];
    const int weight = weights && point < n ? weights[point] : 1;

    for (int turn = blockIdx.y; turn < n_members; turn += gridDim.y) {
        // Blocks start at different members, which spreads their atomics.
        const int member = members[(turn + blockIdx.x) % n_members];
        const int start = padded_offsets[member], padded = padded_offsets[member + 1] - start;
        const int before = point < n ? labels[(int64)member * n + point] : LEFT_OUT;
        const uint4* centres = reinterpret_cast<const uint4*>(centre_fragments) + (int64)start / GROUP * steps * WARP + lane;
        const float* half_norms = centre_half_norms + start + 2 * quarter;
        PanelRanking ranks[4];

        for (int base = 0; base < padded; base += PANELS * PANEL) {
            float scores[PANELS][2][2][4];
#pragma unroll
            for (int panel = 0; panel < PANELS; ++panel)
#pragma unroll
                for (int side = 0; side < 2; ++side) {
                    const int at = base + panel * PANEL + side * GROUP;
                    const float2 norm = panel == 0 || at < padded
                        ? *reinterpret_cast<const float2*>(half_norms + at) : make_float2(FAR, FAR);
#pragma unroll
                    for (int i = 0; i < 8; ++i) scores[panel][side][i / 4][i % 4] = i % 2 ? norm.y : norm.x;
                }
#pragma unroll
            for (int step = 0; step < RESIDENT; ++step)
                score_panel(scores[0], x[step], centres + (base / GROUP * steps + step) * WARP, steps);
            for (int step = 0; !RESIDENT && step < steps; ++step) {
#pragma unroll
                for (int group = 0; group < 4; ++group) x[0][group] = own[((int64)group * steps + step) * WARP];
#pragma unroll
                for (int panel = 0; panel < PANELS; ++panel) {
                    const int at = base + panel * PANEL;
                    if (at < padded)
                        score_panel(scores[panel], x[0], centres + ((int64)at / GROUP * steps + step) * WARP, steps);
                }
            }
#pragma unroll
            for (int panel = 0; panel < PANELS; ++panel) {
                if (panel && base + panel * PANEL >= padded) break;
#pragma unroll
                for (int group = 0; group < 4; ++group) {
                    const float *left = scores[panel][0][group / 2], *right = scores[panel][1][group / 2];
                    const int at = group % 2 * 2;
                    ranks[group].offer({left[at], left[at + 1], right[at], right[at + 1]}, base + panel * PANEL);
                }
            }
        }

        Ranking mine;
#pragma unroll
        for (int group = 0; group < 4; ++group) {
            Ranking shared = ranks[group].finish(quarter);
            shared.share_with_lane(1);
            shared.share_with_lane(2);
            if (group == quarter) mine = shared;
        }

        // The 1 covers values so small that their low halves underflow.
        const bool doubtful = mine.second - mine.best <= tolerance * (2 * half_norm + fabsf(mine.best) + 1);
        const int offset = offsets[member];
        for (unsigned lanes = __ballot_sync(ALL_LANES, doubtful && before != LEFT_OUT); lanes;) {
            const int asking = pop_lane(lanes);
            const int nearest = nearest_by_differences(
                points + point_of(asking) * d, d, by_feature + offset, n_centres,
                offsets[member + 1] - offset, features ? features + (int64)member * d : nullptr);
            if (lane == asking) mine.centre = nearest;
        }

        const bool moved = before != LEFT_OUT && before != mine.centre;
        if (moved) labels[(int64)member * n + point] = mine.centre;
        if (!sums) continue;
        if (moved) {
            atomicAdd(counts + offset + mine.centre, (double)weight);
            if (before >= 0) atomicAdd(counts + offset + before, -(double)weight);
        }
        unsigned lanes = __ballot_sync(ALL_LANES, moved);
        if (lanes && lane == 0) changed[member] = 1;
        while (lanes) {
            const int mover = pop_lane(lanes);
            const int64 to = offset + __shfl_sync(ALL_LANES, mine.centre, mover);
            const int64 from = offset + __shfl_sync(ALL_LANES, before, mover);
            const double mass = __shfl_sync(ALL_LANES, weight, mover);
            for (int f = lane; f < d; f += WARP) {
                const double amount = mass * points[point_of(mover) * d + f];
                atomicAdd(sums + to * d + f, amount);
                if (from >= offset) atomicAdd(sums + from * d + f, -amount);
            }
        }
    }
}

// A block moves one member's centres to their means, unless one of its clusters is empty. It reports
// whether a label changed, whether a cluster is empty, and the sum of the squared moves.
__global__ void move_centres(const double* sums, const double* counts, int d, const int* offsets,
                             const bool* features, const int* members, int* changed, float* centres,
                             double* report) {
    __shared__ double partial[2][WARP];
    const int64 member = members[blockIdx.x], first = offsets[member], last = offsets[member + 1];
    auto block_sum = [&](double value, double (&by_warp)[WARP]) {
        value = lane_sum(value);
        if (threadIdx.x % WARP == 0) by_warp[threadIdx.x / WARP] = value;
        __syncthreads();
        return lane_sum(threadIdx.x % WARP < blockDim.x / WARP ? by_warp[threadIdx.x % WARP] : 0.0);
    };
    double empty = 0, moved = 0;
    for (int64 centre = first + threadIdx.x; centre < last; centre += blockDim.x) empty += counts[centre] == 0;
    empty = block_sum(empty, partial[0]);
    for (int64 at = first * d + threadIdx.x; !empty && at < last * d; at += blockDim.x) {
        const float mean = !features || features[member * d + at % d] ? sums[at] / counts[at / d] : 0;
        moved += (mean - centres[at]) * (mean - centres[at]);
        centres[at] = mean;
    }
    moved = block_sum(moved, partial[1]);
    if (threadIdx.x == 0) {
        report[3 * blockIdx.x] = changed[member];
        report[3 * blockIdx.x + 1] = empty;
        report[3 * blockIdx.x + 2] = moved;
        changed[member] = 0;
    }
}

// Each point's squared distance to its own centre in each listed member. Eight lanes share a point.
__global__ void measure_residuals(const float* __restrict__ points, int n, int d,
                                  const float* __restrict__ centres, const int* __restrict__ offsets,
                                  const bool* __restrict__ features, const int* __restrict__ members,
                                  int n_members, const int* __restrict__ labels, float* __restrict__ out) {
    const int64 point = global_thread() / 8;
    for (int turn = blockIdx.y; turn < n_members; turn += gridDim.y) {
        const int64 member = members[turn];
        const int label = point < n ? labels[member * n + point] : LEFT_OUT;
        float distance = 0;
        if (label >= 0)
            for (int f = threadIdx.x % 8; f < d; f += 8) {
                const float gap = points[point * d + f] - centres[(int64)(offsets[member] + label) * d + f];
                if (!features || features[member * d + f]) distance = fmaf(gap, gap, distance);
            }
        distance = lane_sum<8>(distance);
        if (point < n && threadIdx.x % 8 == 0) out[(int64)turn * n + point] = distance;
    }
}
