// The share of members that put two samples together.
//
// A block of 16 x 16 threads owns a 64 x 64 tile of the result, and a thread 4 x 4 of it. When both
// sides are the same samples, only tiles on or above the diagonal are computed, and each is written
// twice. Inputs are padded to whole tiles, so only the stores check bounds.

constexpr int TILE = 64;
constexpr int THREADS = 256;
constexpr int STAGE = 32;  // bit planes, or members, held in shared memory at once

// planes[word][bit][sample] holds that bit of 32 members' labels. With holes, one more plane says
// which of those members labelled the sample.
__global__ void pack_planes(const int* labels, int n_members, int n, int stride, int bits,
                            int planes_per_word, unsigned* planes) {
    const int64 sample = global_thread();
    if (sample >= stride) return;
    const int word = blockIdx.y;
    int label[WARP];
#pragma unroll
    for (int slot = 0; slot < WARP; ++slot) {
        const int member = word * WARP + slot;
        label[slot] = member < n_members && sample < n ? labels[(int64)member * n + sample] : -1;
    }
    for (int bit = 0; bit < planes_per_word; ++bit) {
        unsigned plane = 0;
#pragma unroll
        for (int slot = 0; slot < WARP; ++slot)
            plane |= (unsigned)(bit < bits ? (label[slot] >> bit) & 1 : label[slot] >= 0) << slot;
        planes[((int64)word * planes_per_word + bit) * stride + sample] = plane;
    }
}

// Copies `count` rows of one tile's columns into shared memory, 16 bytes a thread.
template <typename T>
__device__ __forceinline__ void stage_rows(T (*target)[TILE], const T* source, int first, int count,
                                           int stride, int tile) {
    const int column = threadIdx.x % 16 * 4;
    for (int row = threadIdx.x / 16; row < count; row += THREADS / 16)
        *reinterpret_cast<uint4*>(&target[row][column]) = *reinterpret_cast<const uint4*>(
            source + (int64)(first + row) * stride + tile * TILE + column);
}

// Passes the tile through shared memory, so that it and its mirror image both leave in full lines.
__device__ __forceinline__ void store_tile(const float (&share)[4][4], int n_left, int n_right,
                                           bool mirror, float* __restrict__ out) {
    __shared__ float tile[TILE][TILE + 1];
#pragma unroll
    for (int i = 0; i < 4; ++i)
#pragma unroll
        for (int j = 0; j < 4; ++j) tile[threadIdx.x / 16 * 4 + i][threadIdx.x % 16 * 4 + j] = share[i][j];
    __syncthreads();

    const int top = blockIdx.y * TILE, side = blockIdx.x * TILE;
    const int column = threadIdx.x % TILE, first = threadIdx.x / TILE;
    constexpr int STEP = THREADS / TILE;
    if (side + column < n_right) {
        float* target = out + (int64)(top + first) * n_right + side + column;
#pragma unroll
        for (int row = 0; row < TILE; row += STEP)
            if (top + first + row < n_left) target[(int64)row * n_right] = tile[first + row][column];
    }
    if (mirror && top != side) {
        float* target = out + (int64)(side + first) * n_right + top + column;
#pragma unroll
        for (int row = 0; row < TILE; row += STEP)
            if (side + first + row < n_right) target[(int64)row * n_right] = tile[column][first + row];
    }
}

// Two labels differ if any of their bits do: XOR and OR the planes, then count 32 members at once.
template <bool HOLES>
__global__ void __launch_bounds__(THREADS, HOLES || __CUDA_ARCH__ < 800 ? 2 : 4)
count_matches(const unsigned* left, const unsigned* right, int n_left, int n_right, int n_members,
              int bits, bool mirror, float* out) {
    if (mirror && blockIdx.x < blockIdx.y) return;
    __shared__ __align__(16) unsigned rows[STAGE][TILE];
    __shared__ __align__(16) unsigned columns[STAGE][TILE];
    const int row = threadIdx.x / 16 * 4, column = threadIdx.x % 16 * 4;
    const int per_word = bits + HOLES, words = (n_members + WARP - 1) / WARP;
    const int words_per_stage = STAGE / per_word;
    int apart[4][4] = {}, both[4][4] = {};

    for (int word = 0; word < words; word += words_per_stage) {
        const int staged = min(words_per_stage, words - word) * per_word;
        if (word) __syncthreads();
        stage_rows(rows, left, word * per_word, staged, gridDim.y * TILE, blockIdx.y);
        stage_rows(columns, right, word * per_word, staged, gridDim.x * TILE, blockIdx.x);
        __syncthreads();
        for (int first = 0; first < staged; first += per_word) {
            unsigned differ[4][4] = {}, a[4], b[4];
#pragma unroll 2
            for (int bit = 0; bit < bits; ++bit) {
                load4(&rows[first + bit][row], a);
                load4(&columns[first + bit][column], b);
#pragma unroll
                for (int i = 0; i < 4; ++i)
#pragma unroll
                    for (int j = 0; j < 4; ++j) differ[i][j] |= a[i] ^ b[j];
            }
            if (HOLES) {
                load4(&rows[first + bits][row], a);
                load4(&columns[first + bits][column], b);
            }
#pragma unroll
            for (int i = 0; i < 4; ++i)
#pragma unroll
                for (int j = 0; j < 4; ++j) {
                    apart[i][j] += __popc(HOLES ? differ[i][j] & a[i] & b[j] : differ[i][j]);
                    if (HOLES) both[i][j] += __popc(a[i] & b[j]);
                }
        }
    }

    float share[4][4];
#pragma unroll
    for (int i = 0; i < 4; ++i)
#pragma unroll
        for (int j = 0; j < 4; ++j) {
            const int voters = HOLES ? both[i][j] : n_members;
            const float together = voters - apart[i][j], total = max(voters, 1);
            // A reciprocal and one correction: a full division takes a slow path on every zero.
            const float inverse = __fdividef(1.f, total), rough = together * inverse;
            share[i][j] = fmaf(fmaf(-rough, total, together), inverse, rough);
        }
    store_tile(share, n_left, n_right, mirror, out);
}

// A match in a member earns the left sample's gain there, which must be 0 where it has no label.
// The sum is divided by the votes of the members that labelled both samples.
template <bool HOLES>
__global__ void __launch_bounds__(THREADS, HOLES || __CUDA_ARCH__ < 800 ? 2 : 4)
weigh_matches(const int* left, const int* right, const float* gains, const float* votes, int n_left,
              int n_right, int n_members, bool mirror, float* out) {
    if (mirror && blockIdx.x < blockIdx.y) return;
    __shared__ __align__(16) int rows[STAGE][TILE];
    __shared__ __align__(16) int columns[STAGE][TILE];
    __shared__ __align__(16) float row_gains[STAGE][TILE];
    const int row = threadIdx.x / 16 * 4, column = threadIdx.x % 16 * 4;
    float share[4][4] = {}, both[4][4] = {}, all_votes = 0;

    for (int first = 0; first < n_members; first += STAGE) {
        const int staged = min(STAGE, n_members - first);
        if (first) __syncthreads();
        stage_rows(rows, left, first, staged, gridDim.y * TILE, blockIdx.y);
        stage_rows(row_gains, gains, first, staged, gridDim.y * TILE, blockIdx.y);
        stage_rows(columns, right, first, staged, gridDim.x * TILE, blockIdx.x);
        __syncthreads();
        for (int member = 0; member < staged; ++member) {
            int a[4], b[4];
            float gain[4];
            load4(&rows[member][row], a);
            load4(&row_gains[member][row], gain);
            load4(&columns[member][column], b);
            const float vote = votes[first + member];
            all_votes += vote;
#pragma unroll
            for (int i = 0; i < 4; ++i)
#pragma unroll
                for (int j = 0; j < 4; ++j) {
                    if (a[i] == b[j]) share[i][j] += gain[i];
                    if (HOLES) both[i][j] = fmaf(a[i] >= 0 ? vote : 0.f, b[j] >= 0 ? 1.f : 0.f, both[i][j]);
                }
        }
    }

#pragma unroll
    for (int i = 0; i < 4; ++i)
#pragma unroll
        for (int j = 0; j < 4; ++j)
            if (share[i][j] > 0) share[i][j] /= HOLES ? both[i][j] : all_votes;
    store_tile(share, n_left, n_right, mirror, out);
}
