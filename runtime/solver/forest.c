// Puts a refined grid's coarse grids on the device, and launches their steps.
#include "solver/graphs.h"

enum { GROUP = 256, NODES_FOR_A_CORE = 2048 };

static void release_graphs(void *graphs) {
    koshi_free_arena(&((KoshiGraphs *)graphs)->arena);
}

static bool has_new_cells(KoshiMultigrid *multigrid) {
    KoshiDomain *domain = multigrid->domain;
    if (!multigrid->graphs) {
        multigrid->graphs = koshi_keep(domain->scope, sizeof *multigrid->graphs);
        koshi_defer(domain->scope, release_graphs, multigrid->graphs);
    }
    bool is_new = multigrid->graphs->mesh != domain->forest->meshes;
    multigrid->graphs->mesh = domain->forest->meshes;
    multigrid->graphs->is_built &= !is_new;
    return is_new;
}

// With no tables yet, it only counts.
static int add_table(int32_t *tables, int *size, const int32_t *table, int length) {
    if (tables && table)
        memcpy(tables + *size, table, sizeof *table * (size_t)length);
    *size += length;
    return *size - length;
}

static int lay_out_levels(KoshiMultigrid *multigrid, int32_t *tables) {
    KoshiGraphs *graphs = multigrid->graphs;
    const KoshiForest *forest = multigrid->domain->forest;
    long components = multigrid->launch.components;
    int size = 0;
    graphs->levels[0] = (KoshiGraphLevel){.nodes = forest->own_leaves,
                                          .parents = add_table(tables, &size, forest->own.data, forest->own_leaves)};
    graphs->value_count = 0;
    multigrid->first_small = 1;
    for (int k = 1; k < multigrid->launch.levels; k++) {
        const KoshiGraph *graph = &graphs->graphs[k];
        KoshiGraphLevel *level = &graphs->levels[k];
        *level = (KoshiGraphLevel){(long)graphs->value_count, components * graph->nodes, .nodes = graph->nodes};
        level->edges = add_table(tables, &size, graph->edges, graph->nodes + 1);
        level->neighbours = add_table(tables, &size, graph->neighbours, graph->edges[graph->nodes]);
        level->starts = add_table(tables, &size, graph->starts, graph->starts ? graph->nodes + 1 : 0);
        level->children = add_table(tables, &size, graph->children, graph[-1].nodes);
        level->parents = add_table(tables, &size, graph->parents, graph->nodes);
        graphs->value_count += (size_t)(KOSHI_COUPLINGS * level->array + components * graph->edges[graph->nodes]);
        multigrid->first_small += !koshi_is_small_level(multigrid, 4L * graph->nodes);
    }
    return size;
}

static void build_levels(KoshiMultigrid *multigrid) {
    KoshiGraphs *graphs = multigrid->graphs;
    KoshiDomain *domain = multigrid->domain;
    koshi_build_graphs(multigrid);
    size_t size = (size_t)lay_out_levels(multigrid, NULL);
    int32_t *tables = koshi_graph_array(multigrid, size, sizeof *tables);
    lay_out_levels(multigrid, tables);
    koshi_upload(domain->queue, &multigrid->tables, tables, sizeof *tables * size);
    koshi_upload(domain->queue, &multigrid->levels, graphs->levels,
                 sizeof *graphs->levels * (size_t)multigrid->launch.levels);
    graphs->values = koshi_graph_array(multigrid, graphs->value_count, koshi_type_size(multigrid->type));
    graphs->parts =
        koshi_graph_array(multigrid, (size_t)((2 * domain->grid->dims + 1) * graphs->levels[1].array), sizeof(float));
    graphs->is_built = true;
}

// All cells are taken to be as wide as they are long, so no strengths come first.
static void take_coefficients(KoshiMultigrid *multigrid, int part) {
    const KoshiGraphs *graphs = multigrid->graphs;
    KoshiDomain *domain = multigrid->domain;
    if (!graphs->is_built)
        build_levels(multigrid);
    koshi_gather_part(multigrid, part - domain->grid->dims);
    if (part < 3 * domain->grid->dims)
        return;
    koshi_fill_graphs(multigrid);
    if (multigrid->type == KOSHI_F64)
        koshi_widen((double *)graphs->values, KOSHI_F32, (int64_t)graphs->value_count);
    koshi_upload(domain->queue, &multigrid->data, graphs->values,
                 koshi_type_size(multigrid->type) * graphs->value_count);
}

static void launch_kernel(const KoshiMultigrid *multigrid, const char *name, KoshiMultigridLaunch launch, int64_t nodes,
                          const KoshiPassed more[3]) {
    const KoshiDomain *domain = multigrid->domain;
    bool by_cores = koshi_works_by_cores(multigrid->domain);
    int64_t groups = by_cores ? koshi_clamp_int(nodes / NODES_FOR_A_CORE, 1, domain->device->units) : nodes / GROUP + 1;
    koshi_launch_helper(domain->queue, name, (int[]){by_cores ? 1 : GROUP, 1}, (size_t[]){(size_t)groups, 1, 1},
                        KOSHI_ARGUMENTS(KOSHI_PASS(launch), koshi_passed_buffer(multigrid->levels),
                                        koshi_passed_buffer(multigrid->tables), koshi_passed_buffer(multigrid->data),
                                        more[0], more[1], more[2]));
}

static void pass_leaves(const KoshiMultigrid *multigrid, KoshiMultigridAction action) {
    const KoshiForest *forest = multigrid->domain->forest;
    int defect = multigrid->described->defect;
    KoshiPoolShape shape = koshi_pool_shape(forest, defect);
    KoshiMultigridLaunch launch = multigrid->launch;
    launch.step.action = (int)action;
    launch_kernel(multigrid, "koshi_pass_leaves", launch, (int64_t)forest->own_leaves * multigrid->graphs->block_nodes,
                  (KoshiPassed[]){koshi_passed_buffer(forest->nodes.buffer),
                                  koshi_passed_buffer(forest->engine->fields[defect].copy[0].buffer),
                                  KOSHI_PASS(shape)});
}

// The sources of level 1 start its values, and each rank fills in those of its own leaves.
static void restrict_leaves(const KoshiMultigrid *multigrid) {
    const KoshiGraphs *graphs = multigrid->graphs;
    size_t size = multigrid->domain->split ? koshi_type_size(multigrid->type) * (size_t)graphs->levels[1].array : 0;
    if (size)
        koshi_clear(multigrid->data, 0, size);
    pass_leaves(multigrid, KOSHI_RESTRICT);
    if (!size)
        return;
    koshi_read_buffer(multigrid->data, 0, size, graphs->values);
    koshi_combine(multigrid->domain->ranks, graphs->values, size, koshi_merge_bits, NULL);
    koshi_write_buffer(multigrid->data, 0, size, graphs->values);
}

static void take_steps(KoshiMultigrid *multigrid, int first, int end) {
    KoshiForest *forest = multigrid->domain->forest;
    KoshiMultigridLaunch launch = multigrid->launch;
    int level = koshi_step_of_cycle(&launch, first).level;
    launch.first_step = first;
    launch.end_step = end;
    if (first == 0)
        restrict_leaves(multigrid);
    if (level > 0) {
        launch_kernel(multigrid, "koshi_cycle", launch, end > first + 1 ? 0 : multigrid->graphs->levels[level].nodes,
                      (KoshiPassed[3]){{0}});
        return;
    }
    pass_leaves(multigrid, KOSHI_PROLONG);
    koshi_note_write(forest, multigrid->described->defect, koshi_all_levels(forest));
    forest->halos_are_current = false;
}

const KoshiMultigridOperations koshi_forest_multigrid = {has_new_cells, take_coefficients, take_steps};
