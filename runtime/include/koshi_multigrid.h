// The coarse grids of `solve`, as the host and its kernels see them. Level 0 is the solver's field `defect`. Each
// other level has some arrays of that field's type, all in one buffer.
enum {
    KOSHI_SOURCE_ARRAY,
    KOSHI_SCRATCH_ARRAY,
    KOSHI_SOLUTION_ARRAY,
    KOSHI_RELAXATIONS,
    KOSHI_GROUNDING,
    KOSHI_COUPLINGS
};

// On a GPU, the lanes of a work-group's row share a span of cells along x. A tile's margin is for two steps.
enum { KOSHI_SPAN_LANES = 32, KOSHI_SPANS_A_GROUP = 4, KOSHI_GPU_STRETCH = 256, KOSHI_TILE_MARGIN = 2 };

typedef enum {
    KOSHI_RESTRICT, // sums the finer level's residual and makes the first sweep from 0, or sums a coupling
    KOSHI_SMOOTH,
    KOSHI_RESIDUAL,
    KOSHI_PROLONG, // adds the coarser level's solution

    // Of a uniform grid
    KOSHI_PROFILE, // of the logarithms of the defect, along an axis
    KOSHI_GROUND,  // sums the terms in the cells' own values
    KOSHI_JOIN,    // the couplings on both sides of each face along an axis
    KOSHI_INVERT,
    KOSHI_COMPARE, // finds the rows whose coefficients are typical
    KOSHI_PACK,
    KOSHI_UNPACK
} KoshiMultigridAction;

typedef struct {
    int action, level; // the level that it writes
    int from, to;      // arrays
    int part;          // an axis, a side, how many arrays are packed, or whether rows will be compared
    float weight;
} KoshiMultigridStep;

// What one launch does: some steps of the V-cycle or, if there are none, the step that it holds.
typedef struct {
    KoshiMultigridStep step;
    int first_step, end_step;
    int first_group, groups; // of tiles: the first in this launch, and how many the whole cycle has
    unsigned earlier_groups; // those of earlier cycles
    int levels, components, is_symmetric;
    float sweeps[2];
    int first[3], end[3]; // the cells that are packed
    long message;         // where those go
    long slot;            // of its superstep, in a loop's scalars; 0 if it is in none
} KoshiMultigridLaunch;

// A level of a uniform grid. A cell is an aggregate of one or two of the finer level's along each axis.
typedef struct {
    long origin;                    // where cell (0, 0, 0) of the grid would lie, in the first array
    long row, plane, volume, array; // strides, the third between components
    int cells[3];
    int first[3], end[3];                 // the cells that this rank smooths
    int first_share[3], end_share[3];     // those that it sums from the finer level
    int periodic[3], wraps[3];            // a periodic axis wraps if this rank has all of it, and else has a halo
    int starts[3], parents[3], widths[3]; // tables: each cell's first child, its aggregate, and its relative width
    int tile[3], tiles[3];                // the cells of a tile with its margins, and how many cover the level
    int end_group, first_item;            // the work-groups so far on the way down; where its cells start in one
    int is_paired;                        // along x, all but perhaps the last finer cell are
} KoshiBoxLevel;

// A level of a refined grid, as a graph. Level 1 has the blocks of all leaves, with half the cells along each axis.
typedef struct {
    long origin, array; // each array has all of one component, and then the next; the couplings are by edge
    int nodes;
    int edges, neighbours;         // tables: each node's first edge, and the node at the end of each edge
    int starts, children, parents; // each node's first child in the next table; and its aggregate
} KoshiGraphLevel;

// Each coarse level has three steps on the way down, and three on the way up.
static inline KoshiMultigridStep koshi_step_of_cycle(const KoshiMultigridLaunch *launch, int number) {
    const int down = 3 * (launch->levels - 1), rises = number >= down, stage = number % 3;
    KoshiMultigridStep step = {KOSHI_SMOOTH,
                               rises ? (2 * down - 1 - number) / 3 + 1 : number / 3 + 1,
                               KOSHI_SOLUTION_ARRAY,
                               KOSHI_SCRATCH_ARRAY,
                               0,
                               launch->sweeps[1]};
    if (stage == 1) {
        step.from = KOSHI_SCRATCH_ARRAY;
        step.to = KOSHI_SOLUTION_ARRAY;
        step.weight = launch->sweeps[!rises];
    } else if (stage == 2) {
        step.action = rises ? KOSHI_PROLONG : KOSHI_RESIDUAL;
        step.level -= rises;
    } else if (!rises) {
        step.action = KOSHI_RESTRICT;
        step.from = KOSHI_SCRATCH_ARRAY;
        step.to = KOSHI_SOURCE_ARRAY;
        step.weight = launch->sweeps[0];
    }
    return step;
}

// What the first sweep of Jacobi's method multiplies a cell's residual by, before its weight. The library's solver does
// the same on the finest grid.
static inline float koshi_relaxation(float diagonal, float couplings, int is_symmetric) {
    const float whole = diagonal + couplings, damped = 0.625F * whole;
    const float bound = is_symmetric ? whole : damped > diagonal ? damped : diagonal;
    return bound > 1e-30F ? 1 / bound : 0;
}

// The size of the term in an aggregate's own value, from those of its two halves along one axis. What they have evenly
// adds up. The rest comes from a wall, which is further from the centre of the aggregate.
static inline float koshi_pair_groundings(float low, float high, float low_width, float high_width) {
    const float width = low_width + high_width, low_share = low_width / width, high_share = high_width / width;
    const float even = low * high_share < high * low_share ? low / low_share : high / high_share;
    return high_width > 0 ? even + (low - even * low_share) * low_share + (high - even * high_share) * high_share : low;
}

// Gives that its sign, from the sum of the cells' terms and of their sizes. Terms that cancel must not leave mere
// rounding to divide by.
static inline float koshi_signed_grounding(float paired, float sum, float size) {
    const float least = 0.25F * size;
    return size > 0 ? paired * ((sum > least || sum < -least ? sum : least) / size) : 0;
}

// The couplings both ways through a face of an aggregate, from the sums over its cells. Diffusion weakens as the
// centres draw apart, but not below what makes advection upwind.
static inline void koshi_join_face(float *forth, float *back, float nearness, int is_symmetric) {
    const float drift = is_symmetric ? 0 : 0.5F * (*forth - *back), least = drift < 0 ? -drift : drift;
    const float diffusion = 0.5F * nearness * (*forth + *back), mean = diffusion > least ? diffusion : least;
    *forth = mean + drift;
    *back = mean - drift;
}
