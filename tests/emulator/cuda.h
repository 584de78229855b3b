// Enough of CUDA to run our kernels on one CPU thread, hostile to their mistakes.
//
// Blocks run one at a time, with a fiber per thread. Each warp runs alone, in shuffled order, right
// up to the next __syncthreads, so a missing barrier reads stale data. Shared memory starts as
// garbage. A fault or an undefined-behaviour trap becomes an error message, not a crash.

#include <algorithm>
#include <cmath>
#include <csetjmp>
#include <csignal>
#include <cstring>
#include <numeric>
#include <random>
#include <set>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>
#include <ucontext.h>

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))

struct Dim { unsigned x = 1, y = 1, z = 1; };
static Dim threadIdx, blockIdx, blockDim, gridDim;

struct alignas(16) uint4 { unsigned x, y, z, w; };
struct alignas(16) float4 { float x, y, z, w; };
struct alignas(8) float2 { float x, y; };
inline uint4 make_uint4(unsigned x, unsigned y, unsigned z, unsigned w) { return {x, y, z, w}; }
inline float4 make_float4(float x, float y, float z, float w) { return {x, y, z, w}; }
inline float2 make_float2(float x, float y) { return {x, y}; }

namespace emulator {

constexpr int MAX_THREADS = 1024, STACK_BYTES = 1 << 16;
enum State { READY, AT_WARP_SYNC, AT_BARRIER, DONE };
struct Fiber { void* resume[5]; State state; int line, syncs; };

static Fiber fibers[MAX_THREADS];
static void* scheduler[5];
static sigjmp_buf bail_out;
static const char* failure;
static void (*kernel_body)();
static std::set<void*> poisoned;
static std::mt19937 order(0);
alignas(16) static char stacks[MAX_THREADS][STACK_BYTES], exchanged[2][MAX_THREADS][64];

[[noreturn]] static void fail(const char* why) { failure = why; siglongjmp(bail_out, 1); }
__attribute__((noinline)) static void jump(void** to) { __builtin_longjmp(to, 1); }
__attribute__((noinline)) static void swap(void** from, void** to) { if (!__builtin_setjmp(from)) jump(to); }

static void wait(State state, int line) {
    Fiber& self = fibers[threadIdx.x];
    self.state = state;
    self.line = line;
    swap(self.resume, scheduler);
}

static void fiber_main() {
    for (;;) {
        wait(DONE, 0);
        kernel_body();
    }
}

__attribute__((noinline)) static void start_fiber(int thread) {
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = {stacks[thread], 0, STACK_BYTES};
    makecontext(&context, fiber_main, 0);
    threadIdx.x = thread;
    if (!__builtin_setjmp(scheduler)) setcontext(&context);
}

static void poison(void* memory, size_t bytes) {
    if (poisoned.insert(memory).second) memset(memory, 0x7e, bytes);
}

// Publishes a value to the warp, and returns a reader of any lane's.
template <typename T>
auto exchange(unsigned mask, T value, int line) {
    static_assert(sizeof(T) <= sizeof exchanged[0][0]);
    if (mask != 0xffffffffu) fail("only full warp masks are emulated");
    auto* slots = exchanged[fibers[threadIdx.x].syncs++ % 2] + threadIdx.x / 32 * 32;
    memcpy(slots[threadIdx.x % 32], &value, sizeof value);
    wait(AT_WARP_SYNC, line);
    return [slots](int lane) { T other; memcpy(&other, slots[lane & 31], sizeof other); return other; };
}

static void run_warp(int warp) {
    const int flip = order() % 32;
    for (;;) {
        int syncing = 0;
        for (int lane = 0; lane < 32; ++lane) {
            Fiber& fiber = fibers[threadIdx.x = warp * 32 + (lane ^ flip)];
            if (fiber.state != DONE) swap(scheduler, fiber.resume);
            syncing += fiber.state == AT_WARP_SYNC;
        }
        if (!syncing) return;
        for (int lane = 0; lane < 32; ++lane)
            if (syncing < 32 || fibers[warp * 32 + lane].line != fibers[warp * 32].line)
                fail("the lanes of a warp did not all reach the same shuffle");
    }
}

static void run_block() {
    std::vector<int> warps(blockDim.x / 32);
    std::iota(warps.begin(), warps.end(), 0);
    poisoned.clear();
    for (unsigned thread = 0; thread < blockDim.x; ++thread) {
        fibers[thread].state = READY;
        fibers[thread].syncs = 0;
    }
    do {
        std::shuffle(warps.begin(), warps.end(), order);
        for (int warp : warps) run_warp(warp);
        for (unsigned thread = 1; thread < blockDim.x; ++thread)
            if (fibers[thread].line != fibers[0].line) fail("the threads of a block did not all reach the same barrier");
    } while (fibers[0].state != DONE);
}

static const char* run(void (*body)(), unsigned grid_x, unsigned grid_y, unsigned threads) {
    if (threads % 32 || threads > MAX_THREADS || grid_y > 65535) return "invalid launch shape";
    static unsigned started;
    const int signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGTRAP, SIGFPE};
    struct sigaction handler = {}, previous[5];
    handler.sa_handler = [](int number) {
        fail(number == SIGSEGV || number == SIGBUS ? "out-of-bounds access" : "undefined behaviour");
    };
    for (int i = 0; i < 5; ++i) sigaction(signals[i], &handler, previous + i);
    kernel_body = body;
    failure = nullptr;
    blockDim = {threads};
    gridDim = {grid_x, grid_y};
    std::vector<unsigned> blocks(grid_x * grid_y);
    std::iota(blocks.begin(), blocks.end(), 0);
    std::shuffle(blocks.begin(), blocks.end(), order);
    if (sigsetjmp(bail_out, 1)) {
        started = 0;  // the fibers stopped in mid-kernel
    } else {
        while (started < threads) start_fiber(started++);
        for (unsigned block : blocks) {
            blockIdx = {block % grid_x, block / grid_x, 0};
            run_block();
        }
    }
    for (int i = 0; i < 5; ++i) sigaction(signals[i], previous + i, nullptr);
    return failure;
}

// A parameter as NumPy would name it, behind "*" for a pointer.
template <typename T>
std::string describe() {
    using Value = std::remove_cv_t<std::remove_pointer_t<T>>;
    const char kind = std::is_same_v<Value, bool> ? 'b' : std::is_floating_point_v<Value> ? 'f'
                    : std::is_signed_v<Value> ? 'i' : 'u';
    return std::string(std::is_pointer_v<T> ? "*" : "") + kind + std::to_string(sizeof(Value)) + " ";
}

template <typename... Parameters>
std::string signature(void (*)(Parameters...)) { return (describe<Parameters>() + ...); }

static void** arguments;

template <typename... Parameters, size_t... Index>
void call(void (*kernel)(Parameters...), std::index_sequence<Index...>) {
    kernel(*static_cast<Parameters*>(arguments[Index])...);
}

template <typename... Parameters>
void call(void (*kernel)(Parameters...)) { call(kernel, std::index_sequence_for<Parameters...>()); }

}  // namespace emulator

#define EXPORT_KERNEL(number, ...)                                                                  \
    extern "C" const char* signature_##number() {                                                   \
        static const std::string text = emulator::signature(__VA_ARGS__);                           \
        return text.c_str();                                                                        \
    }                                                                                               \
    extern "C" const char* launch_##number(unsigned x, unsigned y, unsigned threads, void** values) { \
        emulator::arguments = values;                                                               \
        return emulator::run([] { emulator::call(__VA_ARGS__); }, x, y, threads);                   \
    }

#define __syncthreads() emulator::wait(emulator::AT_BARRIER, __LINE__)
#define __syncwarp() (void)emulator::exchange(0xffffffffu, 0, __LINE__)
#define __shfl_sync(mask, value, lane) emulator::exchange(mask, value, __LINE__)(lane)
#define __shfl_xor_sync(mask, value, flip) __shfl_sync(mask, value, threadIdx.x ^ (flip))

inline unsigned __ballot_sync(unsigned mask, bool vote, int line = __builtin_LINE()) {
    auto votes = emulator::exchange(mask, vote, line);
    unsigned ballot = 0;
    for (int lane = 0; lane < 32; ++lane) ballot |= (unsigned)votes(lane) << lane;
    return ballot;
}

using std::max;
using std::min;
inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __ffs(unsigned bits) { return __builtin_ffs(bits); }
inline float __fdividef(float a, float b) { return a / b; }
inline unsigned __float_as_uint(float value) { unsigned bits; memcpy(&bits, &value, 4); return bits; }
inline float __uint_as_float(unsigned bits) { float value; memcpy(&value, &bits, 4); return value; }
template <typename T> T atomicAdd(T* at, std::common_type_t<T> amount) { return std::exchange(*at, *at + amount); }
template <typename T> T atomicExch(T* at, std::common_type_t<T> value) { return std::exchange(*at, value); }

// Twins of the functions in tensor_core.cuh.

inline float half_to_float(unsigned bits) {
    if ((bits & 0x7c00) == 0x7c00) return bits & 0x8000 ? -INFINITY : INFINITY;
    const float size = bits & 0x7c00 ? __uint_as_float(((bits & 0x7fff) << 13) + (112u << 23))
                                     : (bits & 0x3ff) * 0x1p-24f;
    return bits & 0x8000 ? -size : size;
}

inline unsigned float_to_half(float value) {
    if (std::isinf(value)) return value < 0 ? 0xfc00 : 0x7c00;
    const int exponent = value == 0 ? -14 : max(ilogbf(value), -14);
    const unsigned size = ((exponent + 14) << 10) + (unsigned)rintf(ldexpf(fabsf(value), 10 - exponent));
    return min(size, 0x7c00u) | (value < 0 ? 0x8000 : 0);
}

inline void multiply_tiles(float (&sums)[4], unsigned a0, unsigned a1, unsigned a2, unsigned a3,
                           unsigned b0, unsigned b1) {
    struct Fragments { float values[3][4]; } mine;  // the upper row, the lower row, the column
    const unsigned words[3][2] = {{a0, a2}, {a1, a3}, {b0, b1}};
    for (int part = 0; part < 3; ++part)
        for (int i = 0; i < 4; ++i) mine.values[part][i] = half_to_float(words[part][i / 2] >> i % 2 * 16 & 0xffff);
    auto of_lane = emulator::exchange(0xffffffffu, mine, __LINE__);
    const int lane = threadIdx.x % 32;
    for (int quarter = 0; quarter < 4; ++quarter) {
        const Fragments rows = of_lane(lane / 4 * 4 + quarter);
        for (int column = 0; column < 2; ++column) {
            const Fragments columns = of_lane((lane % 4 * 2 + column) * 4 + quarter);
            for (int row = 0; row < 2; ++row) {
                double dot = 0;
                for (int i = 0; i < 4; ++i) dot += rows.values[row][i] * columns.values[2][i];
                sums[2 * row + column] += dot;
            }
        }
    }
}
