// The coefficients of a refined grid's coarse grids. Each is for a node's whole volume, so that they add up.
#include "solver/graphs.h"

static float *part_of(const KoshiMultigrid *multigrid, int part, int component) {
    const KoshiGraphs *graphs = multigrid->graphs;
    return graphs->parts +
           ((size_t)part * (size_t)multigrid->launch.components + (size_t)component) * (size_t)graphs->graphs[1].nodes;
}

static float *array_of(const KoshiMultigrid *multigrid, int level, int array, int component) {
    const KoshiGraphLevel *laid_out = &multigrid->graphs->levels[level];
    const KoshiGraph *graph = &multigrid->graphs->graphs[level];
    return multigrid->graphs->values + laid_out->origin + array * laid_out->array +
           (long)component * (array == KOSHI_COUPLINGS ? graph->edges[graph->nodes] : graph->nodes);
}

// Of an aggregate, from the terms of its children with x fastest, and the widths of its halves along each axis.
static float grounding_of(float terms[8], int dims, float widths[3][2]) {
    float sum = 0, size = 0;
    for (int child = 0; child < 1 << dims; child++) {
        sum += terms[child];
        size += terms[child] = fabsf(terms[child]);
    }
    for (int axis = 0; size > 0 && axis < dims; axis++)
        for (size_t k = 0; k < 1U << (dims - 1 - axis); k++)
            terms[k] = koshi_pair_groundings(terms[2 * k], terms[2 * k + 1], widths[axis][0], widths[axis][1]);
    return koshi_signed_grounding(terms[0], sum, size);
}

static void gather_leaf(const KoshiForest *forest, const KoshiScan *scan, int part, float *nodes) {
    int dims = forest->shape.dims, block = forest->block;
    double volume = ldexp(1, -dims * scan->level);
    for (int k = 0; k < scan->window.count[2]; k += 2)
        for (int j = 0; j < scan->window.count[1]; j += 2)
            for (int i = 0; i < block; i += 2) {
                float terms[8] = {0}, sum = 0;
                for (int child = 0; child < 1 << dims; child++) {
                    terms[child] =
                        (float)(volume *
                                scan->values[i + child % 2 + block * (j + child / 2 % 2 + block * (k + child / 4))]);
                    sum += (child >> part / 2 & 1) == part % 2 ? terms[child] : 0;
                }
                *nodes++ = part < 2 * dims ? sum : grounding_of(terms, dims, (float[3][2]){{1, 1}, {1, 1}, {1, 1}});
            }
}

void koshi_gather_part(KoshiMultigrid *multigrid, int part) {
    KoshiDomain *domain = multigrid->domain;
    const KoshiGraphs *graphs = multigrid->graphs;
    size_t size = sizeof(float) * (size_t)multigrid->launch.components * (size_t)graphs->graphs[1].nodes;
    memset(part_of(multigrid, part, 0), 0, size);
    for (int component = 0; component < multigrid->launch.components; component++)
        for (KoshiScan scan = {0}; domain->operations->scan(domain, multigrid->described->defect, component, &scan);) {
            size_t leaf = (size_t)((const int32_t *)domain->forest->own.data)[scan.leaf];
            gather_leaf(domain->forest, &scan, part,
                        part_of(multigrid, part, component) + leaf * (size_t)graphs->block_nodes);
        }
    if (domain->split)
        koshi_combine(domain->ranks, part_of(multigrid, part, 0), size, koshi_merge_bits, NULL);
}

// A cell's coupling is for a neighbour of its own size. This is the share that goes along one edge, at its true length.
static float coupling_along(const KoshiMultigrid *multigrid, int component, int32_t node, int32_t edge) {
    const KoshiGraph *graph = &multigrid->graphs->graphs[1];
    int larger = graph->cubes[node].size - graph->cubes[graph->neighbours[edge]].size;
    if (larger > 0 && multigrid->launch.is_symmetric) // The finer side's flux is the one that counts.
        return coupling_along(multigrid, component, graph->neighbours[edge], graph->reverses[edge]);
    float own = part_of(multigrid, graph->sides[edge], component)[node];
    return larger > 0 ? ldexpf(own * 4 / 3, 1 - multigrid->domain->grid->dims) : larger < 0 ? own * 2 / 3 : own;
}

static void fill_first_level(KoshiMultigrid *multigrid, int component) {
    const KoshiGraph *graph = &multigrid->graphs->graphs[1];
    float *couplings = array_of(multigrid, 1, KOSHI_COUPLINGS, component);
    memcpy(array_of(multigrid, 1, KOSHI_GROUNDING, component),
           part_of(multigrid, 2 * multigrid->domain->grid->dims, component), sizeof(float) * (size_t)graph->nodes);
    for (int32_t node = 0; node < graph->nodes; node++)
        for (int32_t edge = graph->edges[node]; edge < graph->edges[node + 1]; edge++) {
            float back = coupling_along(multigrid, component, graph->neighbours[edge], graph->reverses[edge]);
            couplings[edge] = coupling_along(multigrid, component, node, edge);
            koshi_join_face(&couplings[edge], &back, 0.5F, multigrid->launch.is_symmetric);
        }
}

static void sum_couplings(KoshiMultigrid *multigrid, int level, int component) {
    const KoshiGraphs *graphs = multigrid->graphs;
    const KoshiGraph *fine = &graphs->graphs[level - 1], *coarse = fine + 1;
    const float *given = array_of(multigrid, level - 1, KOSHI_COUPLINGS, component);
    float *sums = array_of(multigrid, level, KOSHI_COUPLINGS, component);
    for (int32_t node = 0; node < fine->nodes; node++)
        for (int32_t edge = fine->edges[node]; edge < fine->edges[node + 1]; edge++) {
            if (fine->joined[edge] < 0)
                continue;
            int32_t ends[] = {node, fine->neighbours[edge]};
            float before = 0, after = 0, forth = given[edge], back = given[fine->reverses[edge]];
            for (int k = 0; k < 2; k++) {
                before += koshi_cube_width(graphs, fine->cubes[ends[k]], fine->sides[edge] / 2);
                after += koshi_cube_width(graphs, coarse->cubes[fine->parents[ends[k]]], fine->sides[edge] / 2);
            }
            koshi_join_face(&forth, &back, before / after, multigrid->launch.is_symmetric);
            sums[fine->joined[edge]] += forth;
        }
}

static void sum_groundings(KoshiMultigrid *multigrid, int level, int component) {
    const KoshiGraph *fine = &multigrid->graphs->graphs[level - 1], *coarse = fine + 1;
    const float *given = array_of(multigrid, level - 1, KOSHI_GROUNDING, component);
    for (int32_t node = 0; node < coarse->nodes; node++) {
        float terms[8] = {0}, widths[3][2] = {{0}};
        for (int32_t k = coarse->starts[node]; k < coarse->starts[node + 1]; k++) {
            KoshiCube cube = fine->cubes[coarse->children[k]];
            int child = 0;
            for (int axis = 0; axis < 3; axis++) {
                int half = cube.size < coarse->cubes[node].size && cube.at[axis] % 2;
                widths[axis][half] = koshi_cube_width(multigrid->graphs, cube, axis);
                child |= half << axis;
            }
            terms[child] = given[coarse->children[k]];
        }
        array_of(multigrid, level, KOSHI_GROUNDING, component)[node] =
            grounding_of(terms, multigrid->domain->grid->dims, widths);
    }
}

static void invert(KoshiMultigrid *multigrid, int level, int component) {
    const KoshiGraph *graph = &multigrid->graphs->graphs[level];
    const float *couplings = array_of(multigrid, level, KOSHI_COUPLINGS, component);
    const float *groundings = array_of(multigrid, level, KOSHI_GROUNDING, component);
    float *relaxations = array_of(multigrid, level, KOSHI_RELAXATIONS, component);
    for (int32_t node = 0; node < graph->nodes; node++) {
        float sum = 0;
        for (int32_t edge = graph->edges[node]; edge < graph->edges[node + 1]; edge++)
            sum += couplings[edge];
        relaxations[node] = koshi_relaxation(fabsf(groundings[node]) + sum, sum, multigrid->launch.is_symmetric);
    }
}

void koshi_fill_graphs(KoshiMultigrid *multigrid) {
    memset(multigrid->graphs->values, 0, sizeof(float) * multigrid->graphs->value_count);
    for (int component = 0; component < multigrid->launch.components; component++) {
        fill_first_level(multigrid, component);
        for (int level = 2; level < multigrid->launch.levels; level++) {
            sum_couplings(multigrid, level, component);
            sum_groundings(multigrid, level, component);
        }
        for (int level = 1; level < multigrid->launch.levels; level++)
            invert(multigrid, level, component);
    }
}
