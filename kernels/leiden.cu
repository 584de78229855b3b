// The Leiden algorithm. A block runs one member from start to end, and a thread takes a node.
//
// The nodes are hashed into groups that take turns. A group's nodes all choose from one state of the
// communities, and then all move. Totals are whole numbers, and every float is summed by one thread
// in the order of a row, so scheduling cannot change the result. It does change the order of the
// lists of nodes, and where a merged row is stored, but nothing depends on those.
//
// A merged node keeps the number of the node that it grew from. Community n + v is for v to be alone in.

constexpr int MAX_THREADS = 512;
// With fewer groups, more neighbours move at once, and undo one another's gains.
constexpr int GROUPS = 8;
// Moving ends after about ten sweeps, but moves made at once could go round in a circle.
constexpr int MOST_SWEEPS = 40;
// A move must gain this share of the node's edge weight, so that rounding cannot pass for a gain.
constexpr double LEAST_GAIN = 1e-6;
constexpr int NONE = -1;
constexpr int INTS_A_NODE = 11;

struct __align__(8) Link {
    int group;
    float weight;
};

// The weight of some edges by the group that they lead to: a hash table with two slots an edge.
struct Tally {
    Link* slots;
    int size;

    __device__ void clear() const {
        for (int slot = 0; slot < size; ++slot) slots[slot] = {NONE, 0.f};
    }

    __device__ void add(int group, float weight) const {
        int slot = (uint64)(group * 2654435761u) * size >> 32;
        while (slots[slot].group != group && slots[slot].group != NONE) slot = slot + 1 < size ? slot + 1 : 0;
        slots[slot] = {group, slots[slot].weight + weight};
    }
};

struct List {
    int* nodes;
    int count;
};

// The threads of the block share out the nodes of a list.
#define FOR_EACH(node, list) \
    for (int at_ = threadIdx.x, node; at_ < (list).count && (node = (list).nodes[at_], true); at_ += blockDim.x)

// The whole block copies the nodes that pass a test. It starts and ends with a barrier.
template <typename Test>
__device__ __forceinline__ List pick(List from, int* into, Test passes) {
    __shared__ int count;
    __syncthreads();
    if (threadIdx.x == 0) count = 0;
    __syncthreads();
    FOR_EACH(node, from)
        if (passes(node)) into[atomicAdd(&count, 1)] = node;
    __syncthreads();
    return {into, count};
}

__device__ __forceinline__ unsigned mix(unsigned bits) {
    bits = (bits ^ bits >> 16) * 0x85ebca6bu;
    bits = (bits ^ bits >> 13) * 0xc2b2ae35u;
    return bits ^ bits >> 16;
}

__device__ __forceinline__ void add_to(int64* total, int64 amount) {
    atomicAdd(reinterpret_cast<uint64*>(total), (uint64)amount);
}

struct Member {
    int n;
    double price;  // of a unit of `amounts`, for a unit of strength
    unsigned seed;
    // The level: its nodes, and their rows.
    List nodes;
    int *starts, *degrees;
    const int* columns;
    const float* weights;
    double* strengths;
    int64* amounts;  // the strengths in fixed point
    // Its communities, and their parts.
    int *communities, *parts;
    int64* totals;
    int* rooms;  // the sum of a part's degrees
    // Scratch space.
    int *is_waiting, *choices, *next, *sweep_list, *turn_list;
    Link* links;

    __device__ void draw_groups() { seed = mix(seed + 0x9e3779b9u); }
    __device__ int group_of(int node) const { return mix(seed ^ node) % GROUPS; }

    __device__ Tally tally_row(int node, const int* groups) const {
        const Tally tally = {links + 2 * (int64)starts[node], 2 * degrees[node]};
        tally.clear();
        for (int edge = starts[node], end = edge + degrees[node]; edge < end; ++edge)
            tally.add(groups[columns[edge]], weights[edge]);
        return tally;
    }

    // Or NONE, if the node is best left where it is.
    __device__ int best_community(int node) const {
        const Tally tally = tally_row(node, communities);
        const int own = communities[node];
        const double cost = price * strengths[node];
        int best = n + node;
        double most = -cost * totals[best], staying = -cost * (totals[own] - amounts[node]);
        for (int slot = 0; slot < tally.size; ++slot) {
            const Link link = tally.slots[slot];
            if (link.group == own) {
                staying += link.weight * (1 + LEAST_GAIN);
            } else if (link.group != NONE) {
                const double gain = link.weight - cost * totals[link.group];
                if (gain > most) most = gain, best = link.group;
            }
        }
        return most > staying ? best : NONE;
    }

    // A node that moves looks again, as do its neighbours outside its new community.
    __device__ void move() {
        FOR_EACH(node, nodes) is_waiting[node] = true;
        for (int sweep = 0; sweep < MOST_SWEEPS; ++sweep) {
            const List waiting = pick(nodes, sweep_list, [&](int node) { return is_waiting[node]; });
            if (!waiting.count) break;
            draw_groups();
            for (int group = 0; group < GROUPS; ++group) {
                const List turn = pick(waiting, turn_list, [&](int node) { return group_of(node) == group; });
                if (!turn.count) continue;
                FOR_EACH(node, turn) {
                    choices[node] = best_community(node);
                    is_waiting[node] = choices[node] != NONE;
                }
                __syncthreads();
                FOR_EACH(node, turn) {
                    if (choices[node] == NONE) continue;
                    add_to(totals + communities[node], -amounts[node]);
                    add_to(totals + choices[node], amounts[node]);
                    communities[node] = choices[node];
                }
                __syncthreads();
                FOR_EACH(node, turn) {
                    if (choices[node] == NONE) continue;
                    for (int edge = starts[node], end = edge + degrees[node]; edge < end; ++edge)
                        if (communities[columns[edge]] != choices[node]) is_waiting[columns[edge]] = true;
                }
            }
        }
        __syncthreads();
    }

    // Of two nodes that choose at once, only the higher may choose the other, so they cannot swap.
    __device__ int best_part(int node) const {
        const Tally tally = tally_row(node, parts);
        const double cost = price * strengths[node];
        int best = NONE;
        double most = 0;
        for (int slot = 0; slot < tally.size; ++slot) {
            const int part = tally.slots[slot].group;
            if (part == NONE || communities[part] != communities[node]) continue;
            if (part > node && is_waiting[part] && group_of(part) == group_of(node)) continue;
            const double gain = tally.slots[slot].weight - cost * amounts[part];
            if (gain > most) most = gain, best = part;
        }
        return best;
    }

    // Each node that is still alone joins the best part of its own community. A node that another
    // has chosen stays where it is, so parts are connected.
    __device__ void refine() {
        FOR_EACH(node, nodes) {
            parts[node] = node;
            rooms[node] = degrees[node];
            is_waiting[node] = true;
            next[node] = NONE;
        }
        draw_groups();
        for (int group = 0; group < GROUPS; ++group) {
            const List turn = pick(nodes, turn_list, [&](int node) { return is_waiting[node] && group_of(node) == group; });
            if (!turn.count) continue;
            FOR_EACH(node, turn) choices[node] = best_part(node);
            __syncthreads();
            FOR_EACH(node, turn)
                if (choices[node] != NONE) is_waiting[choices[node]] = false;
            __syncthreads();
            FOR_EACH(node, turn) {
                if (choices[node] == NONE || !is_waiting[node]) continue;
                parts[node] = choices[node];
                add_to(amounts + choices[node], amounts[node]);
                atomicAdd(rooms + choices[node], degrees[node]);
            }
        }
    }

    // Walks a part breadth first, which fixes the order of its sums. `next` links the queue, whose
    // last node points to itself.
    __device__ void tally_part(const Tally& tally, int root) const {
        tally.clear();
        int last = next[root] = root;
        for (int node = root;; node = next[node]) {
            for (int edge = starts[node], end = edge + degrees[node]; edge < end; ++edge) {
                const int other = columns[edge];
                if (parts[other] != root) {
                    tally.add(parts[other], weights[edge]);
                } else if (next[other] == NONE) {
                    next[last] = next[other] = other;
                    last = other;
                    strengths[root] += strengths[other];
                }
            }
            if (node == last) return;
        }
    }

    // Every part is tallied before any row is written, so the new rows may replace the old ones.
    __device__ void aggregate(List roots, int* new_columns, float* new_weights) {
        __shared__ int used;
        if (threadIdx.x == 0) used = 0;
        __syncthreads();
        FOR_EACH(root, roots) {
            const int start = atomicAdd(&used, rooms[root]);
            tally_part({links + 2 * (int64)start, 2 * rooms[root]}, root);
            starts[root] = start;
        }
        __syncthreads();
        FOR_EACH(root, roots) {
            const Link* slots = links + 2 * (int64)starts[root];
            int edge = starts[root];
            for (int slot = 0; slot < 2 * rooms[root]; ++slot) {
                if (slots[slot].group == NONE) continue;
                new_columns[edge] = slots[slot].group;
                new_weights[edge++] = slots[slot].weight;
            }
            degrees[root] = edge - starts[root];
        }
        sweep_list = nodes.nodes;
        nodes = roots;
        columns = new_columns;
        weights = new_weights;
        __syncthreads();
    }
};

// One iteration: move, refine and aggregate until nothing merges. Each label becomes the number of one
// node of its community. `unit` is the strength of a unit in fixed point. The arrays after `labels`
// are scratch space, a slice for each member.
__global__ void __launch_bounds__(MAX_THREADS, 1)
iterate_leiden(const int* __restrict__ row_starts, const int* columns, const float* weights,
               const double* __restrict__ loops, int n, double unit, const double* __restrict__ prices,
               const unsigned* __restrict__ seeds, int iteration, int* labels, int* ints, int64* wholes,
               double* strengths, int64* links, int* merged_columns, float* merged_weights) {
    const int64 member = blockIdx.x, n_edges = row_starts[n];
    const auto node_array = [&](int index) { return ints + (member * INTS_A_NODE + index) * n; };
    Member own;
    own.n = n;
    own.price = prices[member] * unit;
    own.seed = mix(seeds[member]) + iteration;
    own.nodes = {node_array(0), n};
    own.starts = node_array(1);
    own.degrees = node_array(2);
    own.columns = columns;
    own.weights = weights;
    own.strengths = strengths + member * n;
    own.amounts = wholes + member * 3 * n;
    own.communities = node_array(3);
    own.parts = node_array(4);
    own.totals = own.amounts + n;
    own.rooms = node_array(5);
    own.is_waiting = node_array(6);
    own.choices = node_array(7);
    own.next = node_array(8);
    own.sweep_list = node_array(9);
    own.turn_list = node_array(10);
    own.links = reinterpret_cast<Link*>(links) + member * 2 * n_edges;
    labels += member * n;

    for (int community = threadIdx.x; community < 2 * n; community += blockDim.x) own.totals[community] = 0;
    __syncthreads();
    for (int node = threadIdx.x; node < n; node += blockDim.x) {
        double strength = loops[node];
        for (int edge = row_starts[node]; edge < row_starts[node + 1]; ++edge) strength += weights[edge];
        own.starts[node] = row_starts[node];
        own.degrees[node] = row_starts[node + 1] - row_starts[node];
        own.strengths[node] = strength;
        own.amounts[node] = llrint(strength / unit);
        own.communities[node] = labels[node];
        add_to(own.totals + labels[node], own.amounts[node]);
        own.nodes.nodes[node] = labels[node] = node;
    }
    __syncthreads();

    for (;;) {
        own.move();
        own.refine();
        const List roots = pick(own.nodes, own.sweep_list, [&](int node) { return own.parts[node] == node; });
        if (roots.count == own.nodes.count) return;
        for (int node = threadIdx.x; node < n; node += blockDim.x) labels[node] = own.parts[labels[node]];
        own.aggregate(roots, merged_columns + member * n_edges, merged_weights + member * n_edges);
    }
}
