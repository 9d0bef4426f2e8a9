// The coarse grids of a refined grid, which are graphs. A work-item of a CPU takes one stretch of the nodes, and those
// of a GPU take turns.
#if KOSHI_BY_CORES
#define KOSHI_EACH(k, count)                                                                                           \
    for (long k = (count) * (long)get_global_id(0) / (long)get_global_size(0),                                         \
              end = (count) * ((long)get_global_id(0) + 1) / (long)get_global_size(0);                                 \
         k < end; k++)
#else
#define KOSHI_EACH(k, count) for (long k = get_global_id(0); k < (count); k += get_global_size(0))
#endif

#define KOSHI_PAIRS (KOSHI_BLOCK / 2)
#define KOSHI_BLOCK_NODES (KOSHI_PAIRS * (KOSHI_DIMS > 1 ? KOSHI_PAIRS : 1) * (KOSHI_DIMS > 2 ? KOSHI_PAIRS : 1))

KOSHI_INLINE global KoshiCoarse *koshi_node_values(global const KoshiGraphLevel *level, global KoshiCoarse *data,
                                                   int array, int component) {
    return data + level->origin + array * level->array + (long)component * level->nodes;
}

KOSHI_INLINE KoshiCoarse koshi_sum_of_children(global const KoshiGraphLevel *level, global const int *tables,
                                               global const KoshiCoarse *fine, int node) {
    KoshiCoarse sum = 0;
    for (int k = tables[level->starts + node]; k < tables[level->starts + node + 1]; k++)
        sum += fine[tables[level->children + k]];
    return sum;
}

KOSHI_INLINE KoshiCoarse koshi_node_residual(global const KoshiGraphLevel *level, global const int *tables,
                                             global KoshiCoarse *data, global const KoshiCoarse *old, int component,
                                             int node) {
    global const KoshiCoarse *couplings =
        koshi_node_values(level, data, KOSHI_COUPLINGS, 0) + (long)component * tables[level->edges + level->nodes];
    KoshiCoarse image = fabs(koshi_node_values(level, data, KOSHI_GROUNDING, component)[node]) * old[node];
    for (int edge = tables[level->edges + node]; edge < tables[level->edges + node + 1]; edge++)
        image += couplings[edge] * (old[node] - old[tables[level->neighbours + edge]]);
    return koshi_node_values(level, data, KOSHI_SOURCE_ARRAY, component)[node] - image;
}

// Level 1 already has its source, from the leaves.
KOSHI_INLINE void koshi_step_node(global const KoshiGraphLevel *level, global const int *tables,
                                  global KoshiCoarse *data, KoshiMultigridStep step, int component, int node) {
    global KoshiCoarse *source = koshi_node_values(level, data, KOSHI_SOURCE_ARRAY, component);
    global const KoshiCoarse *old = source + step.from * level->array;
    const KoshiCoarse gain = step.weight * source[KOSHI_RELAXATIONS * level->array + node];
    if (step.action == KOSHI_RESTRICT) {
        if (step.level > 1)
            source[node] =
                koshi_sum_of_children(level, tables, koshi_node_values(level - 1, data, step.from, component), node);
        source[KOSHI_SCRATCH_ARRAY * level->array + node] = gain * source[node];
    } else if (step.action == KOSHI_PROLONG) {
        source[KOSHI_SOLUTION_ARRAY * level->array + node] +=
            koshi_node_values(level + 1, data, KOSHI_SOLUTION_ARRAY, component)[tables[level->parents + node]];
    } else {
        const KoshiCoarse residual = koshi_node_residual(level, tables, data, old, component, node);
        source[step.to * level->array + node] = step.action == KOSHI_SMOOTH ? old[node] + gain * residual : residual;
    }
}

// A launch of several steps has one work-group.
kernel void koshi_cycle(KoshiMultigridLaunch launch, global const KoshiGraphLevel *levels, global const int *tables,
                        global KoshiCoarse *data) {
    int number = launch.first_step;
    do {
        const KoshiMultigridStep step = koshi_step_of_cycle(&launch, number);
        for (int component = 0; component < launch.components; component++)
            KOSHI_EACH(node, levels[step.level].nodes)
        koshi_step_node(levels + step.level, tables, data, step, component, node);
        barrier(CLK_GLOBAL_MEM_FENCE);
    } while (++number < launch.end_step);
}

// Sums the defect of this rank's leaves by volume into level 1, or gives them that level's solution. The table of level
// 0 has each such leaf's place among those of all ranks.
kernel void koshi_pass_leaves(KoshiMultigridLaunch launch, global const KoshiGraphLevel *levels,
                              global const int *tables, global KoshiCoarse *data, global const KoshiNode *leaves,
                              global KoshiCoarse *pool, KoshiPoolShape shape) {
    const bool restricts = launch.step.action == KOSHI_RESTRICT;
    for (int component = 0; component < launch.components; component++)
        KOSHI_EACH(k, (long)levels[0].nodes * KOSHI_BLOCK_NODES) {
            const int row = k / KOSHI_BLOCK_NODES, own = k % KOSHI_BLOCK_NODES, level = leaves[row].level;
            const long block = (long)leaves[row].near[KOSHI_NEAR / 2] * shape.copies + (shape.present >> 2 * level & 3);
            global KoshiCoarse *cells =
                pool + (block * shape.elements + component) * shape.volume +
                2 * (own % KOSHI_PAIRS +
                     KOSHI_BLOCK * (own / KOSHI_PAIRS % KOSHI_PAIRS + KOSHI_BLOCK * (own / KOSHI_PAIRS / KOSHI_PAIRS)));
            global KoshiCoarse *node =
                koshi_node_values(levels + 1, data, restricts ? KOSHI_SOURCE_ARRAY : KOSHI_SOLUTION_ARRAY, component) +
                (long)tables[levels[0].parents + row] * KOSHI_BLOCK_NODES + own;
            KoshiCoarse sum = 0;
#pragma unroll
            for (int child = 0; child < 1 << KOSHI_DIMS; child++) {
                global KoshiCoarse *cell =
                    cells + child % 2 + KOSHI_BLOCK * (child / 2 % 2 + KOSHI_BLOCK * (child / 4));
                if (restricts)
                    sum += *cell;
                else
                    *cell = *node;
            }
            if (restricts)
                *node = sum * as_float((127 - KOSHI_DIMS * level) << 23);
        }
}
