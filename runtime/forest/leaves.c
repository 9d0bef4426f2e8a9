// The cells of leaves, as queries and the C interface find them.
#include "forest/mesh.h"

static KoshiCell cell_numbered(const KoshiRun *run, int64_t number) {
    const KoshiForest *forest = run->forest;
    int leaf = (int)(number / forest->volume), rest = (int)(number % forest->volume);
    const KoshiNode *node = koshi_node_row(forest, &forest->nodes, leaf);
    KoshiCell cell = {.level = node->level, .leaf = leaf};
    for (int axis = 0; axis < 3; rest /= forest->block, axis++)
        cell.index[axis] = node->origin[axis] + rest % forest->block;
    return cell;
}

static KoshiCell first_cell_of_leaf(const KoshiRun *run, const double place[3]) {
    return cell_numbered(run, (int64_t)koshi_tree_find(&run->forest->tree, place)->row * run->forest->volume);
}

static const void *read_leaf(KoshiRun *run, int field, int leaf) {
    KoshiForest *forest = run->forest;
    const KoshiField *described = &run->model->fields[field];
    size_t size = koshi_type_size(described->type) * (size_t)described->elements * (size_t)forest->volume;
    koshi_check_cl(run,
                   clEnqueueReadBuffer(run->queue, run->fields[field].copy[0].buffer, CL_TRUE,
                                       koshi_block_offset(run, field, koshi_node_row(forest, &forest->nodes, leaf)),
                                       size, koshi_make_space(run, &forest->scratch, size), 0, NULL, NULL),
                   "copying a field");
    return forest->scratch.data;
}

// A gauge's cell may lie just outside its leaf, and then the nearest one inside stands for it.
static double value_in(KoshiRun *run, int field, int element, KoshiCell cell) {
    const KoshiForest *forest = run->forest;
    const KoshiNode *node = koshi_node_row(forest, &forest->nodes, cell.leaf);
    int64_t at = element;
    for (int axis = forest->shape.dims - 1; axis >= 0; axis--)
        at = at * forest->block + koshi_clamp_int(cell.index[axis] - node->origin[axis], 0, forest->block - 1);
    return koshi_number_at(read_leaf(run, field, cell.leaf), run->model->fields[field].type, at);
}

// The mean over each cell of the base grid.
static void get_field(KoshiRun *run, int field, double *values) {
    const KoshiForest *forest = run->forest;
    const KoshiField *described = &run->model->fields[field];
    const int64_t *cells = run->grid->cells, count = koshi_grid_cells(run->grid);
    memset(values, 0, sizeof *values * (size_t)(count * described->elements));
    for (int leaf = 0; leaf < koshi_leaf_count(forest); leaf++) {
        const void *block = read_leaf(run, field, leaf);
        for (int k = 0; k < forest->volume; k++) {
            KoshiCell cell = cell_numbered(run, (int64_t)leaf * forest->volume + k);
            int64_t at = 0;
            for (int axis = 2; axis >= 0; axis--)
                at = at * cells[axis] + (cell.index[axis] >> cell.level);
            for (int64_t element = 0; element < described->elements; element++)
                values[element * count + at] +=
                    ldexp(koshi_number_at(block, described->type, element * forest->volume + k),
                          -cell.level * forest->shape.dims);
        }
    }
}

static bool holds(const KoshiRun *run, KoshiCell cell) {
    (void)run, (void)cell;
    return true;
}

const KoshiLayout koshi_forest_layout = {cell_numbered,          first_cell_of_leaf,  holds, value_in, get_field,
                                         koshi_launch_on_leaves, koshi_release_forest};

int koshi_leaves_a_slab(const KoshiRun *run, const KoshiQuery *query) {
    return (int)(koshi_slab_size(run) /
                 (koshi_type_size(query->type) * (size_t)query->elements * (size_t)run->forest->volume));
}

const void *koshi_sample_leaves(KoshiRun *run, const KoshiQuery *query, int first, int count) {
    KoshiForest *forest = run->forest;
    int64_t cells = (int64_t)count * forest->volume;
    koshi_fill_halos(run);
    koshi_launch_tasks(run, query->kernel, (KoshiTasks){&forest->nodes, {first}, .count = {count}}, run->staging);
    int64_t bad = koshi_fetch_samples(run, query, cells);
    if (bad >= 0)
        koshi_fail_in_cell(run, query, cell_numbered(run, (int64_t)first * forest->volume + bad % cells),
                           koshi_number_at(run->slab, query->type, bad), *run->clock);
    return run->slab;
}
