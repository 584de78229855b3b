// Shared by every kernel file. The loader puts this text in front of each one.

typedef long long int64;
typedef unsigned long long uint64;

constexpr int WARP = 32;
constexpr unsigned ALL_LANES = 0xffffffffu;
constexpr float FAR = 1e37f;  // beyond any distance, yet safe to subtract from

// Sums over aligned groups of WIDTH lanes, in a fixed order. Every lane gets its group's sum.
template <int WIDTH = WARP, typename T>
__device__ __forceinline__ T lane_sum(T value) {
#pragma unroll
    for (int step = WIDTH / 2; step > 0; step /= 2) value += __shfl_xor_sync(ALL_LANES, value, step);
    return value;
}

// Leaves every lane with the warp's smallest value, and the smallest key that holds it.
__device__ __forceinline__ void warp_argmin(float& value, int& key) {
#pragma unroll
    for (int step = WARP / 2; step > 0; step /= 2) {
        const float other = __shfl_xor_sync(ALL_LANES, value, step);
        const int other_key = __shfl_xor_sync(ALL_LANES, key, step);
        if (other < value || (other == value && other_key < key)) {
            value = other;
            key = other_key;
        }
    }
}

// Removes the lowest set bit from a ballot and returns its lane.
__device__ __forceinline__ int pop_lane(unsigned& lanes) {
    const int lane = __ffs(lanes) - 1;
    lanes &= lanes - 1;
    return lane;
}

// One 16-byte load from an aligned address.
template <typename T>
__device__ __forceinline__ void load4(const T* source, T (&target)[4]) {
    static_assert(sizeof(T) == 4, "four 32-bit values");
    const uint4 bits = *reinterpret_cast<const uint4*>(source);
    memcpy(target, &bits, sizeof bits);
}

__device__ __forceinline__ int64 global_thread() {
    return (int64)blockIdx.x * blockDim.x + threadIdx.x;
}
