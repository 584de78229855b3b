// One pass over the rows of a table: framing features, and hashing labels.

// A thread takes one value, from whichever of `singles` and `doubles` is given. `scale` is a power of
// two, so fusing its product with the next sum changes nothing.
__global__ void enter_frame(const float* singles, const double* doubles, unsigned size, unsigned d,
                            const double* origin, double scale, double farthest, double rounder, float* out) {
    if (global_thread() >= size) return;
    const unsigned at = global_thread();
    const double value = ((singles ? singles[at] : doubles[at]) - origin[at % d]) * scale;
    out[at] = fmin(fmax(value, -farthest), farthest) + rounder - rounder;
}

// A thread takes one sample.
__global__ void hash_rows(const int* __restrict__ labels, int n_members, int n, int64 salt, int64 factor,
                          int64* __restrict__ keys) {
    const int64 sample = global_thread();
    if (sample >= n) return;
    int64 key = salt;
#pragma unroll 4
    for (int member = 0; member < n_members; ++member) {
        key = ((uint64)key + labels[(int64)member * n + sample]) * (uint64)factor;
        key ^= key >> 29;
    }
    keys[sample] = key;
}
