// Every contingency table between two sets of members, and the Jaccard index that follows.
//
// A block takes one pair of members (x) and one run of samples (y). It counts in shared memory when
// the pair's table fits there; a larger table spreads its atomics well enough in global memory.

constexpr int THREADS = 512;
constexpr int CELLS = 12288;

__global__ void __launch_bounds__(THREADS)
count_overlap(const int* left, const int* left_offsets, const int* right, const int* right_offsets,
              int n_right_members, const int64* weights, int n, int run, bool mirror, int64* out) {
    const int p = blockIdx.x / n_right_members, q = blockIdx.x % n_right_members;
    if (mirror && q < p) return;
    __shared__ unsigned table[CELLS];
    const int top = left_offsets[p], height = left_offsets[p + 1] - top;
    const int side = right_offsets[q], width = right_offsets[q + 1] - side;
    const int64 stride = right_offsets[n_right_members];
    const int64 first = (int64)blockIdx.y * run, last = min(first + run, (int64)n);
    const int cells = (int64)height * width <= min(CELLS, run) ? height * width : 0;

    auto add = [&](int a, int b, uint64 amount) {
        uint64* counts = reinterpret_cast<uint64*>(out);
        atomicAdd(counts + (top + a) * stride + side + b, amount);
        if (mirror && p != q) atomicAdd(counts + (side + b) * stride + top + a, amount);
    };

    for (int cell = threadIdx.x; cell < cells; cell += THREADS) table[cell] = 0;
    __syncthreads();
#pragma unroll 4
    for (int64 sample = first + threadIdx.x; sample < last; sample += THREADS) {
        const int a = left[(int64)p * n + sample], b = right[(int64)q * n + sample];
        uint64 amount = weights ? weights[sample] : 1;
        if ((a | b) < 0) continue;
        if (cells) {
            // Shared atomics are fast on 32 bits only, so the high word and the carry go to `out`.
            const unsigned low = (unsigned)amount, before = atomicAdd(&table[a * width + b], low);
            amount = (amount - low) + ((uint64)(before + low < low) << 32);
        }
        if (amount) add(a, b, amount);
    }
    __syncthreads();
    for (int cell = threadIdx.x; cell < cells; cell += THREADS)
        if (table[cell]) add(cell / width, cell % width, table[cell]);
}

// A block takes a row. The diagonal of `overlap`, the clusters' sizes, comes again as `sizes`.
__global__ void overlap_to_jaccard(const int64* overlap, const int64* sizes, int n_clusters, float* out) {
    const int64 row = (int64)blockIdx.x * n_clusters, size = sizes[blockIdx.x];
    for (int column = threadIdx.x; column < n_clusters; column += blockDim.x) {
        const int64 shared = overlap[row + column];
        out[row + column] = shared ? (float)shared / (float)(size + sizes[column] - shared) : 0.f;
    }
}
