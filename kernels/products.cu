// Products with sparse matrices. H, the 0/1 matrix of samples by clusters, is read from the labels.
//
// A thread takes one sample and one column, with neighbouring threads on neighbouring columns.

// out = H * values. Wide inputs go by panels of columns (y), so that a panel stays in cache.
__global__ void sum_over_clusters(const int* __restrict__ labels, const int* __restrict__ offsets,
                                  int n_members, int n, const float* __restrict__ values, int width,
                                  int panel, float* __restrict__ out) {
    const int64 sample = global_thread() / panel;
    const int column = blockIdx.y * panel + global_thread() % panel;
    if (sample >= n || column >= width) return;
    float sum = 0;
#pragma unroll 4
    for (int member = 0; member < n_members; ++member) {
        const int label = labels[(int64)member * n + sample];
        if (label >= 0) sum += values[(int64)(offsets[member] + label) * width + column];
    }
    out[sample * width + column] = sum;
}

// out += transpose(H) * values, in fixed point so that the order of the atomics cannot matter.
__global__ void sum_over_samples(const int* __restrict__ labels, const int* __restrict__ offsets,
                                 int n_members, int n, const float* __restrict__ values, int width,
                                 double unit, int64* out) {
    const int64 sample = global_thread() / width;
    const int column = global_thread() % width;
    if (sample >= n) return;
    const uint64 amount = llrint(values[global_thread()] / unit);
    for (int member = 0; member < n_members; ++member) {
        const int label = labels[(int64)member * n + sample];
        if (label >= 0)
            atomicAdd(reinterpret_cast<uint64*>(out) + (int64)(offsets[member] + label) * width + column, amount);
    }
}

// out = graph * values - minus, for a graph in compressed rows. `minus` may be null, or `out` itself.
__global__ void sparse_product(const int* __restrict__ row_starts, const int* __restrict__ columns,
                               const float* __restrict__ weights, int n,
                               const float* __restrict__ values, int width, const float* minus, float* out) {
    const int64 row = global_thread() / width;
    const int column = global_thread() % width;
    if (row >= n) return;
    float sum = minus ? -minus[global_thread()] : 0.f;
#pragma unroll 4
    for (int edge = row_starts[row]; edge < row_starts[row + 1]; ++edge)
        sum = fmaf(weights[edge], values[(int64)columns[edge] * width + column], sum);
    out[global_thread()] = sum;
}
